"""Rules counted from a version's files: stored rules in full, and older versions' main ones."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.outputs.catalog import Version
from lvqfro.outputs.profile import in_rules, read_profile
from lvqfro.outputs.targets import stored_target
from lvqfro.records.rules import Condition, ReadableRule
from lvqfro.report.conditions import UncountedRule, count_rules, in_range, is_category, is_null
from lvqfro.report.covering import RuleSearch
from lvqfro.report.units import column_units
from lvqfro.synthesis.rules.records import EMPTY_TERM
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable, narrow
from lvqfro.table.mappers import thread_map
from lvqfro.table.parquet import parquet_table
from lvqfro.table.survey import sample_sizes, survey_table
from lvqfro.wording import in_turns


def recount(version: Version, labels: list[str], limit: int, in_full: bool) -> list[ReadableRule]:
    manifest = version.manifest
    threads = thread_map(-1)
    columns = list(filter(in_rules, read_profile(version.folder, manifest.source.profile)))
    if not columns:
        return []
    real, new = _real_and_new_rows(version, [manifest.target, *(c.name for c in columns)])
    target = stored_target(manifest, real, threads)
    sizes = sample_sizes(real, target, np.isin(target.names, labels))
    survey = survey_table(real, target, sizes, 0, 2**31, threads)
    units = column_units(real.schema, manifest.source.reading)
    if not in_full:
        search = RuleSearch(survey, columns, units, survey.ranges)
        return search.main_rules(labels, real, new, threads)

    drawn = {column.name for column in columns if column.role == "drawn"}

    def condition(row: dict[str, Any]) -> Condition:
        name = row["column"]
        term = row["term"]
        if term == EMPTY_TERM:
            return is_null(name)
        if name not in drawn:
            return is_category(name, term)
        return in_range(name, term, row["low"], row["high"], units[name], survey.ranges[name])

    made = _new_rows_per_rule(version)
    stored = _read_rules(version, _most_used(version, made, labels, limit))
    rules = [
        UncountedRule(rows[0]["class"], list(map(condition, rows))) for rows in stored.values()
    ]
    counted = count_rules(rules, target, real, threads)
    return [
        rule.model_copy(update={"rule": n, "weight": rows[0]["weight"], "new_rows": int(made[n])})
        for rule, (n, rows) in zip(counted, stored.items(), strict=True)
    ]


def _new_rows_per_rule(version: Version) -> Ints:
    made = np.zeros(sum(count.rules for count in version.manifest.classes), np.int64)
    for batch in parquet_table(version.files("lineage")).batches(["rule"]):
        made += np.bincount(batch["rule"].drop_null().to_numpy(), minlength=len(made))
    return made


def _real_and_new_rows(version: Version, names: list[str]) -> tuple[BlockTable, BlockTable]:
    """The real rows include those set aside."""
    new = narrow(parquet_table(version.files("data")), names).cut(version.manifest.real_rows)[1]
    parts = [narrow(part, names) for part in version.real_rows().values()]
    return BlockTable(new.schema, [block for part in parts for block in part.blocks]), new


def _most_used(version: Version, made: Ints, labels: list[str], limit: int) -> list[int]:
    classes = version.manifest.classes
    label_of = np.repeat([count.label for count in classes], [count.rules for count in classes])
    ranked = np.argsort(-made, kind="stable")[: np.count_nonzero(made)]
    return in_turns([ranked[label_of[ranked] == label].tolist() for label in labels], limit)


def _read_rules(version: Version, numbers: list[int]) -> dict[int, list[dict[str, Any]]]:
    """These rules' rows of rules.parquet, in the order asked for."""
    found: dict[int, list[dict[str, Any]]] = {number: [] for number in numbers}
    for batch in parquet_table(version.files("rules")).batches():
        wanted = pc.is_in(batch["rule"], pa.array(numbers, pa.int64()))
        for row in batch.filter(wanted).to_pylist():
            found[row["rule"]].append(row)
    return found
