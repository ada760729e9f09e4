import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from lvqfro.errors import CheckFailed, InputError, TransientError
from lvqfro.outputs import catalog
from lvqfro.outputs.errors import unless_damaged
from lvqfro.table.parquet import write_parquet
from lvqfro.versions import Store, describe_files, prune, read, rollback, verify
from tests.tables import ROOT
from tests.versions.publishing import FILES, manifest, publish

ID = 2**60 + 1
TABLE = pa.table(
    {
        "id": [ID, None, 3],
        "unsigned": pa.array([2**64 - 1, None, 0], pa.uint64()),
        "whole": pa.array([1, 2, 3], pa.int8()),
        "ids": [[ID, None], [], None],
        "flag": [True, None, False],
        "price": pa.array([Decimal("1.50"), None, Decimal(2)], pa.decimal128(9, 2)),
        "when": pa.array([0, 1, None], pa.timestamp("s", "Europe/Zurich")),
        "time": pa.array([1, 2, None], pa.time64("ns")),
        "y": pa.array(["no", "yes", "no"]).dictionary_encode(),
    }
)
RULES = pa.table({"rule": [0]})


def publish_table(store, table=TABLE):
    with store.start_run() as run:
        write_parquet(run.folder / "data/part-1.parquet", table.schema, [table.slice(1)])
        write_parquet(run.folder / "data/part-0.parquet", table.schema, [table.slice(0, 1)])
        write_parquet(run.folder / "rules.parquet", RULES.schema, [RULES])
        return run.commit(manifest(files=describe_files(run.folder)))


def test_parts_read_back_as_written(store, output):
    version = publish_table(store)
    write_parquet(version.folder / "data/extra.parquet", TABLE.schema, [TABLE])
    table = read(output, arrow=True)
    assert table.schema == TABLE.schema
    assert table.drop_columns("time").to_pylist() == TABLE.drop_columns("time").to_pylist()
    assert read(output, 1, part="rules", arrow=True) == RULES
    assert version.files("holdout") == []
    with pytest.raises(InputError, match="--holdout"):
        read(output, part="holdout")
    with pytest.raises(InputError, match="no part 'date'"):
        read(output, part="date")


def test_a_frame_keeps_integers_with_nulls_exact(local):
    publish_table(local)
    frame = read(str(local.root))
    dtypes = [str(frame[name].dtype) for name in ("id", "unsigned", "whole", "flag", "y")]
    assert dtypes == ["Int64", "UInt64", "int8", "boolean", "category"]
    assert frame["id"].tolist() == [ID, pd.NA, 3]
    assert (frame["unsigned"][0], int(frame["ids"][0][0])) == (2**64 - 1, ID)
    assert pa.table(frame[["time"]])["time"].equals(TABLE["time"])


def test_a_frame_keeps_the_dtypes_that_pandas_wrote(local):
    frame = pd.DataFrame(
        {"a": pd.array([1, 2], "Int32"), "b": pd.array([1, None], "int8[pyarrow]")}
    )
    publish_table(local, pa.Table.from_pandas(frame))
    pd.testing.assert_frame_equal(read(str(local.root)), frame)


def test_a_lost_data_file_is_not_read_as_fewer_rows(store):
    version = publish_table(store)
    version.files("data")[1].delete()
    with pytest.raises(CheckFailed, match="lvqfro verify"):
        version.read()


def test_pandas_fails_on_the_root_rather_than_mix_versions(local):
    publish_table(local)
    publish_table(local)
    with pytest.raises(pa.ArrowInvalid, match="README"):
        pd.read_parquet(local.root.path)
    assert len(pd.read_parquet(local.root.path / "latest/data", columns=["y"])) == 3


@pytest.mark.parametrize("keep_links", [True, False])
def test_versions_open_from_a_moved_copy(local, tmp_path, keep_links):
    publish_table(local)
    publish_table(local, TABLE.slice(1))
    rollback(local)
    shutil.copytree(local.root.path, tmp_path / "copy", symlinks=keep_links)
    local.root.delete_tree()
    moved = Store((tmp_path / "copy").rename(tmp_path / "moved"))
    assert [(len(v.read()), verify(v)) for v in moved.versions()] == [(3, []), (2, []), (3, [])]
    assert (moved.root / "latest/rules.parquet").is_file()
    assert publish_table(moved).number == 4


def test_versions_open_from_a_copy_in_a_bucket(local, s3):
    publish_table(local)
    bucket = Store(s3)
    for file in local.root.files():
        (bucket.root / file.path).write_bytes((local.root / file.path).read_bytes())
    assert (len(bucket.get().read()), verify(bucket.get())) == (3, [])


def test_finding_a_version_loads_no_large_library(store, output):
    publish(store, "a")
    code = (
        "import sys; from lvqfro.versions import Store; Store(sys.argv[1]).get().folder;"
        "print(*{'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, output]).strip() == b""


def test_a_missing_version_is_explained(store):
    with pytest.raises(InputError, match="no versions in"):
        store.get()
    publish(store, "a", "b")
    with pytest.raises(InputError, match=r"no version 0.*latest is 2"):
        store.get(0)


def test_a_reader_outlasts_pruning(store, interrupt):
    publish(store, "a")
    interrupt(
        store,
        "read_bytes",
        "/versions/",
        lambda go: publish(store, "b") and prune(store, 1) and go(),
    )
    assert store.get().number == 2


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"[]",
        b"\xff{",
        {"classes": None},
        {"version": 9},
        {"folder": "../elsewhere"},
        {"folder": "runs/.."},
        {"folder": "/elsewhere"},
        {"files": {"../../README.md": {"size": 0, "sha256": ""}}},
        {"files": {"/elsewhere": {"size": 0, "sha256": ""}}},
    ],
)
def test_a_damaged_manifest_is_named(local, damage):
    first, _ = publish(local, "a"), publish(local, "b")
    file = local.manifests / "000001.json"
    if isinstance(damage, dict):
        damage = json.dumps(json.loads(file.read_bytes()) | damage).encode()
    file.write_bytes(damage)
    for action in (lambda: local.get(1), local.summaries, lambda: prune(local, 1)):
        with pytest.raises(CheckFailed, match=r"000001\.json is damaged"):
            action()
    assert (publish(local, "c").number, verify(first)) == (3, [])


def test_a_newer_format_is_refused(store):
    (store.manifests / "000001.json").write_bytes(b'{"format_version": 4}')
    for action in (store.get, lambda: publish(store, "a")):
        with pytest.raises(InputError, match="Upgrade lvqfro"):
            action()
    assert store.root.names() == ["versions"]


def test_verify_names_changed_missing_and_extra_files(store):
    version = publish(store, "a")
    with ThreadPoolExecutor(2) as pool:
        assert describe_files(version.folder, pool.map) == version.manifest.files
    (version.folder / FILES[0]).write_bytes(b"b")
    (version.folder / FILES[1]).delete()
    (version.folder / "notes.txt").write_bytes(b"")
    assert verify(version) == [
        "data/part-0.parquet has changed",
        "data/part-1.parquet is missing",
        "notes.txt is extra",
    ]


@pytest.mark.parametrize("indent", [1, None])
def test_summaries_agree_with_the_manifests_however_they_are_formatted(
    tmp_path, monkeypatch, indent
):
    monkeypatch.setattr(catalog, "END_BYTES", 12_000)  # about half of these manifests
    released = ROOT / "tests/released/format-1/output"
    store = Store(shutil.copytree(released, tmp_path / "out", symlinks=True))
    stored = [json.loads(file.read_text()) for file in sorted(store.manifests.path.iterdir())]
    if not indent:
        (store.manifests / "000002.json").write_bytes(json.dumps(stored[1]).encode())
    for summary, fields in zip(store.summaries(), stored, strict=True):
        assert (summary.version, summary.folder) == (fields["version"], fields["folder"])
        assert (summary.source_rows, summary.settings) == (
            fields["source"]["rows"],
            fields["settings"],
        )
        assert [c.real_rows for c in summary.classes] == [c["before"] for c in fields["classes"]]
    cut = json.loads(catalog._read_without_profile(store.manifests / "000002.json"))
    assert bool(cut["source"]["profile"]) == (indent is None)


def test_reading_needs_no_file_locks(local):
    publish_table(local)
    code = (
        "import sys; sys.modules['fcntl'] = None; import lvqfro; lvqfro.PriorCorrected;"
        "print(len(lvqfro.read(sys.argv[1])), flush=True);"
        "from lvqfro.versions import Store; Store(sys.argv[1]).start_run().__enter__()"
    )
    done = subprocess.run([sys.executable, "-c", code, str(local.root)], capture_output=True)
    assert done.stdout == b"3\n"
    assert b"InputError: Writing to a local output needs POSIX file locks" in done.stderr


@pytest.mark.parametrize("error", [OSError(errno.EIO, "disk"), TransientError("server")])
def test_a_fault_that_may_pass_is_not_taken_for_damage(error):
    with pytest.raises(type(error)), unless_damaged():
        raise error
