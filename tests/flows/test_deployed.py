"""prefect.yaml on a worker, and what a deployment's run refuses."""

import asyncio
import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path

import httpx
import pytest
from prefect import flow
from prefect.blocks.system import Secret
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.flow_engine import run_flow
from prefect.testing.cli import invoke_and_assert
from prefect.workers.process import ProcessWorker

import lvqfro
from lvqfro.errors import InputError
from lvqfro.flows import rebalance
from lvqfro.versions import Store
from tests.flows.helpers import (
    QUICK,
    ROOT,
    artifact_of,
    ended,
    ui_of,
    wait_for,
)


def create_pool(api, name, kind="process"):
    # Not `prefect work-pool create`, which makes the server fetch a file from GitHub.
    template = ProcessWorker.get_default_base_job_template()
    api.create_work_pool(WorkPoolCreate(name=name, type=kind, base_job_template=template))


@pytest.mark.slow
def test_a_worker_runs_prefect_yaml_into_s3_and_links_to_its_pages(
    prefect_api, table, s3, tmp_path, monkeypatch
):
    # The server has no credentials of its own, so it must read the pages with the run's.
    keys = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    Secret(value=keys).save("bucket", overwrite=True)
    create_pool(prefect_api, "lvqfro")
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    for name, value in {"SOURCE": table, "TARGET": "label", "OUTPUT": f"{s3}/out"}.items():
        monkeypatch.setenv(f"LVQFRO_{name}", str(value))
    invoke_and_assert(["--no-prompt", "deploy", "--all"])
    names = ["rebalance/nightly", "rebalance/on-demand"]
    nightly, on_demand = map(prefect_api.read_deployment_by_name, names)
    assert [found.schedule.cron for found in nightly.schedules] == ["0 2 * * *"]
    assert (on_demand.schedules, on_demand.global_concurrency_limit.limit) == ([], 1)
    prefect_api.pause_deployment(nightly.id)

    start = prefect_api.create_flow_run_from_deployment
    good = start(on_demand.id, parameters={"settings": QUICK | {"secret_block": "bucket"}})
    asyncio.run(ProcessWorker("lvqfro").start(run_once=True))
    assert wait_for(lambda: ended(prefect_api, good.id))["state_type"] == "COMPLETED"
    assert len(lvqfro.read(f"{s3}/out")) == 180
    links = dict(
        re.findall(r"\[(Report|History)\]\((.*?)\)", artifact_of(prefect_api, good.id)["data"])
    )
    login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
    report, history = (
        httpx.get(ui_of(prefect_api) + link, auth=login).text for link in links.values()
    )
    folder = Store(f"{s3}/out").get().folder
    assert report.encode() == (folder / "report.html").read_bytes() and "report.html" in history


@pytest.fixture
def deployed(prefect_api, table, tmp_path, monkeypatch):
    """Runs a flow in this process, as a worker's child would."""
    monkeypatch.chdir(tmp_path)

    def run(flow=rebalance, pool="", **changes):
        name = uuid.uuid4().hex
        if pool:
            create_pool(prefect_api, name, pool)
        deployment = prefect_api.create_deployment(
            prefect_api.create_flow(flow), name, work_pool_name=name if pool else None
        )
        defaults = {"source": str(table), "target": "label", "settings": QUICK}
        parameters = defaults | {"output": str(tmp_path / "out")} | changes
        created = prefect_api.create_flow_run_from_deployment(deployment, parameters=parameters)
        return run_flow(flow, flow_run=created)

    return run


@flow
def host(source, target, output, settings):
    return rebalance(source, target, output, settings)


@pytest.mark.parametrize("flow", [rebalance, host])
def test_an_output_that_would_be_lost_is_refused(deployed, tmp_path, flow):
    with pytest.raises(InputError, match="is a relative path"):
        deployed(flow, output="out")
    with (
        tempfile.TemporaryDirectory(suffix="prefect") as workers,
        pytest.raises(InputError, match="worker's temporary folder"),
    ):
        deployed(flow, output=f"{workers}/out")
    assert not (tmp_path / "out").exists()


def test_an_unset_variable_is_noticed(deployed):
    with pytest.raises(InputError, match="output: String should have at least 1"):
        deployed(output="")
    # From "{{ $DATA }}/balanced". The missing source would stop the run if the check did not.
    with pytest.raises(InputError, match="no folder that exists"):
        deployed(output=f"/{uuid.uuid4().hex}", source="absent.csv")


def test_a_containers_own_disk_is_refused(deployed, tmp_path):
    if os.stat(tmp_path).st_dev != Path("/").stat().st_dev:
        pytest.skip("the temporary folder is not on the root file system")
    with pytest.raises(InputError, match="container"):
        deployed(pool="docker")
    with pytest.raises(InputError, match="no table at"):  # which comes after the check
        deployed(pool="process", source="absent.csv")


def test_a_stored_password_is_refused(deployed):
    with pytest.raises(InputError, match="env:NAME") as caught:
        deployed(source="nosuchdb://ann:hunter2@127.0.0.1/shop")
    assert "hunter2" not in str(caught.value)
