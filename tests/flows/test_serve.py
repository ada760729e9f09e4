import os
import re
import signal
import stat
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Cancelling, Pending, Running, Scheduled

import lvqfro
from lvqfro.errors import InputError
from lvqfro.flows.serve.serving import serve_tables
from tests.flows.helpers import (
    QUICK,
    artifact_of,
    ask,
    command,
    ended,
    events_about,
    execute,
    of_run,
    query,
    running,
    runs_of,
    start,
    wait_for,
    write_jobs,
    write_table,
)


@pytest.mark.slow
def test_one_command_serves_a_good_table_beside_a_broken_one(table, tmp_path, used_home):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for name in ("flows.py", "tasks.py", "secrets.py"):
        (elsewhere / name).write_text("raise SystemExit('the user\\'s own file was imported')")
    # A sixth field counts seconds.
    every = {"cron": "* * * * * */20", "timezone": "Asia/Tokyo"}
    jobs = write_jobs(tmp_path, good=every, broken={"source": "absent.csv"})
    with running(
        command("serve", "../jobs.yaml", "--port=0"), elsewhere, PREFECT_HOME=used_home
    ) as serve:
        shown = r"Prefect UI: (http://127.0.0.1:\d+)\nLog in with the line in (.*)"
        ui, file = wait_for(lambda: re.search(shown, serve.output()), serve).groups()
        assert stat.S_IMODE(os.stat(file).st_mode) == 0o600
        assert httpx.post(f"{ui}/api/deployments/filter").status_code == 401
        login = Path(file).read_text().strip()
        api = SyncPrefectClient(f"{ui}/api", auth_string=login)
        assert f"tables.broken.source: {tmp_path}/absent.csv does not exist" in serve.output()
        api.create_flow_run_from_deployment(api.read_deployment_by_name("rebalance/broken").id)
        [first] = wait_for(lambda: runs_of(api, "good", "PENDING", "RUNNING", "COMPLETED"), serve)
        api.pause_deployment(first["deployment_id"])  # one scheduled run is enough
        [failed] = wait_for(lambda: runs_of(api, "broken", "FAILED"), serve)
        assert "absent.csv" in failed["state"]["message"]
        [good, *_] = wait_for(lambda: runs_of(api, "good", "COMPLETED"), serve)
        assert (good["auto_scheduled"], good["name"]) == (True, "good")
        assert len(lvqfro.read(tmp_path / "good")) == 180
        with (
            temporary_settings({"home": used_home}),
            pytest.raises(InputError, match="Another process serves"),
        ):
            serve_tables({}, jobs, 0, print, print)

        log = sorted(of_run(api, "logs", failed["id"]), key=lambda line: line["timestamp"])
        assert "absent.csv" in log[-1]["message"]
        assert not any("Traceback" in line["message"] for line in log)

        api.create_flow_run_from_deployment(failed["deployment_id"])
        wait_for(lambda: runs_of(api, "broken", "PENDING", "RUNNING"), serve)
        os.kill(serve.pid, signal.SIGTERM)
        serve.finish()
        assert not serve.family()
    assert not list(elsewhere.glob("good"))
    password = login.partition(":")[2]
    stored = b"".join(file.read_bytes() for file in used_home.glob("prefect.db*"))
    assert password not in serve.output() and password.encode() not in stored


@pytest.mark.slow
def test_ctrl_c_ends_a_run_and_frees_its_slot(prefect_api, table, tmp_path):
    jobs = write_jobs(tmp_path, stopped={"settings": {}})
    with running(command("serve", jobs), tmp_path) as serve:
        wait_for(lambda: "Prefect UI" in serve.output(), serve)
        deployment = prefect_api.read_deployment_by_name("rebalance/stopped")
        run = prefect_api.create_flow_run_from_deployment(deployment.id)
        wait_for(lambda: "Task run 'ingest'" in serve.output(), serve)
        os.killpg(serve.pid, signal.SIGINT)
        serve.finish()
        assert not serve.family()
    assert ended(prefect_api, run.id)["state_type"] in ("CANCELLED", "CRASHED")
    assert prefect_api.read_deployment(deployment.id).global_concurrency_limit.active_slots == 0


def run_now(api, table, **options):
    deployment = api.read_deployment_by_name(f"rebalance/{table}")
    return execute(api, api.create_flow_run_from_deployment(deployment.id, **options).id)


def test_runs_are_tagged_with_their_outcome_and_a_trial_is_told_apart(prefect_api, tmp_path):
    write_table(tmp_path / "churn.csv")
    tables = {name: {"source": "churn.csv", "output": f"out/{name}"} for name in ("churn", "fraud")}
    start(write_jobs(tmp_path, **tables))
    elsewhere = tmp_path / "try/churn"
    runs = [
        run_now(prefect_api, "churn", name="first"),
        run_now(prefect_api, "churn", name="calm-otter", tags=["mine"]),
        run_now(prefect_api, "fraud", name="typo", parameters={"target": "lable"}),
        run_now(prefect_api, "churn", name="half", parameters={"output": str(elsewhere)}),
    ]
    assert [(run.name, run.state_name, sorted(run.tags)) for run in runs] == [
        ("first", "Completed", ["published", "version 1"]),
        ("calm-otter", "Completed", ["mine", "unchanged", "version 1"]),
        ("typo", "Failed", ["stopped"]),
        ("half", "Completed", ["published", "trial", "version 1"]),
    ]
    *keys, trial = [artifact_of(prefect_api, run.id)["key"] for run in runs]
    assert keys == ["churn-summary", "churn-summary", "fraud-summary"] and trial not in keys
    [event] = events_about(prefect_api, elsewhere)
    assert event["resource"]["prefect.resource.name"] == "churn to try/churn"


def test_a_retried_run_shows_only_its_last_outcome(prefect_api, tmp_path):
    start(write_jobs(tmp_path, retried={}))
    run = run_now(prefect_api, "retried")
    assert artifact_of(prefect_api, run.id)["description"] == "Stopped"
    write_table(tmp_path / "patients.csv")
    prefect_api.set_flow_run_state(
        run.id, Scheduled(name="AwaitingRetry")
    )  # as the UI's Retry does
    assert sorted(execute(prefect_api, run.id).tags) == ["published", "version 1"]
    assert artifact_of(prefect_api, run.id)["description"] == "Published version 1"
    prefect_api.set_flow_run_state(run.id, Scheduled(name="AwaitingRetry"))
    assert sorted(execute(prefect_api, run.id).tags) == ["published", "version 1"]
    assert artifact_of(prefect_api, run.id)["description"] == "Published version 1"


def test_a_tables_summary_keeps_its_counts_and_a_trial_its_own_links(prefect_api, tmp_path):
    write_table(tmp_path / "patients.csv")
    start(write_jobs(tmp_path, kept={"output": "out", "settings": {"pages_url": "http://pages"}}))
    changes = [
        {},
        {"output": f"{tmp_path}/out/"},
        {"target": "lable"},
        {"output": f"{tmp_path}/try"},
    ]
    runs = [run_now(prefect_api, "kept", parameters=change) for change in changes]
    first, slashed, stopped, trial = (artifact_of(prefect_api, run.id)["data"] for run in runs)
    assert sorted(runs[1].tags) == ["unchanged", "version 1"]
    [counts] = [line for line in first.splitlines() if line.startswith("The table has")]
    assert counts in slashed and counts in stopped and "still get version 1" in stopped
    assert "http://pages" in first and "http://pages" not in trial and "Trial" in trial


def test_a_run_that_published_is_completed_after_a_late_cancel(prefect_api, table, tmp_path):
    start(jobs := write_jobs(tmp_path, late={}))
    published, unchanged = run_now(prefect_api, "late"), run_now(prefect_api, "late")
    early = prefect_api.create_flow_run_from_deployment(published.deployment_id)
    # The UI forces Cancelling on a run in any state, and the server later makes that Cancelled.
    for run, state in [(published, Cancelling), (unchanged, Cancelled), (early, Cancelling)]:
        prefect_api.set_flow_run_state(run.id, state(), force=True)
    prefect_api.update_flow_run(published.id, tags=[])  # as if killed right after its commit
    start(jobs)
    states = [prefect_api.read_flow_run(run.id).state_name for run in (published, unchanged, early)]
    assert states == ["Completed", "Completed", "Cancelled"]


def test_a_start_says_which_edits_it_reset(prefect_api, tmp_path):
    jobs = write_jobs(tmp_path, edited={"cron": "0 0 1 7 *", "timezone": "Asia/Tokyo"})
    assert start(jobs) == start(jobs) == []
    deployment = prefect_api.read_deployment_by_name("rebalance/edited")
    assert "The jobs file wins" in deployment.description
    # The Edit page saves defaults too, such as the seed.
    edit = deployment.parameters | {"settings": QUICK | {"ratio": 0.5, "seed": 0}}
    prefect_api.update_deployment(deployment.id, DeploymentUpdate(parameters=edit))
    prefect_api.delete_deployment_schedule(deployment.id, deployment.schedules[0].id)
    assert start(jobs) == [
        "tables.edited.settings.ratio: reset from 0.5 to 1.0, as the jobs file says.",
        "tables.edited.cron: reset from '' to '0 0 1 7 *', as the jobs file says.",
    ]
    assert prefect_api.read_deployment(deployment.id).parameters["settings"] == QUICK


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
