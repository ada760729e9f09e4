"""A row keeps its side from one version to the next."""

import shutil

import numpy as np
import pandas as pd
import pytest

import lvqfro
from tests.evaluation.tables import customers, event
from tests.released.test_format_1 import STORED
from tests.tables import run, save

ASIDE = {"holdout": 0.2, "validation_share": 0.1, "method": "joint"}


@pytest.fixture
def night(tmp_path):
    """Publishes a table, and gives each row's part by a column that tells the rows apart."""

    def publish(table, by="x0", target="y", **settings):
        settings = ASIDE | {"force": True, "accept_source_change": True} | settings
        publish.manifest = run(save(table, tmp_path), tmp_path / "out", target, **settings).manifest
        return parts_of(
            tmp_path / "out", by, "validation_share" in settings and settings["validation_share"]
        )

    return publish


def parts_of(output, by, validation):
    names = ["data", "holdout", *["validation"] * bool(validation)]
    parts = [lvqfro.read(output, part=name, rows="real").assign(part=name) for name in names]
    return pd.concat(parts).set_index(by).part.sort_index()


def shuffled(table):
    return table.sample(frac=1, random_state=1)


def test_when_rows_and_columns_are_added_and_the_order_changes(night):
    table = event(900).to_pandas().assign(visits=np.arange(900) % 17)
    first = night(table[:600].drop(columns="x3"))
    # A null turns the integers into floats, as a CSV reader would.
    table.loc[899, "visits"] = None
    second = night(shuffled(table))
    assert second[first.index].equals(first)
    assert (second.drop(first.index) == "holdout").mean() == pytest.approx(0.2, abs=0.06)
    assert night(table.drop(columns="x1")).equals(second)


@pytest.mark.parametrize(("name", "settings"), [("order_id", {}), ("n", {"id_column": "n"})])
def test_by_its_id_when_every_value_changes(night, name, settings):
    ids = np.random.default_rng(0).permutation(5000)[:600]
    table = event().to_pandas().assign(**{name: ids})
    first = night(table, name, **settings)
    assert night(shuffled(table.assign(x0=table.x0 + 1)), name, **settings).equals(first)


def test_by_its_values_when_rows_are_renumbered(night):
    table = event().to_pandas()
    first = night(table.assign(id=np.arange(600)))
    assert night(shuffled(table).assign(id=np.arange(600))).equals(first)


def test_when_the_classes_are_renamed(night):
    table = event().to_pandas()
    assert night(table.replace({"y": {0: "no", 1: "yes"}})).equals(night(table))


def test_rows_that_cannot_be_recognized_are_reported(night):
    table = event().to_pandas()
    night(table)
    night(table.assign(x1=table.x1 + 1))
    assert "set id_column" in night.manifest.notes[0]


def test_in_a_table_whose_rows_repeat_by_chance(night, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(4, size=600), "y": rng.random(600) < 0.2})
    first = night(table, ["a", "y"])
    assert night(shuffled(table), ["a", "y"]).equals(first)
    # Equal rows are the same to us, but the added column shows which of them were set aside.
    tracked = table.assign(n=rng.random(600))
    second = night(tracked, ["a", "y"])
    assert second.equals(first)
    assert night(tracked, "n").equals(night(tracked.assign(z=1), "n"))


@pytest.mark.parametrize("roles", [[], ["customer_id=drop"]])
def test_new_rows_follow_their_group(night, roles):
    table = customers(100)
    night(table[:400], roles=roles)
    parts = night(table, roles=roles)
    assert table.join(parts, "x0").groupby("customer_id").part.nunique().max() == 1
    assert night(shuffled(table[:400]), roles=roles).equals(parts[table.x0[:400]].sort_index())


def test_in_time_rows_move_towards_training_and_never_back(night):
    table = event(900).to_pandas().assign(t=np.arange(900))
    first = night(table[300:600], "t", time_column="t")
    backfilled = night(table[:600], "t", time_column="t")
    assert backfilled[first.index].equals(first)
    assert night(table, "t", time_column="t")[720:].eq("holdout").all()


def test_validation_rows_that_are_added_later_leave_the_holdout_alone(night):
    table = event().to_pandas()
    first, second = night(table, validation_share=0), night(table)
    assert (first == "holdout").equals(second == "holdout")
    assert (second == "validation").mean() == pytest.approx(0.1, abs=0.04)


def test_another_seed_draws_anew_and_says_so(night):
    table = event().to_pandas()
    assert not night(table).equals(night(table, seed=1))
    assert "set aside anew" in night.manifest.notes[0]


def test_a_group_that_turns_up_later_moves_no_row_until_it_is_named(night):
    table = customers(100)
    assert night(table.drop(columns="customer_id")).equals(night(table))
    assert night.manifest.split.group_column == "customer_id"
    assert "did not split by 'customer_id'" in night.manifest.notes[0]
    parts = night(table, group_column="customer_id")
    assert table.join(parts, "x0").groupby("customer_id").part.nunique().max() == 1


@pytest.mark.parametrize("dropped", [[], ["loan_id"]])
def test_in_an_output_that_the_first_release_began(night, tmp_path, dropped):
    shutil.copytree(STORED / "output", tmp_path / "out", symlinks=True)
    first = parts_of(tmp_path / "out", "gross", False)
    table = shuffled(pd.read_csv(STORED / "loans.csv")).drop(columns=dropped)
    table["score"] = np.random.default_rng(0).random(len(table))
    second = night(table, "gross", "status", validation_share=0)
    assert second[second.index.isin(first.index)].equals(first)
