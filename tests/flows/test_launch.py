"""`lvqfro run`, and a plain call of the flow, with the server that they start or find."""

import os
import signal
import socket
import sys
from contextlib import ExitStack

import pytest

from lvqfro.versions import Store
from tests.flows.helpers import LVQFRO, STAGES, query, running, wait_for

pytestmark = pytest.mark.slow


def run(table, *options):
    return [LVQFRO, "run", table, "--target=label", "--output=out", "--no-evaluate", *options]


def test_two_first_runs_at_once_are_quiet_and_fully_recorded(table, tmp_path):
    home = tmp_path / "home"
    variables = {"PREFECT_HOME": home, "PREFECT_SERVER_EPHEMERAL_ENABLED": "false"}
    with ExitStack() as stack:
        proxy = stack.enter_context(socket.socket())  # it never listens
        proxy.bind(("127.0.0.1", 0))
        variables["http_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables |= {"no_proxy": None, "NO_PROXY": None}
        commands = [run(table, f"--seed={seed}") for seed in range(2)]
        children = [stack.enter_context(running(c, tmp_path, **variables)) for c in commands]
        for child in children:
            before, _, after = child.finish().partition("Published version")
            assert before.splitlines() == [f"{name} ..." for name in ["start Prefect", *STAGES]]
            assert after.splitlines()[-1].startswith("Report:")
            assert not child.family()
    assert Store(tmp_path / "out").latest().number == 2
    assert query(home, "select state_name from flow_run") == [("Completed",)] * 2
    assert query(home, "select state_name from task_run") == [("Completed",)] * 2 * len(STAGES)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_process_behind(table, tmp_path, used_home, stop):
    with running(run(table), tmp_path, PREFECT_HOME=used_home) as child:
        wait_for(lambda: "split ..." in child.output(), child)
        assert len(child.family()) == 2
        os.killpg(child.pid, stop)  # as a terminal sends Ctrl-C
        if stop == signal.SIGKILL:
            wait_for(lambda: not child.family())
            return
        assert "Traceback" not in child.finish(128 + stop)
        assert not child.family()
    newest = query(used_home, "select state_name from flow_run order by start_time desc limit 1")
    assert newest == [("Crashed",)]
    assert Store(tmp_path / "out").latest() is None


def test_an_unreachable_server_gets_one_message(table, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://ann:hunter2@127.0.0.1:{deaf.getsockname()[1]}/api"
        with running(run(table), tmp_path, PREFECT_API_URL=url) as child:
            [message] = child.finish(2).splitlines()
    assert message.startswith("Cannot reach the Prefect server at http://ann@127.0.0.1")
    assert "hunter2" not in message


def test_the_configured_server_is_used_and_bad_input_gets_one_message(prefect_api, tmp_path):
    with running(run("mislaid.csv"), tmp_path) as child:
        stage, message = child.finish(2).splitlines()
    assert (stage, "mislaid.csv" in message) == ("ingest ...", True)
    found = query(
        os.environ["PREFECT_HOME"], "select state_name from flow_run where name='mislaid'"
    )
    assert found == [("Failed",)]


def test_a_plain_call_starts_prefects_server_without_telemetry(tmp_path):
    # The host has not switched the server's telemetry off. So that nothing can be sent if this
    # test fails, the server is only asked for its settings, and is never started.
    host = """
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import get_current_settings
from lvqfro.flows import rebalance

def start(self):
    raise SystemExit(f"server: {get_current_settings().server.analytics_enabled}")

SubprocessASGIServer.start = start
try:
    rebalance("table.csv", "label", "out")
finally:
    print(f"host: {get_current_settings().server.analytics_enabled}", flush=True)
"""
    variables = {"PREFECT_SERVER_ANALYTICS_ENABLED": None}
    with running([sys.executable, "-c", host], tmp_path, **variables) as child:
        assert child.finish(1).splitlines() == ["host: True", "server: False"]
