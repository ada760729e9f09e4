import asyncio
import json
import os
import re
import signal
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from prefect.runner import Runner
from prefect.states import Pending, Running, Scheduled

import lvqfro
from lvqfro.errors import InputError
from lvqfro.flows.deployments import deploy
from lvqfro.flows.jobs import read_jobs
from tests.flows.helpers import LVQFRO, QUICK, ask, ended, query, running, runs_of, wait_for

OFTEN = "* * * * * */20"  # a sixth field counts seconds


def write_jobs(folder, **tables):
    defaults = {"source": "patients.csv", "target": "label", "settings": QUICK}
    tables = {name: defaults | {"output": name} | given for name, given in tables.items()}
    path = folder / "jobs.yaml"
    path.write_text(json.dumps({"tables": tables}))
    return path


def test_one_command_serves_a_good_table_beside_a_broken_one(table, tmp_path, used_home):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for name in ("flows.py", "tasks.py", "secrets.py"):
        (elsewhere / name).write_text("raise SystemExit('the user\\'s own file was imported')")
    every = {"cron": OFTEN, "timezone": "Asia/Tokyo"}
    jobs = write_jobs(tmp_path, good=every, broken=every | {"source": "absent.csv"})
    command = [LVQFRO, "serve", "../jobs.yaml", "--port=0"]
    with running(command, elsewhere, PREFECT_HOME=used_home) as serve:
        address = r"Prefect UI: (http://127.0.0.1:\d+)"
        api = wait_for(lambda: re.search(address, serve.output()), serve)[1] + "/api"
        assert f"tables.broken.source: {tmp_path}/absent.csv does not exist" in serve.output()
        [failed, *_] = wait_for(lambda: runs_of(api, "broken", "FAILED"), serve)
        assert "absent.csv" in failed["state"]["message"]
        [good, *_] = wait_for(lambda: runs_of(api, "good", "COMPLETED"), serve)
        assert good["auto_scheduled"]
        assert len(lvqfro.read(tmp_path / "good")) == 180
        with running([LVQFRO, "serve", jobs], tmp_path, PREFECT_HOME=used_home) as second:
            assert "Another process serves" in second.finish(2)

        httpx.post(f"{api}/deployments/{good['deployment_id']}/create_flow_run", json={})
        wait_for(lambda: runs_of(api, "good", "PENDING", "RUNNING"), serve)
        serve.terminate()
        serve.finish()
        assert not serve.family()
    assert not list(elsewhere.glob("good"))


def test_ctrl_c_ends_a_run_and_frees_its_slot(prefect_api, table, tmp_path):
    jobs = write_jobs(tmp_path, stopped={"settings": {}})
    with running([LVQFRO, "serve", jobs], tmp_path) as serve:
        wait_for(lambda: "Prefect UI" in serve.output(), serve)
        deployment = prefect_api.read_deployment_by_name("rebalance/stopped")
        run = prefect_api.create_flow_run_from_deployment(deployment.id)
        wait_for(lambda: "cross-validating" in serve.output(), serve)
        os.killpg(serve.pid, signal.SIGINT)
        serve.finish()
        assert not serve.family()
    assert ended(prefect_api, run.id)["state_type"] in ("CANCELLED", "CRASHED")
    assert prefect_api.read_deployment(deployment.id).global_concurrency_limit.active_slots == 0


def start(jobs):
    asyncio.run(deploy(Runner(), read_jobs(jobs), jobs))


def test_a_restart_clears_what_the_last_process_left(prefect_api, tmp_path):
    yearly = {"cron": "0 0 1 7 *"}
    start(write_jobs(tmp_path, kept=yearly, resting=yearly, unplanned=yearly, gone={}))
    kept, resting = map(
        prefect_api.read_deployment_by_name, ["rebalance/kept", "rebalance/resting"]
    )
    prefect_api.pause_deployment(resting.id)
    killed = prefect_api.create_flow_run_from_deployment(kept.id)
    for state in (Pending(), Running()):
        prefect_api.set_flow_run_state(killed.id, state)
    assert prefect_api.read_deployment(kept.id).global_concurrency_limit.active_slots == 1
    for days in (1, 2):
        due = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(days))
        prefect_api.create_flow_run_from_deployment(kept.id, state=due, name="missed")
    # Only the scheduler can make such runs, and it makes none in the past.
    query(os.environ["PREFECT_HOME"], "update flow_run set auto_scheduled=1 where name='missed'")

    moved = yearly | {"output": "moved", "settings": {}}
    start(write_jobs(tmp_path, kept=moved, resting=yearly, unplanned={}))

    assert ended(prefect_api, killed.id)["state_type"] == "CRASHED"
    assert prefect_api.read_deployment(kept.id).global_concurrency_limit.active_slots == 0
    now = datetime.now(UTC).isoformat()
    [due] = [r for r in runs_of(prefect_api, "kept", "SCHEDULED") if r["expected_start_time"] < now]
    assert (due["parameters"]["output"], due["parameters"]["settings"]) == (f"{tmp_path}/moved", {})
    deployments = {found["name"]: found for found in ask(prefect_api, "deployments")}
    assert "gone" not in deployments
    assert (deployments["resting"]["paused"], deployments["kept"]["paused"]) == (True, False)
    assert deployments["unplanned"]["schedules"] == []


def test_another_files_tables_are_left_alone(prefect_api, tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    ours.mkdir()
    start(write_jobs(theirs, shared={}))
    start(write_jobs(ours, own={}))
    shared = prefect_api.read_deployment_by_name("rebalance/shared")

    def polled():
        prefect_api.get_scheduled_flow_runs_for_deployments([shared.id])
        return prefect_api.read_deployment(shared.id).last_polled

    wait_for(polled)
    with pytest.raises(InputError, match=r"tables\.shared: .* another name"):
        start(write_jobs(ours, shared={}))
