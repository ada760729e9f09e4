"""Small versions for the tests."""

from datetime import UTC, datetime

from lvqfro.records.manifest import ClassCount, SourceRecord
from lvqfro.versions import Manifest, describe_files

FILES = ("data/part-0.parquet", "data/part-1.parquet", "report.html")


def manifest(key="key", **fields):
    defaults = {
        "created": datetime.now(UTC),
        "folder": "",
        "run_key": key,
        "target": "y",
        "settings": {},
        "method": "joint",
        "seed": 0,
        "packages": {},
        "source": SourceRecord(address="table.csv", fingerprint=key, rows=50),
        "classes": [ClassCount(label="no", before=40, after=40)],
    }
    return Manifest(**defaults | fields)


def fill(run, key="key"):
    """Write files that hold the key, and give their manifest."""
    (run.scratch / "staged").write_bytes(b"staged")
    for name in FILES:
        (run.folder / name).write_bytes(key.encode())
    return manifest(key, files=describe_files(run.folder))


def publish(store, *keys):
    """A version for each key. Gives the last."""
    for key in keys:
        with store.start_run() as run:
            version = run.commit(fill(run, key))
    return version


def served(store):
    """The key in the files of the latest version."""
    return (store.get().folder / FILES[0]).read_bytes().decode()


def leftovers(store):
    """Files of runs that belong to no version."""
    owned = {f"{v.manifest.folder}/{name}" for v in store.versions() for name in v.manifest.files}
    owned.add("runs/index.html")
    paths = (file.path for file in store.root.files())
    ours = ("runs/", ".work/scratch/", ".work/pruned/")
    return [path for path in paths if path.startswith(ours) and path not in owned]
