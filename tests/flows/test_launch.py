"""`lvqfro run`, and a plain call of the flow, with the server that they start or find."""

import json
import os
import signal
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import psutil
import pytest
from prefect.automations import Automation, CallWebhook, EventTrigger
from prefect.blocks.webhook import Webhook
from prefect.client.base import ServerType
from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import get_current_settings, temporary_settings

from lvqfro.flows import rebalance
from lvqfro.flows.serve.login import read_login
from lvqfro.tasks import chain
from lvqfro.versions import Store
from tests.flows.helpers import (
    QUICK,
    STAGES,
    command,
    query,
    replace_stage,
    running,
    wait_for,
    webhook,
)

pytestmark = pytest.mark.slow

STALL = "import time, lvqfro.tasks.ingest as i; i.FoundSource = lambda *_: time.sleep(999)\n"
NEWEST_STATE = "select state_name from flow_run order by start_time desc limit 1"


def run(table, *options):
    return command(
        "run", table, "--target=label", "--output=out", "--no-evaluate", "--method=joint", *options
    )


@pytest.fixture
def alerts(prefect_server):
    """What an automation has sent to a slow webhook on our events. It is in the shared database."""
    logged_in = {"api.url": prefect_server, "api.auth_string": read_login()}
    with webhook() as (address, received):
        with temporary_settings(logged_in):
            hook = Webhook(url=address).save("slow", overwrite=True)
            automation = Automation(
                name="tell",
                trigger=EventTrigger(expect={"lvqfro.*"}),
                actions=[CallWebhook(block_document_id=hook, payload='"{{ event.event }}"')],
            ).create()
        yield received
        with temporary_settings(logged_in):
            automation.delete()


def test_two_first_runs_at_once_are_quiet_and_fully_recorded(table, tmp_path):
    home = tmp_path / "home"
    variables = {"PREFECT_HOME": home, "PREFECT_SERVER_EPHEMERAL_ENABLED": "false"}
    with ExitStack() as stack:
        proxy = stack.enter_context(socket.socket())  # it never listens
        proxy.bind(("127.0.0.1", 0))
        variables["http_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables |= {"no_proxy": None, "NO_PROXY": None, "PREFECT_SERVER_API_BASE_PATH": "/other"}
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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_process_behind(table, tmp_path, used_home, stop):
    with running(STALL + run(table), tmp_path, PREFECT_HOME=used_home) as child:
        wait_for(lambda: "ingest ..." in child.output(), child)
        assert len(child.family()) == 2
        os.killpg(child.pid, stop)  # as a terminal sends Ctrl-C
        if stop == signal.SIGKILL:
            wait_for(lambda: not child.family())
            return
        assert "Traceback" not in child.finish(128 + stop)
        assert not child.family()
    assert query(used_home, NEWEST_STATE) == [("Crashed",)]
    assert Store(tmp_path / "out").latest() is None


def test_sigterm_unwinds_a_run_too(prefect_api, table, tmp_path):
    with running(STALL + run(table), tmp_path) as child:
        wait_for(lambda: "ingest ..." in child.output(), child)
        os.kill(child.pid, signal.SIGTERM)
        assert "Traceback" not in child.finish(128 + signal.SIGTERM)
    assert query(os.environ["PREFECT_HOME"], NEWEST_STATE) == [("Crashed",)]
    assert list(tmp_path.glob("out/.work/leases/*")) == list(tmp_path.glob("out/versions/*")) == []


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
        os.environ["PREFECT_HOME"], "select state_name from flow_run where name='mislaid to out'"
    )
    assert found == [("Failed",)]


def test_a_plain_call_has_a_closed_server_that_outlasts_its_automations(
    alerts, used_home, table, tmp_path, monkeypatch
):
    real, seen, earlier = chain.STAGES[0], {}, set(psutil.Process().children())

    def ingest(state):
        url = get_current_settings().api.url
        (seen["server"],) = set(psutil.Process().children()) - earlier
        seen["stranger"] = httpx.post(f"{url}/flow_runs/filter").status_code
        return real(state)

    def mark_announced(*_):
        seen["sent before"] = list(alerts)

    replace_stage(monkeypatch, ingest)
    monkeypatch.setattr("lvqfro.flows.announce.mark_announced", mark_announced)
    database = f"sqlite+aiosqlite:///{used_home}/prefect.db"
    with temporary_settings({"home": used_home, "server.database.connection_url": database}):
        before = dict(os.environ), get_current_settings()
        assert rebalance(table, "label", tmp_path / "out", QUICK).version == 1
        assert (dict(os.environ), get_current_settings()) == before
    assert not seen.pop("server").is_running()
    assert seen == {"stranger": 401, "sent before": ["lvqfro.version.published"]}
    assert query(used_home, NEWEST_STATE) == [("Completed",)]


def test_no_server_gets_a_callers_telemetry_setting(table, tmp_path, monkeypatch):
    def write(environment):  # to no real server, so that nothing can be sent if this test fails
        raise SystemExit(json.loads(environment)["PREFECT_SERVER_ANALYTICS_ENABLED"])

    server = SimpleNamespace(stdin=SimpleNamespace(write=write), communicate=lambda: None)
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: server)
    monkeypatch.delenv("PREFECT_SERVER_ANALYTICS_ENABLED")
    with temporary_settings({"server.analytics_enabled": True}):
        with pytest.raises(SystemExit, match="false"):
            rebalance(table, "label", tmp_path / "out")
        assert get_current_settings().server.analytics_enabled


def test_an_event_does_not_depend_on_a_callers_temporary_server(
    alerts, prefect_api, tmp_path, monkeypatch
):
    temporary = property(lambda _: ServerType.EPHEMERAL, lambda *_: None)
    monkeypatch.setattr(SyncPrefectClient, "server_type", temporary, raising=False)
    rebalance("absent.csv", "label", tmp_path / "out", return_state=True)
    assert alerts == ["lvqfro.run.stopped"]  # already, so that server may stop now
