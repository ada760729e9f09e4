import shutil

import numpy as np
import pytest

from lvqfro.engine import records
from lvqfro.errors import CheckFailed, InputError
from lvqfro.report import conditions, covering, rule_files
from lvqfro.report.rules import main_rules
from lvqfro.storage import locate
from lvqfro.table.values import as_numbers
from lvqfro.versions import Version
from tests.report.tables import HOSTILE_COLUMN, HOSTILE_LABEL, publish


def meets(stored, condition):
    """The numbers of the rules of rules.parquet that lie inside a condition."""
    own = stored[stored["column"] == condition.column]
    if condition.low is None:
        return set(own.rule[own.term == condition.term])
    return set(own.rule[(own.low >= condition.low) & (own.high <= condition.high)])


@pytest.mark.parametrize("small_steps", [False, True])
def test_the_figures_are_those_of_the_stored_files(mixed, monkeypatch, small_steps):
    if small_steps:  # batches that split a rule, and conditions chosen on a sample
        monkeypatch.setattr(rule_files, "BATCH_ROWS", 7)
        monkeypatch.setattr(covering, "SEARCHED_CELLS", 1)
        monkeypatch.setattr(covering, "LEAST_SEARCHED_RULES", 20)
    stored, lineage = mixed.read("rules").to_pandas(), mixed.read("lineage").to_pandas()
    weights, taken = stored.groupby("rule").weight.first(), set()
    for rule in main_rules(mixed, 1_000):
        assert 1 <= len(rule.conditions) <= 3
        own = set(stored.rule[stored["class"] == rule.label]) - taken
        own = own.intersection(*(meets(stored, condition) for condition in rule.conditions))
        made = lineage[lineage.rule.isin(own)]
        parents = made.drop_duplicates("parent_row")
        assert rule.rule in own
        assert (rule.rules, rule.new_rows, rule.real_rows) == (len(own), len(made), len(parents))
        assert rule.weight == pytest.approx(weights[parents.rule].mean())
        taken |= own
    assert taken == set(stored.rule)


def test_full_rules_hold_for_their_new_rows(mixed):
    data, lineage = mixed.read(), mixed.read("lineage").to_pandas()
    rules = main_rules(mixed, 20, "late", all_columns=True)
    assert [rule.new_rows for rule in rules] == sorted((r.new_rows for r in rules), reverse=True)
    assert len(rules) == 20
    for rule in rules:
        rows = data.take(np.flatnonzero(lineage.rule == rule.rule))
        assert len(rule.conditions) == 9
        for condition in rule.conditions:
            cells = rows[condition.column]
            if condition.low is not None:
                assert condition.low <= as_numbers(cells).min()
                assert as_numbers(cells).max() <= condition.high
            else:
                value = None if condition.text == "is empty" else condition.term
                assert set(cells.to_pylist()) == {value}


def test_the_column_that_sets_a_class_apart_comes_first(mixed):
    assert main_rules(mixed, 1, HOSTILE_LABEL)[0].conditions[0].column == HOSTILE_COLUMN
    assert str(main_rules(mixed, 1, "late")[0]).startswith("IF when >= 202")


def test_classes_take_turns_and_the_text_is_one_inert_line(mixed):
    rules = main_rules(mixed, 3)
    assert [rule.label for rule in rules] == ["lonely", "late", HOSTILE_LABEL]
    assert all(str(rule).isprintable() for rule in rules)
    assert str(rules[0]).endswith("458 new rows from 1 real row)")


@pytest.mark.parametrize("all_columns", [False, True])
def test_thin_rules_can_be_withheld(mixed, all_columns):
    assert main_rules(mixed, label="lonely", all_columns=all_columns)
    assert not main_rules(mixed, label="lonely", all_columns=all_columns, least_rows=5)


def test_classes_without_rules(mixed, tmp_path):
    assert main_rules(mixed, label="common") == []
    with pytest.raises(InputError, match=r"no class 'Late'.* late"):
        main_rules(mixed, label="Late")
    assert main_rules(publish(tmp_path, {"id": range(50), "y": [0] * 40 + [1] * 10})) == []


def test_a_damaged_file_gets_a_message(mixed, tmp_path):
    shutil.copytree(str(mixed.folder), tmp_path / "copy")
    (tmp_path / "copy" / "rules.parquet").write_bytes(b"broken")
    with pytest.raises(CheckFailed, match="lvqfro verify"):
        main_rules(Version(mixed.manifest, locate(tmp_path / "copy")))


def test_special_terms_are_spelt_as_they_are_stored():
    assert conditions.EMPTY_TERM == records.EMPTY_TERM
    assert conditions.ZERO_TERM == records.ZERO_TERM
