"""Rules counted from a version's files: stored rules in full, and older versions' main ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.outputs.catalog import Version
from lvqfro.outputs.profile import in_rules, read_profile
from lvqfro.outputs.targets import stored_target
from lvqfro.records.profile import ColumnProfile
from lvqfro.records.rules import Condition, ReadableRule
from lvqfro.report.conditions import UncountedRule, count_rules, in_range, is_category, is_null
from lvqfro.report.covering import RuleSearch
from lvqfro.report.units import Units, column_units
from lvqfro.synthesis.rules.records import EMPTY_TERM
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable, narrow
from lvqfro.table.mappers import thread_map
from lvqfro.table.parquet import parquet_table
from lvqfro.table.survey import Ranges, sample_sizes, survey_table
from lvqfro.wording import in_turns

StoredCondition = dict[str, Any]  # a row of rules.parquet


def recount(version: Version, labels: list[str], limit: int, in_full: bool) -> list[ReadableRule]:
    """These classes' main rules or, with `in_full`, the `limit` most used of their stored rules."""
    manifest = version.manifest
    threads = thread_map(-1)
    profiles = read_profile(version.folder, manifest.source.profile)
    columns = list(filter(in_rules, profiles))
    if not columns:
        return []
    names = [column.name for column in columns]
    real, new = _real_and_new_rows(version, [manifest.target, *names])
    target = stored_target(manifest, real, threads)
    sizes = sample_sizes(real, target, np.isin(target.names, labels))
    survey = survey_table(real, target, sizes, seed=0, largest_cell=2**31, mapper=threads)
    units = column_units(real.schema, manifest.source.reading)
    if not in_full:
        search = RuleSearch(survey, columns, units, survey.ranges)
        return search.main_rules(labels, real, new, threads)

    new_rows = _new_rows_per_rule(version)
    stored = _read_rules(version, _most_used(version, new_rows, labels, limit))
    rules = [_as_rule(rows, columns, units, survey.ranges) for rows in stored.values()]
    counted = dict(zip(stored, count_rules(rules, target, real, threads), strict=True))
    completed = []
    for number, rule in counted.items():
        weight = stored[number][0]["weight"]
        details = {"rule": number, "weight": weight, "new_rows": int(new_rows[number])}
        completed.append(rule.model_copy(update=details))
    return completed


def _as_rule(
    rows: list[StoredCondition],
    columns: list[ColumnProfile],
    units: Mapping[str, Units],
    ranges: Ranges,
) -> UncountedRule:
    drawn = {column.name for column in columns if column.role == "drawn"}

    def condition(row: StoredCondition) -> Condition:
        name = row["column"]
        term = row["term"]
        if term == EMPTY_TERM:
            return is_null(name)
        if name not in drawn:
            return is_category(name, term)
        return in_range(name, term, row["low"], row["high"], units[name], ranges[name])

    return UncountedRule(rows[0]["class"], [condition(row) for row in rows])


def _new_rows_per_rule(version: Version) -> Ints:
    rules = sum(count.rules for count in version.manifest.classes)
    new_rows = np.zeros(rules, np.int64)
    for batch in parquet_table(version.files("lineage")).batches(["rule"]):
        new_rows += np.bincount(batch["rule"].drop_null().to_numpy(), minlength=rules)
    return new_rows


def _real_and_new_rows(version: Version, names: list[str]) -> tuple[BlockTable, BlockTable]:
    """The real rows include those set aside."""
    balanced = narrow(parquet_table(version.files("data")), names)
    _, new = balanced.cut(version.manifest.real_rows)
    parts = [narrow(part, names) for part in version.real_rows().values()]
    real = BlockTable(new.schema, [block for part in parts for block in part.blocks])
    return real, new


def _most_used(version: Version, new_rows: Ints, labels: list[str], limit: int) -> list[int]:
    """The numbers of the rules that made the most new rows. The classes take turns."""
    classes = version.manifest.classes
    label_of = np.repeat([count.label for count in classes], [count.rules for count in classes])
    used = np.argsort(-new_rows, kind="stable")[: np.count_nonzero(new_rows)]
    by_class = [used[label_of[used] == label].tolist() for label in labels]
    return in_turns(by_class, limit)


def _read_rules(version: Version, numbers: list[int]) -> dict[int, list[StoredCondition]]:
    """These rules' rows of rules.parquet, in the order asked for."""
    rules: dict[int, list[StoredCondition]] = {number: [] for number in numbers}
    for batch in parquet_table(version.files("rules")).batches():
        wanted = pc.is_in(batch["rule"], pa.array(numbers, pa.int64()))
        for row in batch.filter(wanted).to_pylist():
            rules[row["rule"]].append(row)
    return rules
