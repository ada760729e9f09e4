"""The samplers and `evaluate` prepare a table as a run does."""

import numpy as np
import pandas as pd
import pytest

import lvqfro
from tests.evaluation.tables import event, quicken


@pytest.fixture
def rows():
    X = event(300, strength=1).to_pandas()
    return X.drop(columns="y").assign(ward=np.arange(300) % 12), X["y"]


def test_evaluate_takes_a_list_of_categories(rows, monkeypatch):
    quicken(monkeypatch, folds=2)
    X, y = rows
    listed, named = (
        lvqfro.evaluate(X, y, roles=roles, method="fro").to_frame()
        for roles in (["ward"], {"ward": "category"})
    )
    assert len(listed)
    pd.testing.assert_frame_equal(listed, named)


def test_evaluate_refuses_a_huge_output(rows):
    with pytest.raises(lvqfro.InputError, match="max_growth"):
        lvqfro.evaluate(*rows, max_growth=1.1)


def test_a_sampler_takes_dates_as_text_for_its_time_column(rows):
    X, y = rows
    X = X.assign(day=pd.date_range("2024-01-01", periods=300).strftime("%d/%m/%Y"))
    sampler = lvqfro.JointLVQFRO(time_column="day", random_state=0).fit(X, y)
    assert sampler.roles_.loc["day", "reason"] == "the time column"
