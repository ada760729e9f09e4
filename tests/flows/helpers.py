"""Small tables, child processes and questions to the Prefect server."""

import os
import sqlite3
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

ROOT = Path(__file__).parents[2]
LVQFRO = Path(sys.executable).with_name("lvqfro")
PREFECT = Path(sys.executable).with_name("prefect")
QUICK = {"evaluate": False}
STAGES = [
    "ingest",
    "split",
    "normalize",
    "compare",
    "cross validate",
    "learn rules",
    "synthesize and denormalize",
    "validate",
    "publish",
]
PATIENCE = 300  # seconds; nothing that works waits this long


def write_table(path, columns=("x", "z"), target="label", labels=("no", "yes")):
    """90 rows of the first label and 30 of the second."""
    rare = np.arange(120) % 4 == 0
    values = np.random.default_rng(0).normal(size=(120, len(columns))) + 2 * rare[:, None]
    frame = pd.DataFrame(values.round(2), columns=list(columns))
    frame[target] = np.where(rare, labels[1], labels[0])
    frame.to_csv(path, index=False)
    return path


def wait_for(find, process=None):
    """What `find` gives, once that is something. The process must not end before."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert process is None or process.poll() is None, process.output()
        assert time.monotonic() < deadline, process and process.output()
        time.sleep(0.25)
    return found


class Child(subprocess.Popen):
    """A process whose output is kept, and whose descendants can be found after it has ended."""

    def __init__(self, command, folder, **variables):
        self.mark = uuid.uuid4().hex
        self.log = folder / f"{self.mark}.log"
        env = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1", "TEST_CHILD": self.mark}
        env = {name: str(value) for name, value in (env | variables).items() if value is not None}
        with self.log.open("w") as log:
            super().__init__(
                command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
            )

    def output(self):
        return self.log.read_text()

    def finish(self, status=0):
        assert self.wait(PATIENCE) == status, self.output()
        return self.output()

    def family(self):
        marked = psutil.process_iter(["environ"])
        return [p for p in marked if (p.info["environ"] or {}).get("TEST_CHILD") == self.mark]

    def kill_family(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()


@contextmanager
def running(command, folder, **variables):
    child = Child(command, folder, **variables)
    try:
        yield child
    finally:
        child.kill_family()


def ask(api, kind, **filters):
    """The server's records of a kind, as JSON. `api` is a client or an address."""
    address = str(getattr(api, "api_url", api)).rstrip("/")
    return (
        httpx.post(f"{address}/{kind}/filter", json=filters, timeout=60).raise_for_status().json()
    )


def of_run(api, kind, run_id):
    send_records()
    if kind == "logs":
        return ask(api, kind, logs={"flow_run_id": {"any_": [str(run_id)]}})
    return ask(api, kind, flow_runs={"id": {"any_": [str(run_id)]}})


def runs_of(api, deployment, *states):
    state = {"state": {"type": {"any_": list(states)}}}
    return ask(api, "flow_runs", deployments={"name": {"any_": [deployment]}}, flow_runs=state)


def ended(api, run_id):
    [run] = of_run(api, "flow_runs", run_id)
    return run if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None


def send_records():
    # In a thread, as these would only return coroutines beside Playwright's event loop.
    with ThreadPoolExecutor(1) as pool:
        for worker in (APILogWorker, EventsWorker):
            pool.submit(worker.drain_all).result()


def query(home, sql):
    with closing(sqlite3.connect(Path(home, "prefect.db"), timeout=60)) as database, database:
        return database.execute(sql).fetchall()


def all_records():
    """Every byte that the shared server has stored, once it has stored all that was sent."""
    from prefect.events import emit_event

    home, mark = Path(os.environ["PREFECT_HOME"]), f"test.{uuid.uuid4().hex}"
    emit_event(mark, resource={"prefect.resource.id": mark})
    send_records()
    wait_for(lambda: query(home, f"select 1 from events where event = '{mark}'"))
    files = [*home.glob("prefect.db*"), *home.glob("storage/*")]
    return b"".join(file.read_bytes() for file in files)
