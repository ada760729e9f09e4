import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lvqfro.errors import CheckFailed, InputError
from lvqfro.report.rules import main_rules
from lvqfro.storage import locate
from lvqfro.table import blocks, survey
from lvqfro.versions import Store, Version
from tests.report.recount import as_sql, check_rule, count
from tests.report.tables import HOSTILE_COLUMN, HOSTILE_LABEL, publish, source_of
from tests.tables import run

RELEASED = Path(__file__).parents[1] / "released" / "format-1"


@pytest.mark.parametrize("all_columns", [False, True])
def test_printed_counts_are_true_of_the_source(mixed, all_columns):
    rules = main_rules(mixed, 6, all_columns=all_columns)
    assert {rule.label for rule in rules} >= {"late", HOSTILE_LABEL}
    for rule in rules:
        check_rule(rule, source_of(mixed))


def test_counts_are_exact_beyond_the_sample_and_include_the_holdout(tmp_path, monkeypatch):
    for module, name in ((survey, "PARENT_ROWS"), (survey, "OTHER_ROWS"), (blocks, "BATCH_ROWS")):
        monkeypatch.setattr(module, name, 600)
    rng, rows = np.random.default_rng(1), 9_000
    table = pd.DataFrame(
        {
            "shop": rng.choice([f"shop {n}" for n in range(60)], rows),
            "price": rng.lognormal(5, 1, rows).round(2),
            "ratio": rng.normal(size=rows),
            "age": np.where(rng.random(rows) < 0.03, np.nan, rng.integers(18, 90, rows)),
        }
    )
    risky = (table.shop == "shop 7") | table.age.isna() | (table.price > 400) & (table.ratio > 0)
    table["y"] = np.where(rng.random(rows) < np.where(risky, 0.7, 0.02), "bad", "good")
    table.to_parquet(tmp_path / "plain.parquet")
    table.assign(price=table.price.map("${:,.2f}".format)).to_csv(tmp_path / "t.csv", index=False)
    result = run(tmp_path / "t.csv", tmp_path / "out", "y", holdout=0.2, method="joint")

    rules = main_rules(Store(tmp_path / "out").get())
    text = "\n".join(map(str, rules))
    assert all(
        part in text for part in ("shop is shop 7", "age is empty", "price >= $", "ratio >= ")
    )
    new = (
        f"(from '{result.data}/*.parquet' offset {sum(c.before for c in result.manifest.classes)})"
    )
    for rule in rules:
        *_, rate, base_rate = check_rule(rule, f"'{tmp_path}/plain.parquet'")
        assert rate > 1.4 * base_rate
        assert rule.new_rows == count(new, *(as_sql(c.column, c.text) for c in rule.conditions))


def test_counts_are_true_for_every_type_of_column(tmp_path):
    """Each class is set apart by one column, and many rows lie right on a bound."""
    rng, rows = np.random.default_rng(0), 900
    kinds = {
        "decimal": lambda n: pa.array([Decimal(int(v)) / 20 for v in n], pa.decimal128(9, 2)),
        "float32": lambda n: (n / 10).astype("f4"),
        "tiny": lambda n: n * 1.1e-13,
        "unsigned": lambda n: (n * 10**11 + 7).astype("u8"),
        "day": lambda n: pa.array(n.astype("i4") + 19_000).view(pa.date32()),
        "clock": lambda n: pa.array(n * 601_500_000).view(pa.time64("us")),
        "moment": lambda n: pa.array(n * 7_200_001).view(pa.timestamp("ms", "Asia/Kolkata")),
        "flag": lambda n: n > 70,
        "word": lambda n: pa.array(np.where(n > 70, "yes", "no")).dictionary_encode(),
    }
    labels = rng.choice([*kinds, *["rest"] * 6], rows)
    columns = {
        name: make(rng.integers(0, 60, rows) + 72 * (labels == name))
        for name, make in kinds.items()
    }
    settings = {"method": "joint", "find_time": False, "find_group": False}
    version = publish(tmp_path, columns | {"y": labels}, **settings)
    rules = main_rules(version, len(kinds))
    assert {(rule.label, rule.conditions[0].column) for rule in rules} == {(k, k) for k in kinds}
    for rule in rules + main_rules(version, 2, all_columns=True):
        check_rule(rule, source_of(version))


def test_noise_gives_no_rule(tmp_path):
    rng = np.random.default_rng(0)
    columns = {f"x{n}": rng.normal(size=1_500) for n in range(12)}
    columns |= {"kind": rng.choice(list("abcdefgh"), 1_500), "y": np.arange(1_500) < 100}
    assert main_rules(publish(tmp_path, columns)) == []


@pytest.mark.parametrize("all_columns", [False, True])
def test_a_released_version_gets_true_counts_too(all_columns):
    rules = main_rules(Store(RELEASED / "output").get(2), 3, all_columns=all_columns)
    assert rules
    for rule in rules:
        check_rule(rule, f"'{RELEASED}/loans.csv'")


def test_full_rules_hold_for_their_new_rows(mixed, tmp_path):
    data, lineage = mixed.read().to_pandas(), mixed.read("lineage").to_pandas()
    data.assign(made_by=lineage.rule).to_parquet(tmp_path / "data.parquet")
    rules = main_rules(mixed, 8, "late", all_columns=True)
    assert [rule.new_rows for rule in rules] == sorted((r.new_rows for r in rules), reverse=True)
    assert len(rules) == 8
    for rule in rules:
        tests = [as_sql(condition.column, condition.text) for condition in rule.conditions]
        assert len(tests) == 9
        assert (
            count(f"'{tmp_path}/data.parquet'", f"made_by = {rule.rule}", *tests) == rule.new_rows
        )
        assert rule.new_rows == (lineage.rule == rule.rule).sum()


def test_the_column_that_sets_a_class_apart_comes_first(mixed):
    assert main_rules(mixed, 1, HOSTILE_LABEL)[0].conditions[0].column == HOSTILE_COLUMN
    when = main_rules(mixed, 1, "late")[0].conditions[0]
    assert str(when).startswith("when >= 202") and when.text.endswith(("+01:00", "+02:00"))


def test_classes_take_turns_and_the_text_is_one_inert_line(mixed):
    rules = main_rules(mixed, 3, all_columns=True)
    assert [rule.label for rule in rules] == ["lonely", "late", HOSTILE_LABEL]
    assert all(str(rule).isprintable() for rule in rules)
    assert not main_rules(mixed, label="lonely", all_columns=True, least_rows=5)


def test_classes_without_rules(mixed, tmp_path):
    assert main_rules(mixed, label="common") == []
    with pytest.raises(InputError, match=r"no class 'Late'.* late"):
        main_rules(mixed, label="Late")
    bare = publish(tmp_path, {"id": range(50), "y": [0] * 40 + [1] * 10})
    assert main_rules(bare) == main_rules(bare, all_columns=True) == []


@pytest.mark.parametrize(
    ("file", "all_columns"), [("rules.parquet", True), ("main-rules.json", False)]
)
def test_a_damaged_file_gets_a_message(mixed, tmp_path, file, all_columns):
    shutil.copytree(str(mixed.folder), tmp_path / "copy")
    (tmp_path / "copy" / file).write_bytes(b"broken")
    with pytest.raises(CheckFailed, match="lvqfro verify"):
        main_rules(Version(mixed.manifest, locate(tmp_path / "copy")), all_columns=all_columns)
