import numpy as np
import pytest

from lvqfro import CheckFailed
from lvqfro.monitoring.leaks import column_aucs, refuse_column_leak, with_findings
from lvqfro.versions import Store
from tests.evaluation.tables import event, prepare
from tests.tables import publish

TABLE = event(1500, 0.1, 0.75).to_pandas()  # a ROC AUC of about 70
NOISE = np.random.default_rng(1).normal(size=len(TABLE))
CLASSES = prepare(TABLE)[1].survey.target
LEAKS = {
    "number": TABLE.y * 5 + NOISE,
    "text": np.where(TABLE.y, "refunded", np.where(NOISE > 0, "open", "closed")),
    "null": np.where(TABLE.y, NOISE, np.nan),
    "band": np.where(TABLE.y, NOISE / 100, NOISE + np.sign(NOISE)),
}


def aucs_of(table):
    _, plan, settings = prepare(table)
    return column_aucs(plan.survey, plan.columns, settings)


def night(table, folder, **settings):
    return publish(table, folder, method="joint", **settings).manifest


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return night(TABLE, tmp_path_factory.mktemp("first"))


@pytest.mark.parametrize("kind", LEAKS)
def test_a_new_leak_stops_the_run_and_is_named(first, kind):
    assert not first.split.leak_warning
    aucs = aucs_of(TABLE.assign(refund=LEAKS[kind]))
    with pytest.raises(CheckFailed, match="leak the label since version 1: the column 'refund'"):
        refuse_column_leak(aucs, first, CLASSES)


def test_an_old_column_may_start_to_leak_and_be_dropped_or_accepted(tmp_path):
    night(TABLE, tmp_path)
    leaky = TABLE.assign(x2=LEAKS["number"])
    with pytest.raises(CheckFailed, match="'x2'"):
        night(leaky, tmp_path)
    assert Store(tmp_path / "out").stopped_runs.read()[0].stage == "compare"
    assert not night(leaky, tmp_path, roles=["x2=drop"]).split.leak_warning
    night(leaky, tmp_path, accept_source_change=True)
    assert night(leaky[10:], tmp_path).version == 4


def test_a_first_version_is_published_with_a_warning(tmp_path):
    warning = night(TABLE.assign(refund=LEAKS["text"]), tmp_path).split.leak_warning
    assert warning.startswith("Possible leak: the column 'refund'")


def test_a_leak_that_takes_two_columns_is_stopped_by_the_model(tmp_path):
    settings = {"evaluate": True, "model": "LinearDiscriminantAnalysis"}
    night(TABLE, tmp_path, **settings)
    with pytest.raises(CheckFailed, match=r"ROC AUC has jumped .* New columns: 'owed', 'paid'"):
        night(
            TABLE.assign(owed=NOISE + TABLE.y / 4, paid=NOISE + NOISE[::-1] / 20),
            tmp_path,
            **settings,
        )


def test_among_many_classes():
    y = np.repeat(np.arange(12), [*[40] * 11, 300])
    table = event(len(y)).to_pandas().assign(y=y, code=y * 7 % 12 + NOISE[: len(y)] / 9)
    aucs = aucs_of(table)
    assert aucs.pop("code") > 95
    assert max(aucs.values()) < 60


def test_a_column_that_is_merely_good_passes(first):
    aucs = aucs_of(TABLE.assign(score=TABLE.y * 1.6 + NOISE))
    refuse_column_leak(aucs, first, CLASSES)
    assert not with_findings(first.split, aucs).leak_warning
