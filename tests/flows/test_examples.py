import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from prefect.automations import Automation

import lvqfro
from lvqfro.errors import CheckFailed
from lvqfro.flows import rebalance
from lvqfro.versions import Store
from tests.flows.helpers import (
    QUICK,
    ROOT,
    ask,
    events_about,
    running,
    runs_of,
    wait_for,
    webhook,
)

FULL_TEACHER = True  # as in the process that trains on the event
EXAMPLES = ROOT / "examples"


def run_example(name, monkeypatch, tmp_path, *arguments):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.mark.slow
def test_one_version_is_trained_on_in_a_flow_on_its_event_and_under_mlflow(
    prefect_api, table, monkeypatch, tmp_path, caplog
):
    output, scored = tmp_path / "out/then-train", r"Version 1: average precision ([\d.]+)"
    python = [sys.executable, str(EXAMPLES / "train_on_publish.py")]
    script = f"import os; os.execv({sys.executable!r}, {python})"
    with running(script, tmp_path) as trainer:
        wait_for(lambda: "polling for scheduled runs" in trainer.output(), trainer)
        rebalance(table, "label", tmp_path / "other", QUICK)  # which must trigger nothing
        run_example("rebalance_then_train.py", monkeypatch, tmp_path)
        wait_for(lambda: runs_of(prefect_api, "on-publish", "COMPLETED", "FAILED"), trainer)
    [run] = ask(prefect_api, "flow_runs", deployments={"name": {"any_": ["on-publish"]}})
    prefect_api.delete_deployment(run["deployment_id"])
    assert run["parameters"]["output"] == str(output)
    score = re.search(scored, caplog.text)[1]
    assert 0.6 < float(score) <= 1  # by chance it would be 0.05
    assert re.findall(scored, trainer.output()) == [score], trainer.output()
    real = [lvqfro.read(output, part=p, rows="real") for p in ("data", "holdout")]
    assert sum(map(len, real)) == 3163

    version = Store(output).get()
    evidence, [event] = version.manifest.evidence, events_about(prefect_api, output)
    assert event["payload"]["outcome"] == evidence.outcome != "not measured"
    assert event["payload"]["advice"]["train_on"] == evidence.advice.train_on

    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    run_example("log_to_mlflow.py", monkeypatch, tmp_path, str(output))
    logged = sys.modules["mlflow"].last_active_run()
    [used] = logged.inputs.dataset_inputs
    assert json.loads(used.dataset.source) == {"uri": str(version.folder / "data")}
    assert f"{logged.data.metrics['holdout_average_precision']:.3f}" == score
    [model] = logged.outputs.model_outputs
    served = sys.modules["mlflow"].pyfunc.load_model(f"models:/{model.model_id}")
    assert (served.predict(real[1]) == real[1].diagnosis).mean() > 0.96
    files = Path(logged.info.artifact_uri.removeprefix("file://"), "lvqfro")
    assert (files / "report.html").read_bytes() == (version.folder / "report.html").read_bytes()
    assert json.loads((files / "evidence.json").read_text())["verdict"] == evidence.verdict


def test_a_stopped_run_calls_the_webhook(prefect_api, table, monkeypatch, tmp_path):
    with webhook() as (address, alerts):
        monkeypatch.setenv("ALERT_URL", address)
        run_example("alert_on_stop.py", monkeypatch, tmp_path)
        try:
            rebalance(table, "label", tmp_path / "out", QUICK)
            table.write_text(table.read_text().replace("yes", 'a "new" class'))
            with pytest.raises(CheckFailed) as stop:
                rebalance(table, "label", tmp_path / "out", QUICK)
            wait_for(lambda: alerts)
        finally:
            Automation.read(name="lvqfro stopped").delete()
    assert alerts == [{"text": f"{tmp_path / 'out'} stopped. {stop.value}"}]


def test_the_sampler_in_a_pipeline(monkeypatch, tmp_path, capsys):
    run_example("sklearn_pipeline.py", monkeypatch, tmp_path)
    plain, balanced = map(float, re.findall(r"0\.\d+", capsys.readouterr().out))
    assert 0.7 < plain < balanced < 1
