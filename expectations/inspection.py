"""Reading a run's files back, and finding the rows that break a guarantee.

It trusts the files alone for rules and lineage, and needs no Great Expectations on Dask workers.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.expectations.categories import UNSEEN, Categories
from lvqfro.expectations.cells import (
    differing,
    in_gaps,
    misplaced_placeholders,
    off_grid,
    out_of_range,
)
from lvqfro.expectations.intervals import Intervals
from lvqfro.records.manifest import ALL_REAL_ROWS, FAVOURS_FILE
from lvqfro.storage import Location
from lvqfro.synthesis.constraints.kinds import KnownPairs, Relation, Tie
from lvqfro.synthesis.lineage import lineage_weights
from lvqfro.synthesis.parts import Part
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.batches import side_by_side
from lvqfro.table.blocks import BlockTable
from lvqfro.table.hashing import hash_rows, rows_among
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import Values, extremes, is_scalar, plain, take, take_rows
from lvqfro.wording import counted


class Check(StrEnum):
    SCHEMA = "the schema is the source's"
    REAL_ROWS = "real rows are unchanged"
    COUNTS = "class counts are as asked"
    INTERVALS = "new values are inside their rule's safety interval"
    RANGES = "new values are inside their column's range"
    GRIDS = "new values are on their column's grid"
    CATEGORIES = "categories, and their pairs, are seen ones"
    PLACEHOLDERS = "placeholders are exactly where the parent has them"
    GAPS = "no class or category gets values that it clearly never has"
    RELATIONS = "relations hold"
    LINEAGE = "lineage is true"
    SET_ASIDE = "rows set aside are the source's, and in no other part"
    IDENTITIES = "no new row has the identity of another class's row"


@dataclass(frozen=True)
class Violation:
    check: Check
    subject: str
    rows: int = 0
    rule: int | None = None  # of the first such row

    def __str__(self) -> str:
        rows = f": {counted(self.rows, 'row')}" if self.rows else ""
        rule = "" if self.rule is None else f", first in rule {self.rule}"
        return f"{self.subject}{rows}{rule}."


class Inspected(NamedTuple):
    rows: int  # how many were read
    violations: list[Violation]


class _InspectedPart(NamedTuple):
    counts: Ints  # of rows, by class
    violations: list[Violation]
    foreign: Counter[str]  # as in `Inspection`
    largest_weight: float = 0  # the sum of the lineage's weights in the largest class


class _Finding(NamedTuple):
    """The outcome of one test on one batch of rows."""

    check: Check
    subject: str
    is_wrong: Flags


class Inspection:
    """`parents` and `donors` here are places in `survey.sample`, one for each new row."""

    def __init__(self, folder: Location, plan: Plan, all_real_parts: Sequence[Part] = ()) -> None:
        self.all_real_parts = all_real_parts
        self.folder = folder
        self.schema = plan.output_schema
        self.survey = plan.survey
        self.target = plan.survey.target
        self.wanted = np.append(plan.wanted, self.target.unlabelled)
        self.weights = lineage_weights(plan)
        self.is_favoured = (folder / FAVOURS_FILE).is_file()
        self.relations = plan.all_relations
        self.value = plan.value
        self.axes = {name: column.axis for name, column in plan.drawn.items()}
        self.gaps = plan.gaps
        self.keys = plan.keys
        self.emptied = plan.emptied
        rules = folder / "rules.parquet"
        self.intervals = Intervals.read(rules, list(self.axes), self.target.names)
        in_rules = [name for name in self.schema.names if name in self.intervals.columns]
        categorical = [name for name in in_rules if name not in self.axes]
        self.categories = Categories(self.survey.sample, self.survey.labels, categorical, rules)
        # By column, the new rows with a category that their class never has. `of_all` counts them.
        self.foreign = Counter[str]()

    def of_all(self, parts: Sequence[Part], mapper: Mapper) -> Inspected:
        counts = np.zeros_like(self.wanted)
        violations = []
        largest_weight = 0.0
        self.foreign.clear()
        for inspected in mapper(self.of_part, parts):
            counts += inspected.counts
            violations += inspected.violations
            largest_weight += inspected.largest_weight
            self.foreign.update(inspected.foreign)
        violations = _merged(violations)
        violations += self._wrong_counts(counts)
        source_rows = self.target.counts[self.target.largest]
        if self.is_favoured and not np.isclose(largest_weight, source_rows):
            violations.append(Violation(Check.LINEAGE, "The sum of the kept rows' weights"))

        compare = partial(_changes_in_all_real_rows, self.folder, self.schema)
        violations += chain.from_iterable(mapper(compare, self.all_real_parts))

        expected = {part.name for part in parts}
        for file in (self.folder / "data").files():
            if file.path not in expected:
                violations.append(Violation(Check.COUNTS, f"data/{file.path} does not belong"))
        return Inspected(int(counts.sum()), violations)

    def _wrong_counts(self, counts: Ints) -> Iterator[Violation]:
        subjects = [f"Class {name!r}" for name in self.target.names] + ["No known class"]
        for subject, count, wanted in zip(subjects, counts, self.wanted, strict=True):
            if count != wanted:
                yield Violation(Check.COUNTS, f"{subject}: {count:,} rows, not {wanted:,}")

    def of_part(self, part: Part) -> _InspectedPart:
        counts = np.zeros_like(self.wanted)
        foreign = Counter[str]()
        data = parquet_table([self.folder / "data" / part.name])
        lineage = parquet_table([self.folder / "lineage" / part.name])
        violations = self._wrong_shape(part, data)
        if violations:
            return _InspectedPart(counts, violations, foreign)

        # Rows are read beside their lineage, and real ones beside the source too. If the lineage
        # has another length, they cannot be matched, and are only counted.
        streams = [data.batches()]
        if lineage.rows == data.rows:
            streams.append(lineage.batches())
            if part.real:
                streams.append(part.real.batches(self.schema.names))
        else:
            violations.append(Violation(Check.LINEAGE, part.name, abs(lineage.rows - data.rows)))

        largest_weight = 0.0
        for rows, *beside in side_by_side(*streams):
            labels = self.target.codes(rows[self.target.column])
            counts += np.bincount(labels, minlength=len(counts))
            codes = {} if part.real else self.categories.of_rows(rows)
            foreign.update(self.categories.foreign(codes, labels))
            if beside:
                violations += self._violations(rows, labels, codes, *beside)
                weights = beside[0]["weight"].to_numpy()
                largest_weight += weights[labels == self.target.largest].sum()
        return _InspectedPart(counts, violations, foreign, largest_weight)

    def _wrong_shape(self, part: Part, data: BlockTable) -> list[Violation]:
        """Other columns than expected, or another number of real rows."""
        if not data.schema.equals(self.schema):
            odd_names = sorted({field.name for field in set(data.schema) ^ set(self.schema)})
            if not odd_names:
                return [Violation(Check.SCHEMA, "The columns' order")]
            return [Violation(Check.SCHEMA, f"Column {name!r}") for name in odd_names]
        if part.real and part.real.rows != data.rows:
            return [Violation(Check.REAL_ROWS, part.name, abs(part.real.rows - data.rows))]
        return []

    def _violations(
        self,
        rows: pa.Table,
        labels: Ints,
        codes: dict[str, Ints],
        lineage: pa.Table,
        source: pa.Table | None = None,
    ) -> Iterator[Violation]:
        """Of one batch. Real rows come with the `source` rows that they must equal."""
        rules = lineage["rule"].fill_null(-1).to_numpy()
        is_untrue = lineage["synthetic"].to_numpy() != (source is None)
        weights = lineage["weight"].to_numpy()
        varies = self.is_favoured & (labels == self.target.largest)  # their sum is checked instead
        is_untrue |= np.where(varies, ~(weights > 0), weights != self.weights[labels])
        findings = [_Finding(Check.LINEAGE, "The flag or weight", is_untrue)]
        if source is None:
            findings += self._of_new_rows(rows, labels, codes, rules, lineage)
        else:
            for name in self.schema.names:
                is_changed = differing(rows[name], source[name])
                findings.append(_Finding(Check.REAL_ROWS, f"Column {name!r}", is_changed))

        for check, subject, is_wrong in findings:
            if is_wrong.any():
                rule = int(rules[is_wrong.argmax()])
                yield Violation(check, subject, int(is_wrong.sum()), rule if rule >= 0 else None)

    def _of_new_rows(
        self, rows: pa.Table, labels: Ints, codes: dict[str, Ints], rules: Ints, lineage: pa.Table
    ) -> Iterator[_Finding]:
        survey = self.survey
        # If the lineage states no donor, the parent is the donor.
        stated_parents = lineage["parent_row"].fill_null(-1).to_numpy()
        donor_or_parent = pc.coalesce(lineage["donor_row"], lineage["parent_row"])
        stated_donors = donor_or_parent.fill_null(-1).to_numpy()
        parents = _find(survey.rows, stated_parents)
        donors = _find(survey.rows, stated_donors)
        parent_labels = survey.labels[parents]

        yield _Finding(Check.LINEAGE, "The parent", survey.rows[parents] != stated_parents)
        stated_labels = pc.index_in(lineage["parent_class"], pa.array(self.target.names))
        is_other_class = stated_labels.fill_null(-1).to_numpy() != parent_labels
        yield _Finding(Check.LINEAGE, "The parent's class", is_other_class)
        is_stranger = (survey.rows[donors] != stated_donors) | (survey.labels[donors] != labels)
        yield _Finding(Check.IDENTITIES, "The donor", is_stranger)
        if self.intervals.columns:
            rule_labels = self.intervals.labels_of(rules)
            yield _Finding(Check.LINEAGE, "The rule's class", rule_labels != labels)

        for name in self.schema.names:
            if name in self.axes:
                yield from self._of_drawn_column(name, rows[name], rules, parents)
            else:
                yield from self._of_other_column(name, rows[name], codes, rules, donors)
        yield from self._of_numeric_target(rows, labels)
        yield _Finding(Check.CATEGORIES, "A pair", self.categories.unseen_pairs(codes, parents))
        yield from self._leading_back(rows, parents, parent_labels != labels)
        yield from self._of_gaps(rows, labels, codes, parents)
        for relation in self.relations:
            yield _Finding(Check.RELATIONS, f"'{relation}'", self._broken(relation, rows, parents))

    def _of_drawn_column(
        self, name: str, cells: Values, rules: Ints, parents: Ints
    ) -> Iterator[_Finding]:
        subject = f"Column {name!r}"
        axis = self.axes[name]
        low, high = self.survey.ranges[name]
        yield _Finding(Check.INTERVALS, subject, self.intervals.outside(name, cells, rules))
        yield _Finding(Check.RANGES, subject, out_of_range(cells, low, high))
        yield _Finding(Check.GRIDS, subject, off_grid(cells, axis))
        if len(axis.placeholders):
            parent_cells = take(self.survey.sample[name], parents)
            is_misplaced = misplaced_placeholders(cells, parent_cells, axis.placeholders)
            yield _Finding(Check.PLACEHOLDERS, subject, is_misplaced)

    def _of_other_column(
        self, name: str, cells: Values, codes: dict[str, Ints], rules: Ints, donors: Ints
    ) -> Iterator[_Finding]:
        subject = f"Column {name!r}"
        if name in self.emptied:
            yield _Finding(Check.LINEAGE, f"{subject} is not empty", cells.is_valid().to_numpy())
        elif name in codes:
            yield _Finding(Check.CATEGORIES, subject, codes[name] == UNSEEN)
            is_unlike = self.categories.unlike_rule(name, codes[name], rules)
            yield _Finding(Check.LINEAGE, f"{subject} is not the rule's", is_unlike)
        elif name != self.target.column:
            # A column that the rules do not speak of is no feature, so it comes from the donor.
            donor_cells = take(self.survey.sample[name], donors)
            yield _Finding(Check.IDENTITIES, subject, differing(cells, donor_cells))

    def _of_gaps(
        self, rows: pa.Table, labels: Ints, codes: dict[str, Ints], parents: Ints
    ) -> Iterator[_Finding]:
        drawn_names = list(self.axes)
        for gaps in self.gaps:
            if gaps.key == 0:  # the first key is the class
                key_codes = labels
            else:
                key = self.keys[gaps.key]
                key_codes = codes.get(key.column, key.codes[parents])
            name = drawn_names[gaps.place]
            is_in_gap = in_gaps(rows[name], key_codes, gaps, self.axes[name])
            yield _Finding(Check.GAPS, f"Column {name!r}", is_in_gap)

    def _of_numeric_target(self, rows: pa.Table, labels: Ints) -> Iterator[_Finding]:
        """A numeric target lies between the real values of the row's stratum, and on their grid."""
        if not self.value:
            return
        cells = rows[self.value.name]
        subject = f"The target {self.value.name!r}"
        is_outside = ~np.isin(labels, list(self._rare_ranges))
        for label, (low, high) in self._rare_ranges.items():
            is_outside |= (labels == label) & out_of_range(cells, low, high)
        yield _Finding(Check.RANGES, subject, is_outside)
        yield _Finding(Check.GRIDS, subject, off_grid(cells, self.value.axis))

    @cached_property
    def _rare_ranges(self) -> dict[int, tuple[Any, Any]]:
        """By rare stratum, the least and the greatest target among its sampled rows."""
        cells = self.survey.sample[self.target.column]
        ranges = {}
        for label in range(self.target.strata):
            if label == self.target.largest:
                continue
            if ends := extremes(cells.filter(self.survey.labels == label)):
                ranges[label] = ends
        return ranges

    def _leading_back(
        self, rows: pa.Table, parents: Ints, of_other_class: Flags
    ) -> Iterator[_Finding]:
        """Whatever its column's role, a value that one row alone holds says who that row is."""
        if not of_other_class.any():
            return
        for name, (hashes, is_unique) in self._unique_values.items():
            is_suspect = of_other_class & is_unique[parents]
            if is_suspect.any():
                is_kept = hash_rows(rows, [name]) == hashes[parents]
                subject = f"Column {name!r} leads back to the parent"
                yield _Finding(Check.IDENTITIES, subject, is_suspect & is_kept)

    @cached_property
    def _unique_values(self) -> dict[str, tuple[Ints, Flags]]:
        """By column: the hash of each sampled row's value, and whether no other row has it."""
        sample = self.survey.sample
        by_column = {}
        for field in self.schema:
            if is_scalar(field.type):
                hashes = hash_rows(sample, [field.name])
                is_filled = np.asarray(plain(sample[field.name]).is_valid())
                is_repeated = pd.Series(hashes).duplicated(keep=False).to_numpy()
                by_column[field.name] = hashes, is_filled & ~is_repeated
        return by_column

    def _broken(self, relation: Relation, rows: pa.Table, parents: Ints) -> Flags:
        if isinstance(relation, KnownPairs):
            return relation.broken(rows) | relation.unseen(rows)
        if not isinstance(relation, Tie):
            return relation.broken(rows)
        names = relation.columns
        parent_rows = take_rows(self.survey.sample.select(names), parents)
        if relation.slopes:
            is_suspect = relation.strays(rows, parent_rows)
        else:
            is_suspect = hash_rows(rows, names) != hash_rows(parent_rows, names)
        if is_suspect.any():  # the columns may also come whole from another real row
            is_suspect &= ~rows_among(rows, self.survey.sample, names)
        return np.asarray(is_suspect)


def _merged(violations: list[Violation]) -> list[Violation]:
    """One violation per check and subject, with the rows of all and the rule of the first."""
    merged: dict[tuple[Check, str], Violation] = {}
    for violation in violations:
        key = violation.check, violation.subject
        if key in merged:
            merged[key] = replace(merged[key], rows=merged[key].rows + violation.rows)
        else:
            merged[key] = violation
    return list(merged.values())


def _changes_in_all_real_rows(folder: Location, schema: pa.Schema, part: Part) -> list[Violation]:
    assert part.real
    path = f"{ALL_REAL_ROWS}/{part.name}"
    written = parquet_table([folder / path])
    if not written.schema.equals(schema) or written.rows != part.real.rows:
        return [Violation(Check.REAL_ROWS, f"{path} has other columns or rows than the source")]
    changed = Counter[str]()
    for rows, source in side_by_side(written.batches(), part.real.batches(schema.names)):
        for name in schema.names:
            changed[name] += int(differing(rows[name], source[name]).sum())
    return [
        Violation(Check.REAL_ROWS, f"Column {name!r} of {path}", rows)
        for name, rows in changed.items()
        if rows
    ]


def _find(rows: Ints, stated: Ints) -> Ints:
    """The places of stated row numbers among the sampled ones, or else the nearest."""
    return np.minimum(np.searchsorted(rows, stated), len(rows) - 1)
