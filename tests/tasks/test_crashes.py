"""Killed runs, racing runs and a full disk. Set LVQFRO_KILLS=50 for the long form."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

import lvqfro
from lvqfro.cli import main
from lvqfro.versions import Store, verify
from tests.processes import processes
from tests.tables import base, run, save

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("LVQFRO_KILLS", "8"))


@pytest.fixture
def source(tmp_path):
    X, y = base(40_000, 400)
    return save(X.assign(y=y), tmp_path)


def command(source, output, *options):
    fixed = "--target", "y", "--direct", "--no-evaluate", "--force", "--method", "joint"
    fixed += "--majority-share", "1"
    return ["run", str(source), "--output", str(output), *fixed, *options]


def start(*arguments):
    process = processes.Process(target=main, args=[command(*arguments)])
    process.start()
    return process


def assert_whole(output):
    assert verify(Store(output).get()) == []
    assert lvqfro.read(output).y.value_counts().tolist() == [40_000, 40_000]
    assert (output / "latest" / "report.html").is_file()


def test_readers_get_a_whole_version_whenever_a_run_is_killed(source, tmp_path):
    output, rng = tmp_path / "out", random.Random(0)
    start(source, output).join()
    began = time.monotonic()
    start(source, output).join()
    duration, killed = time.monotonic() - began, 0
    while killed < KILLS:
        process = start(source, output, "--keep-versions", "2")
        process.join(rng.uniform(0, duration))
        process.kill()
        process.join()
        killed += process.exitcode == -signal.SIGKILL
        assert_whole(output)
    assert run(source, output, force=True, method="joint", keep_versions=1).status == "published"
    assert len({file.parent for file in output.glob("runs/*/*")}) == 1


def test_sigterm_removes_the_unfinished_run(source, tmp_path):
    process = start(source, tmp_path / "out")
    while process.is_alive() and not list(tmp_path.glob("out/runs/*/rules.parquet")):
        time.sleep(0.002)
    process.terminate()
    process.join()
    assert process.exitcode == 128 + signal.SIGTERM
    assert not list(tmp_path.glob("out/runs/*"))


def test_eight_runs_at_once_lose_no_commit(source, tmp_path):
    for process in [start(source, tmp_path / "out", "--seed", str(seed)) for seed in range(8)]:
        process.join()
    versions = Store(tmp_path / "out").versions()
    assert sorted(version.manifest.seed for version in versions) == list(range(8))
    assert (tmp_path / "out/latest").resolve() == versions[-1].folder.path.resolve()


FULL_DISK = """
import os, subprocess, sys
import lvqfro
from lvqfro.cli import main
from lvqfro.tasks import chain

disk, command = sys.argv[1], sys.argv[2:]
chain.RETRY_SECONDS = ()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
assert main(command) == 0
for room in (0, 20_000, 300_000, 700_000):
    free = os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize
    with open(f"{disk}/ballast", "wb") as ballast:
        ballast.write(bytes(free - room))
    assert main(command) == 2
    assert len(lvqfro.read(f"{disk}/out")) == 80_000
    os.remove(f"{disk}/ballast")
assert main(command) == 0
assert len({*os.listdir(f"{disk}/out/runs")} - {"index.html"}) == 2
"""


def test_a_full_disk_harms_nothing_and_the_next_run_succeeds(source, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if (
        sys.platform != "linux"
        or subprocess.run([*private, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs a private mount namespace, for a small disk")
    (disk := tmp_path / "disk").mkdir()
    script = [sys.executable, "-c", FULL_DISK, disk, *command(source, disk / "out")]
    done = subprocess.run([*private, *script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("No space left") == 4
    assert "Traceback" not in done.stderr
