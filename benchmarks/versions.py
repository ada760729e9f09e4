"""Listing and pruning 100 versions of 1,000 columns: python benchmarks/versions.py"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

VERSIONS = 100
COLUMNS = 1_000


def make_outputs(folder: Path) -> None:
    """One real run with a predecessor, copied to 100 versions, with brief and bulky manifests."""
    import numpy as np
    import pandas as pd

    from lvqfro.outputs.profile import read_profile
    from lvqfro.tasks.direct import run
    from lvqfro.versions import Store

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, COLUMNS))).add_prefix("x")
    table["y"] = np.arange(300) % 5 == 0
    for seed in (0, 1):
        run(table, "y", folder / "first", evaluate=False, seed=seed)
    version = Store(folder / "first").get()
    brief = version.manifest
    # Earlier releases kept each column's whole profile in the manifest.
    source = brief.source.model_copy(
        update={"profile": read_profile(version.folder, brief.source.profile)}
    )
    for name, manifest in (
        ("brief", brief),
        ("bulky", brief.model_copy(update={"source": source})),
    ):
        (folder / name / "versions").mkdir(parents=True)
        for number in range(1, VERSIONS + 1):
            copy = manifest.model_copy(update={"version": number, "folder": f"runs/{number}"})
            shutil.copytree(str(version.folder), folder / name / copy.folder, copy_function=os.link)
            (folder / name / f"versions/{number:06}.json").write_text(
                copy.model_dump_json(indent=1)
            )


def listing() -> None:
    with TemporaryDirectory() as folder:
        # In another process, or each command would start with this one's memory.
        subprocess.run([sys.executable, __file__, "make", folder], check=True)
        for name in ("brief", "bulky"):
            output = Path(folder, name)
            megabytes = (output / "versions/000001.json").stat().st_size / 1e6
            print(f"{name} manifests of {megabytes:.1f} MB")
            for command in ("path", "versions", "prune --keep 99", "prune --keep 1"):
                verb, *options = command.split()
                arguments = [sys.executable, "-m", "lvqfro", verb, str(output), *options]
                began = time.perf_counter()
                process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0
                print(
                    f"  {command:<16} {time.perf_counter() - began:5.2f} s, "
                    f"{usage.ru_utime + usage.ru_stime:5.2f} s of CPU, "
                    f"{usage.ru_maxrss / 1024:4.0f} MB"
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["make"]:
        make_outputs(Path(sys.argv[2]))
    else:
        listing()
