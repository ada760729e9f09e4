"""Small tables, child processes and questions to the Prefect server."""

import asyncio
import atexit
import functools
import json
import os
import re
import sqlite3
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import expect
from prefect.flow_engine import run_flow
from prefect.runner import Runner

from lvqfro.flows import rebalance
from lvqfro.flows.serve.deployments import deploy
from lvqfro.flows.serve.jobs import read_jobs
from lvqfro.flows.serve.server import send_records
from lvqfro.tasks import chain

ROOT = Path(__file__).parents[2]
QUICK = {"evaluate": False, "method": "joint"}
STAGES = [chain.stage_name(stage) for stage in chain.STAGES]
PATIENCE = 180  # seconds; nothing that works waits this long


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
    deadline, pause = time.monotonic() + PATIENCE, 0.05
    while not (found := find()):
        assert process is None or process.poll() is None, process.output()
        assert time.monotonic() < deadline, process and process.output()
        time.sleep(pause := min(1.5 * pause, 2))  # each question costs the server time
    return found


@functools.cache
def _loaded():
    script = Path(__file__).with_name("loaded.py")
    process = subprocess.Popen([sys.executable, "-P", script], stdin=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def command(*arguments):
    """The code of `lvqfro` with these arguments."""
    return f"from lvqfro.cli import main; raise SystemExit(main({list(map(str, arguments))}))"


class Child:
    """Python code in a process whose output is kept, and whose descendants can be found."""

    def __init__(self, code, folder, **variables):
        self.mark = uuid.uuid4().hex
        self.log = folder / f"{self.mark}.log"
        self.log.touch()
        env = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2", "TEST_CHILD": self.mark}
        env = {name: str(value) for name, value in (env | variables).items() if value is not None}
        job = {"code": code, "folder": str(folder), "env": env, "log": str(self.log)}
        print(json.dumps(job), file=_loaded().stdin, flush=True)
        self.pid = int(wait_for(lambda: self._noted("pid")))

    def _noted(self, what):
        file = Path(f"{self.log}.{what}")
        return file.read_text() if file.exists() else ""

    def poll(self):
        return int(status) if (status := self._noted("status")) else None

    def output(self):
        return self.log.read_text()

    def finish(self, status=0):
        wait_for(lambda: self._noted("status"))
        assert self.poll() == status, self.output()
        return self.output()

    def family(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("TEST_CHILD") == self.mark
            or (process.pid == self.pid and self.poll() is None)
        ]


@contextmanager
def running(code, folder, **variables):
    child = Child(code, folder, **variables)
    try:
        yield child
    finally:
        for process in child.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def ask(api, kind, **filters):
    """The server's records of a kind, as JSON."""
    return api.request("POST", f"/{kind}/filter", json=filters).json()


def events_about(api, output):
    all_records()
    about = {"resource": {"labels": {"lvqfro.output": str(output)}}, "order": "ASC"}
    return ask(api, "events", filter=about)["events"]


def artifact_of(api, run_id):
    [artifact] = ask(api, "artifacts", flow_runs={"id": {"any_": [str(run_id)]}})
    return artifact


def write_jobs(folder, **tables):
    defaults = {"source": "patients.csv", "target": "label", "settings": QUICK}
    tables = {name: defaults | {"output": name} | given for name, given in tables.items()}
    path = folder / "jobs.yaml"
    path.write_text(json.dumps({"tables": tables}))
    return path


def start(jobs):
    """What `serve` does at its start. Gives its warnings."""
    warnings = []
    in_thread(asyncio.run, deploy(Runner(), read_jobs(jobs), jobs, warnings.append))
    return warnings


def execute(api, run_id):
    """Carries out a deployment's run in this process, as its own process would."""
    run = api.read_flow_run(run_id)
    in_thread(lambda: run_flow(rebalance, flow_run=run, return_type="state"))
    return api.read_flow_run(run_id)


def in_thread(function, *arguments):
    """Beside Playwright's event loop, Prefect's functions would only return coroutines."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, function, *arguments).result()


@contextmanager
def web_server(handler):
    """The address of a server on 127.0.0.1."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def webhook():
    """The address of a slow receiver, and the list of what it has been sent."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(1)
            received.append(json.loads(body))
            self.send_response(204)
            self.end_headers()

    with web_server(Receiver) as address:
        yield address, received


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


def ui_of(api):
    return str(api.api_url).removesuffix("/api/")


def open_artifact(page, api, run_id):
    page.goto(f"{ui_of(api)}/v2/artifacts/artifact/{artifact_of(api, run_id)['id']}")


def follow_links(page):
    """From a run's open artifact to its report and its history. Gives their addresses."""
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page).to_have_title(re.compile("report", re.IGNORECASE))
    report = page.url
    page.go_back()
    page.get_by_role("link", name="History", exact=True).click()
    page.locator("a[href$='report.html']").first.wait_for()
    history = page.url
    page.locator("a[href$='report.html']").first.click()
    expect(page).to_have_title(re.compile("report", re.IGNORECASE))
    assert page.url == report
    return report, history


def replace_stage(monkeypatch, stage):
    """Puts it in the place of the chain's stage of the same name."""
    stages = {old.__name__: old for old in chain.STAGES}
    assert stage.__name__ in stages
    monkeypatch.setattr(chain, "STAGES", tuple((stages | {stage.__name__: stage}).values()))
