import json
import subprocess
import sys
import time

import numpy as np
import pytest

import lvqfro
from lvqfro.flows import rebalance
from lvqfro.flows.watching import watched_by
from lvqfro.settings import Settings
from lvqfro.tasks.state import Progress
from lvqfro.versions import Store, verify
from tests.tables import base, run

pytestmark = pytest.mark.slow

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path, s3):
    """A scheduler's address, and its two worker processes, which can reach the bucket."""
    started, file = [], tmp_path / "scheduler.json"

    def dask(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *QUIET, "--scheduler-file", file]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        dask("scheduler", "--port", "0")
        for _ in range(2):
            dask("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
        while not (file.exists() and file.read_text().endswith("}")):
            assert started[0].poll() is None
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with pytest.importorskip("distributed").Client(address) as client:
            client.wait_for_workers(2, 120)
        yield address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


class KillsAWorker(Progress):
    def __init__(self, worker):
        self.worker, self.doing = worker, ""

    def message(self, text):
        self.doing = text

    def blocks(self, done, total):
        if self.doing == "writing new rows" and done == 1 < total:
            self.worker.kill()


def test_a_flow_into_s3_on_a_cluster_that_loses_a_worker_gives_the_local_table(
    prefect_api, cluster, s3, tmp_path, small_pool
):
    address, workers = cluster
    rng = np.random.default_rng(0)
    a, b = rng.integers(500, size=(2, 1_002_000))
    X, y = base(1_000_000, 2_000, a=a, b=b, total=a + b)
    X.assign(y=y).to_parquet(source := tmp_path / "source.parquet", row_group_size=100_000)

    settings = Settings(evaluate=False, method="joint", holdout=0.1, dask_scheduler=address)
    with watched_by(KillsAWorker(workers[0])):
        rebalance(source, "y", output := f"{s3}/dask", settings)
    run(source, tmp_path / "local", method="joint", holdout=0.1)

    assert workers[0].wait(10) == -9
    for part in ("data", "lineage", "rules", "holdout"):
        assert lvqfro.read(output, part=part).equals(lvqfro.read(tmp_path / "local", part=part))
    assert verify(Store(output).get()) == []

    # The guided method's pilot model and its draw must reach the workers too.
    X, y = base(6_000, 150)
    X.assign(y=y).to_parquet(source)
    rebalance(source, "y", f"{s3}/small", settings.model_copy(update={"method": "guided"}))
    run(source, tmp_path / "small", method="guided", holdout=0.1)
    assert Store(f"{s3}/small").get().manifest.method == "guided"
    assert lvqfro.read(f"{s3}/small").equals(lvqfro.read(tmp_path / "small"))
