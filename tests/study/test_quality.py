import pandas as pd
import pytest

from benchmarks import quality
from lvqfro.study.keel import keel_file


def test_every_table_is_shipped_and_in_one_set():
    names = " ".join(quality.TABLES.values()).split()
    assert len({keel_file(name) for name in names}) == len(names) == 50


def test_a_large_table_keeps_its_rare_rows():
    X, y = quality.load("abalone19")
    assert (len(X), y.sum()) == (1500, 32)


def test_one_sampler_is_rerun_alone(tmp_path):
    def run(*rerun):
        scores = quality.score_table("glass5", ["SMOTE", quality.JOINT], rerun, tmp_path)
        return scores.reset_index(drop=True)

    first = run()
    for file in tmp_path.glob("*/glass5.csv"):
        pd.read_csv(file).assign(F1=0.0).to_csv(file, index=False)
    second = run(quality.JOINT)
    f1 = second.groupby("Sampler")["F1"].mean()
    assert f1["SMOTE"] == 0
    assert f1[quality.JOINT] == pytest.approx(first.query("Sampler != 'SMOTE'")["F1"].mean())
    assert "| SMOTE | 1 | 0 | 0 |" in quality.report(second, "here")


def test_a_peer_that_fails_is_counted():
    X, y = quality.load("glass5")
    scores = quality.cross_validate("ADASYN", X + 1000 * y[:, None], y)  # no class has a border
    report = quality.report(scores.assign(Sampler="ADASYN", table="apart"), "here")
    assert "| ADASYN | 10 | 0 |" in report
