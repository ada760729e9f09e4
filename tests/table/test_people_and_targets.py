"""Columns that name people, and targets that are not what their type suggests."""

import numpy as np
import pandas as pd
import pytest

import lvqfro
from lvqfro.errors import InputError

ROWS = 1_200
GIVEN_NAMES = ["Anna", "Peter", "Quirin", "Xaver", "Maria", "Zita"]


def table(**columns):
    rng = np.random.default_rng(0)
    numbers = {"a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS)}
    label = (numbers["a"] + rng.normal(size=ROWS) > 2.3).astype(int)
    cells = {name: rng.choice(values, ROWS) for name, values in columns.items()}
    return pd.DataFrame({**numbers, **cells, "y": label})


def run(source, output, **settings):
    return lvqfro.run(source, "y", output, evaluate=False, **settings).manifest


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", range(30)),
        ("contact", [f"box{n}@example.com" for n in range(38)]),
        ("cashier", [f"Qu{letter}n" for letter in "abcdefghijklmnopqrstuvwxyz"]),
        ("driver_id", range(5)),
        ("cashier", range(21, 57)),
        ("shift", GIVEN_NAMES),
        ("served_by", [f"{given} {family}" for given in GIVEN_NAMES for family in ("Alt", "Neu")]),
    ],
)
def test_new_rare_rows_name_only_people_who_were_rare(tmp_path, name, values):
    source = table(**{name: list(values)})
    source.loc[source[name].isin(list(values)[::2]), "y"] = 0
    assert name not in run(source, tmp_path).features
    assert set(lvqfro.read(tmp_path, rows="new")[name]) <= set(source[name][source.y == 1])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("DAYS_ID_RENEWED", range(-5000, 0)),
        ("customer", ["new", "returning"]),
        ("customer_type", list("abcdefghij")),
        ("store_id", range(30)),
        ("driver", [-1, *range(18, 80)]),
        ("doctor", range(20)),
        ("staff", range(1, 40)),
        ("statistic", ["min", "max", "mean", "jan"]),
        ("user_agent", list("abcdefghij")),
        ("race_of_driver", list("abcdefghij")),
        ("has_driver_id", ["Y", "N"]),
        ("series", ["Mark I", "Mark II", "Mark III"]),
        ("state", ["New York", "North Dakota", "West Virginia", "Rhode Island"]),
    ],
)
def test_measurements_and_kinds_stay_features(tmp_path, name, values):
    assert name in run(table(**{name: list(values)}), tmp_path).features


def test_foreign_values_are_reported_in_a_column_of_few_values(tmp_path):
    source = table(shelf=[f"s{n}" for n in range(25)])
    source.loc[source.shelf.isin(["s1", "s2"]), "y"] = 0
    manifest = run(source, tmp_path)
    new = lvqfro.read(tmp_path, rows="new")
    foreign = ~new.shelf.isin(source.shelf[source.y == 1])
    assert manifest.new_rows.foreign_values["shelf"] == pytest.approx(foreign.mean())


@pytest.mark.parametrize("code", [-999, -99.9, -9.99, -32768, 9999])
def test_a_missing_value_code_in_a_numeric_target_is_named(tmp_path, code):
    source = table()
    source["y"] = np.exp(source.a).round(1).where(source.b < 1.3, code)
    with pytest.raises(InputError, match=f"is {code} in .* code for a missing value"):
        run(source, tmp_path)
    assert run(source, tmp_path, rare="> 5").rare


@pytest.mark.parametrize("codes", [(-9, -8), (-999, -998, -997), (9998, 9999)])
def test_several_codes_side_by_side_are_named(tmp_path, codes):
    source = table(code=codes)
    source["y"] = np.exp(source.a).round(1).where(source.b < 1.3, source.pop("code"))
    with pytest.raises(InputError, match=f"is {codes[0]} or {codes[1]}.* code for a missing"):
        run(source, tmp_path)


def test_a_code_next_to_zero_does_not_hide_the_others(tmp_path):
    source = table(code=[-9, -8, -1])
    source["y"] = (40 + 14 * source.a).clip(0).round().where(source.b < 1.3, source.pop("code"))
    with pytest.raises(InputError, match="is -9 or -8 or -1 in"):
        run(source, tmp_path)


def test_one_rare_code_does_not_hide_a_common_one(tmp_path):
    source = table()
    source["y"] = np.exp(source.a).round(1).where(source.b < 1.3, -999)
    source.loc[0, "y"] = -9999
    with pytest.raises(InputError, match="is -9999 or -999 in"):
        run(source, tmp_path)


@pytest.mark.parametrize("losses", [[-5] * 7 + [-37.2], [-10, -20, -50] * 320])
def test_real_losses_are_not_taken_for_codes(tmp_path, losses):
    source = table()
    source["y"] = np.exp(4 + source.a).round(2)
    source.loc[: len(losses) - 1, "y"] = losses
    assert run(source, tmp_path).rare


def test_a_count_with_a_thin_tail_is_a_number(tmp_path):
    source = table(hours=[0, 1, 2, 3, 4, 8])
    source["y"] = source.pop("hours")
    source.loc[:39, "y"] = [16] * 20 + [24] * 12 + [32, 40, 48, 56, 64, 80, 104, 120]
    assert run(source, tmp_path / "number").rare
    assert not run(source, tmp_path / "classes", max_classes=16, method="joint").rare


def test_numbered_classes_with_a_thin_tail_stay_classes(tmp_path):
    labels = np.repeat(range(14), [908] + [40] * 6 + [20, 10, 10, 5, 3, 2, 2])
    assert not run(table().assign(y=labels), tmp_path, method="joint").rare


def test_numbers_that_are_taken_as_classes_come_with_the_other_choice(tmp_path):
    source = table()
    source["y"] = (source.a * 1.5).clip(-3, 4).round().astype(int)
    assert "--rare auto" in " ".join(run(source, tmp_path, method="joint").notes)


@pytest.mark.parametrize("estimator", [lvqfro.JointLVQFRO, lvqfro.TeacherClassifier])
def test_masked_cells_are_refused(estimator):
    source = table()
    cells = np.ma.masked_greater(source[["a", "b"]].to_numpy(), 2)
    with pytest.raises(InputError, match="masked cells"):
        estimator().fit(cells, source.y)
