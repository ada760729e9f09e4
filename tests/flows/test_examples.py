import re
import runpy
import sys

import lvqfro
from lvqfro.flows import rebalance
from tests.flows.helpers import QUICK, ROOT, ask, running, runs_of, wait_for

EXAMPLES = ROOT / "examples"


def run_example(name, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_rebalance_then_train(prefect_api, monkeypatch, tmp_path, caplog):
    run_example("rebalance_then_train.py", monkeypatch, tmp_path)
    score = re.search(r"Version 1: balanced accuracy ([\d.]+) on the holdout", caplog.text)
    assert 0.85 < float(score[1]) < 1
    real = (~lvqfro.read("out/then-train", part="lineage")["synthetic"]).sum()
    assert real + len(lvqfro.read("out/then-train", part="holdout")) == 3163


def test_a_publication_triggers_training(prefect_api, table, tmp_path):
    with running([sys.executable, EXAMPLES / "train_on_publish.py"], tmp_path) as trainer:
        wait_for(lambda: "polling for scheduled runs" in trainer.output(), trainer)
        settings = QUICK | {"holdout": 0.25}
        rebalance(table, "label", tmp_path / "other", settings)
        rebalance(EXAMPLES / "hypothyroid.csv", "diagnosis", tmp_path / "out", settings)
        wait_for(lambda: runs_of(prefect_api, "on-publish", "COMPLETED", "FAILED"), trainer)
        score = re.search(r"Version 1: balanced accuracy ([\d.]+)", trainer.output())
        assert score and float(score[1]) > 0.85, trainer.output()
    [run] = ask(prefect_api, "flow_runs", deployments={"name": {"any_": ["on-publish"]}})
    assert run["parameters"]["output"] == str(tmp_path / "out")
    prefect_api.delete_deployment(run["deployment_id"])


def test_the_sampler_in_a_pipeline(monkeypatch, tmp_path, capsys):
    run_example("sklearn_pipeline.py", monkeypatch, tmp_path)
    plain, balanced = map(float, re.findall(r"0\.\d+", capsys.readouterr().out))
    assert 0.85 < plain < balanced < 1
