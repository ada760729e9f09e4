import asyncio
import logging
import os
import re
import sys

import pandas as pd
import pytest
from prefect import flow, task
from prefect.settings import get_current_settings, temporary_settings

import lvqfro
from lvqfro.errors import CheckFailed, InputError, TransientError
from lvqfro.flows import announce, rebalance
from lvqfro.flows.artifacts import SECTIONS
from lvqfro.flows.names import artifact_key, source_name
from lvqfro.outputs.announcements import unannounced
from lvqfro.tasks import as_prefect, chain
from lvqfro.tasks.state import RebalanceResult
from lvqfro.versions import Store
from tests.flows.helpers import (
    QUICK,
    STAGES,
    artifact_of,
    events_about,
    of_run,
    replace_stage,
    running,
    wait_for,
)

PUBLISHED = "lvqfro.version.published"


def completed_tasks(api, run_id):
    def find():
        tasks = of_run(api, "task_runs", run_id)
        return [t["state_type"] for t in tasks] == ["COMPLETED"] * len(STAGES) and tasks

    return sorted(wait_for(find), key=lambda t: t["start_time"])


@pytest.mark.tasks
def test_the_tasks_publish_and_only_a_publication_emits_the_event(prefect_api, table, tmp_path):
    output = tmp_path / "out"
    result = rebalance(table, "LABEL", output, QUICK)
    again = rebalance(str(table), "label", f"{output}\n", QUICK)
    assert (result.status, again.status, again.version) == ("published", "unchanged", 1)
    assert lvqfro.read(output)["label"].value_counts().tolist() == [90, 90]

    run_id = result.manifest.prefect_run_id
    assert of_run(prefect_api, "flow_runs", run_id)[0]["name"] == "patients to out"
    tasks = completed_tasks(prefect_api, run_id)
    assert [t["name"] for t in tasks] == STAGES
    assert not any(t["cache_key"] or t["state"]["data"] for t in tasks)
    artifact = artifact_of(prefect_api, run_id)
    assert re.fullmatch("patients-[0-9a-f]{6}-summary", artifact["key"])
    assert re.findall("(?m)^## (.*)", artifact["data"]) == ["Published version 1", *SECTIONS]

    [event] = events_about(prefect_api, output)
    assert (event["event"], event["resource"]["prefect.resource.name"]) == (PUBLISHED, "patients")
    assert (event["payload"]["version"], event["payload"]["target"]) == (1, "label")
    assert (event["payload"]["data"], event["payload"]["outcome"]) == (result.data, "not measured")
    assert f"prefect.flow-run.{run_id}" in [r["prefect.resource.id"] for r in event["related"]]


@pytest.mark.parametrize("next_target", ["label", "mistyped"])
def test_the_next_run_emits_the_event_of_a_killed_one(
    prefect_api, table, tmp_path, monkeypatch, next_target
):
    output = tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(announce, "emit_published", lambda *_: sys.exit(1))
        rebalance(table, "label", output, QUICK)
    assert events_about(prefect_api, output) == []
    for _ in range(2):  # unchanged or stopped
        rebalance(table, next_target, output, QUICK, return_state=True)
    events = events_about(prefect_api, output)
    assert [e["payload"]["version"] for e in events if e["event"] == PUBLISHED] == [1]
    assert len(events) == (1 if next_target == "label" else 3)


@pytest.mark.tasks
def test_a_subflow_leaves_its_host_alone(prefect_api, table, tmp_path):
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager

    def surroundings():
        loggers = [logging.getLogger(n) for n in ("", "prefect", "prefect.flow_runs")]
        return (
            get_current_settings().model_dump(),
            {k: v for k, v in os.environ.items() if k.startswith(("PREFECT", "GX", "DO_NOT"))},
            [(logger.level, list(logger.handlers), logger.disabled) for logger in loggers],
            id(project_manager.get_current_project()),
        )

    @task
    def export():
        return table

    @flow
    def host():
        gx.get_context(mode="ephemeral")
        before = surroundings()
        result = rebalance(export.submit(), "label", tmp_path / "out", QUICK)
        with pytest.raises(InputError, match="no column 'lable'"):
            rebalance(table, "lable", tmp_path / "out", QUICK)
        table.write_text("\n".join(table.read_text().splitlines()[:30]))
        with pytest.raises(CheckFailed, match="looks broken"):
            rebalance(table, "label", tmp_path / "out", QUICK)
        assert surroundings() == before
        return result

    try:
        result = host()
    finally:
        project_manager.set_project(None)
    assert isinstance(result, RebalanceResult)
    [run] = of_run(prefect_api, "flow_runs", result.manifest.prefect_run_id)
    assert run["parent_task_run_id"]
    assert (run["name"], run["parameters"]["source"]) == (
        "patients to out",
        "<PrefectConcurrentFuture>",
    )


def test_an_async_host_gets_the_artifact_too(prefect_api, table, tmp_path):
    @flow
    async def host():
        return rebalance(table, "label", tmp_path / "out", QUICK)

    run_id = asyncio.run(host()).manifest.prefect_run_id
    assert "Published version 1" in artifact_of(prefect_api, run_id)["data"]


@pytest.mark.parametrize(
    ("error", "failures", "calls"),
    [(TransientError, 2, 3), (TransientError, 9, 4), (InputError, 9, 1), (KeyError, 9, 1)],
)
@pytest.mark.tasks
def test_only_transient_errors_are_retried(
    prefect_api, table, tmp_path, monkeypatch, error, failures, calls
):
    real, seen = chain.STAGES[0], []

    def ingest(state):
        seen.append(state)
        if len(seen) <= failures:
            raise error("it failed")
        return real(state)

    replace_stage(monkeypatch, ingest)
    monkeypatch.setattr(as_prefect, "RETRY_SECONDS", (0.01,) * 3)
    state = rebalance(table, "label", tmp_path / "out", QUICK, return_state=True)
    assert len(seen) == calls
    if failures < calls:
        assert state.result().status == "published"
    else:
        with pytest.raises(error, match="it failed"):
            state.result()


def test_a_broken_artifact_fails_nothing_else(prefect_api, table, tmp_path, monkeypatch):
    monkeypatch.setitem(SECTIONS, "Checks", lambda version: 1 / 0)
    run_id = rebalance(table, "label", tmp_path / "out", QUICK).manifest.prefect_run_id
    assert len(re.findall("(?m)^## ", artifact_of(prefect_api, run_id)["data"])) == len(SECTIONS)
    logs = [log["message"] for log in of_run(prefect_api, "logs", run_id)]
    assert any("section 'Checks' of its artifact: division by zero" in log for log in logs)


@pytest.mark.tasks
def test_a_hosts_defaults_persist_nothing(prefect_api, table, tmp_path):
    stored = tmp_path / "results"
    eager = {"results.persist_by_default": True, "results.local_storage_path": stored}
    with temporary_settings(eager):
        rebalance(table, "label", tmp_path / "out", QUICK)
    assert not list(stored.glob("*"))


@pytest.mark.parametrize(
    ("source", "settings", "name"),
    [
        ("/data/churn.csv.gz", {}, "churn"),
        ("s3://bucket/events/", {}, "events"),
        ("/data/{braces}.csv", {}, "{braces}"),
        ("/data/*.parquet", {}, "balanced"),
        ("env:URL", {"table": "public.orders"}, "public.orders"),
        ("postgresql://ann:pass/word", {"query": "select 1"}, "balanced"),
        ("orders.csv", {"ratio": 7}, "orders"),
        (pd.DataFrame(), {}, "balanced"),
    ],
)
def test_runs_are_named_after_their_table(source, settings, name):
    assert source_name({"source": source, "output": "/x/balanced", "settings": settings}) == name


def test_an_event_stays_owed_while_its_action_has_not_finished(
    prefect_api, table, tmp_path, monkeypatch
):
    def give_up(_):
        raise TransientError("An automation's action has not finished.")

    monkeypatch.setattr("lvqfro.flows.events.await_actions", give_up)
    assert rebalance(table, "label", tmp_path / "out", QUICK).status == "published"
    assert [version.number for version in unannounced(Store(tmp_path / "out"))] == [1]


def test_tables_named_in_other_scripts_get_keys_of_their_own():
    keys = {artifact_key(name) for name in ("客户", "欺诈", "Zürich", "Zärich", "My_Table")}
    assert len(keys) == 5 and "my-table-summary" in keys
    assert all(re.fullmatch("[a-z0-9-]+", key) for key in keys)


def test_flows_load_late_and_are_not_hidden_by_their_modules(tmp_path):
    check = """
import sys, lvqfro.flows.launch, lvqfro.flows.serve.jobs
assert "prefect" not in sys.modules
import lvqfro.flows.rebalance, lvqfro.flows.study, prefect
from lvqfro.flows import rebalance
from lvqfro.flows import study
assert isinstance(rebalance, prefect.Flow) and isinstance(study, prefect.Flow)
"""
    with running(check, tmp_path) as child:
        child.finish()
