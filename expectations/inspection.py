"""Reading a run's files back, and finding the rows that break a guarantee.

It trusts the files alone for rules and lineage, and needs no Great Expectations on Dask workers.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from itertools import chain
from typing import Any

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
from lvqfro.records.manifest import ALL_REAL_ROWS
from lvqfro.storage import Location
from lvqfro.synthesis.constraints.kinds import KnownPairs, Relation, Tie
from lvqfro.synthesis.lineage import lineage_weights
from lvqfro.synthesis.parts import Part
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.batches import side_by_side
from lvqfro.table.hashing import hash_rows, rows_among
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import extremes, is_scalar, plain, take, take_rows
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


class Inspection:
    def __init__(self, folder: Location, plan: Plan, all_real_parts: Sequence[Part] = ()) -> None:
        self.all_real_parts = all_real_parts
        self.folder = folder
        self.schema = plan.output_schema
        self.survey = plan.survey
        self.target = plan.survey.target
        self.wanted = np.append(plan.wanted, self.target.unlabelled)
        self.weights = lineage_weights(plan)
        self.relations = plan.all_relations
        self.value = plan.value
        self.axes = {name: column.axis for name, column in plan.drawn.items()}
        self.gaps = plan.gaps
        self.keys = plan.keys
        self.emptied = plan.emptied
        rules = folder / "rules.parquet"
        self.intervals = Intervals.read(rules, list(self.axes), self.target.names)
        crisp = [n for n in self.schema.names if n in self.intervals.columns and n not in self.axes]
        self.categories = Categories(self.survey.sample, self.survey.labels, crisp, rules)
        # By column, the new rows with a category that their class never has. `of_all` counts them.
        self.foreign = Counter[str]()

    def of_all(self, parts: Sequence[Part], mapper: Mapper) -> tuple[int, list[Violation]]:
        """How many rows were read, and the violations in them."""
        counts = np.zeros_like(self.wanted)
        merged = dict[tuple[Check, str], Violation]()
        self.foreign.clear()
        for found, violations, foreign in mapper(self.of_part, parts):
            counts += found
            self.foreign.update(foreign)
            for violation in violations:
                known = merged.get((violation.check, violation.subject), replace(violation, rows=0))
                merged[violation.check, violation.subject] = replace(
                    known, rows=known.rows + violation.rows
                )
        violations = list(merged.values())
        names = [*(f"Class {name!r}" for name in self.target.names), "No known class"]
        for name, found, wanted in zip(names, counts, self.wanted, strict=True):
            if found != wanted:
                violations.append(
                    Violation(Check.COUNTS, f"{name}: {found:,} rows, not {wanted:,}")
                )
        compare = partial(_changes_in_all_real_rows, self.folder, self.schema)
        violations += chain.from_iterable(mapper(compare, self.all_real_parts))
        expected = {part.name for part in parts}
        for file in (self.folder / "data").files():
            if file.path not in expected:
                violations.append(Violation(Check.COUNTS, f"data/{file.path} does not belong"))
        return int(counts.sum()), violations

    def of_part(self, part: Part) -> tuple[Ints, list[Violation], Counter[str]]:
        counts = np.zeros_like(self.wanted)
        violations = []
        foreign = Counter[str]()
        data, lineage = (
            parquet_table([self.folder / kind / part.name]) for kind in ("data", "lineage")
        )
        if not data.schema.equals(self.schema):
            odd = sorted({field.name for field in set(data.schema) ^ set(self.schema)})
            subjects = [f"Column {name!r}" for name in odd] or ["The columns' order"]
            return counts, [Violation(Check.SCHEMA, subject) for subject in subjects], foreign
        if part.real and part.real.rows != data.rows:
            missing = abs(part.real.rows - data.rows)
            return counts, [Violation(Check.REAL_ROWS, part.name, missing)], foreign
        if lineage.rows != data.rows:
            violations.append(Violation(Check.LINEAGE, part.name, abs(lineage.rows - data.rows)))
        origins = [lineage.batches()] if lineage.rows == data.rows else []
        sources = [part.real.batches(self.schema.names)] if part.real and origins else []
        for rows, *beside in side_by_side(data.batches(), *origins, *sources):
            labels = self.target.codes(rows[self.target.column])
            counts += np.bincount(labels, minlength=len(counts))
            codes = {} if part.real else self.categories.of_rows(rows)
            foreign.update(dict(self.categories.foreign(codes, labels)))
            violations += self._violations(rows, labels, codes, *beside) if beside else []
        return counts, violations, foreign

    def _violations(
        self,
        rows: pa.Table,
        labels: Ints,
        codes: dict[str, Ints],
        origin: pa.Table,
        source: pa.Table | None = None,
    ) -> Iterator[Violation]:
        rules = origin["rule"].fill_null(-1).to_numpy()
        if source is None:
            findings = self._of_new_rows(rows, labels, codes, rules, origin)
        else:
            findings = (
                (Check.REAL_ROWS, f"Column {name!r}", differing(rows[name], source[name]))
                for name in self.schema.names
            )
        untrue = origin["synthetic"].to_numpy() != (source is None)
        untrue |= origin["weight"].to_numpy() != self.weights[labels]
        for check, subject, wrong in [(Check.LINEAGE, "The flag or weight", untrue), *findings]:
            if wrong.any():
                rule = int(rules[wrong.argmax()])
                yield Violation(check, subject, int(wrong.sum()), rule if rule >= 0 else None)

    def _of_new_rows(
        self, rows: pa.Table, labels: Ints, codes: dict[str, Ints], rules: Ints, origin: pa.Table
    ) -> Iterator[tuple[Check, str, Flags]]:
        survey = self.survey
        stated = origin["parent_row"].fill_null(-1).to_numpy()
        given = pc.coalesce(origin["donor_row"], origin["parent_row"]).fill_null(-1).to_numpy()
        parents = _find(survey.rows, stated)
        donors = _find(survey.rows, given)
        yield Check.LINEAGE, "The parent", survey.rows[parents] != stated
        classes = pc.index_in(origin["parent_class"], pa.array(self.target.names)).fill_null(-1)
        yield Check.LINEAGE, "The parent's class", classes.to_numpy() != survey.labels[parents]
        strangers = (survey.rows[donors] != given) | (survey.labels[donors] != labels)
        yield Check.IDENTITIES, "The donor", strangers
        if self.intervals.columns:
            yield Check.LINEAGE, "The rule's class", self.intervals.labels_of(rules) != labels
        for name in self.schema.names:
            cells = rows[name]
            subject = f"Column {name!r}"
            if name in self.axes:
                yield Check.INTERVALS, subject, self.intervals.outside(name, cells, rules)
                yield Check.RANGES, subject, out_of_range(cells, *survey.ranges[name])
                yield Check.GRIDS, subject, off_grid(cells, self.axes[name])
                if len(placeholders := self.axes[name].placeholders):
                    old = take(survey.sample[name], parents)
                    misplaced = misplaced_placeholders(cells, old, placeholders)
                    yield Check.PLACEHOLDERS, subject, misplaced
            elif name in self.emptied:
                yield Check.LINEAGE, f"{subject} is not empty", cells.is_valid().to_numpy()
            elif name in codes:
                yield Check.CATEGORIES, subject, codes[name] == UNSEEN
                unlike = self.categories.unlike_rule(name, codes[name], rules)
                yield Check.LINEAGE, f"{subject} is not the rule's", unlike
            elif name != self.target.column:  # what the rules do not speak of is no feature
                yield Check.IDENTITIES, subject, differing(cells, take(survey.sample[name], donors))
        yield from self._of_values(rows, labels)
        yield Check.CATEGORIES, "A pair", self.categories.unseen_pairs(codes, parents)
        yield from self._leading_back(rows, parents, survey.labels[parents] != labels)
        names = list(self.axes)
        for gaps in self.gaps:
            name = names[gaps.place]
            column, known = self.keys[gaps.key]
            keys = codes.get(column, known[parents]) if gaps.key else labels
            yield Check.GAPS, f"Column {name!r}", in_gaps(rows[name], keys, gaps, self.axes[name])
        for relation in self.relations:
            yield Check.RELATIONS, f"'{relation}'", self._broken(relation, rows, parents)

    def _of_values(self, rows: pa.Table, labels: Ints) -> Iterator[tuple[Check, str, Flags]]:
        """A numeric target lies between the real values of the row's stratum, and on their grid."""
        if not self.value:
            return
        cells = rows[self.value.name]
        subject = f"The target {self.value.name!r}"
        outside = ~np.isin(labels, list(self._rare_ranges))
        for label, ends in self._rare_ranges.items():
            outside |= (labels == label) & out_of_range(cells, *ends)
        yield Check.RANGES, subject, outside
        yield Check.GRIDS, subject, off_grid(cells, self.value.axis)

    @cached_property
    def _rare_ranges(self) -> dict[int, tuple[Any, Any]]:
        cells = self.survey.sample[self.target.column]
        labels = self.survey.labels
        rare = (label for label in range(self.target.strata) if label != self.target.largest)
        return {label: ends for label in rare if (ends := extremes(cells.filter(labels == label)))}

    def _leading_back(
        self, rows: pa.Table, parents: Ints, of_other_class: Flags
    ) -> Iterator[tuple[Check, str, Flags]]:
        """Whatever its column's role, a value that one row alone holds says who that row is."""
        for name, (hashes, alone) in self._single_values.items() if of_other_class.any() else ():
            suspects = of_other_class & alone[parents]
            if suspects.any():
                kept = hash_rows(rows, [name]) == hashes[parents]
                yield Check.IDENTITIES, f"Column {name!r} leads back to the parent", suspects & kept

    @cached_property
    def _single_values(self) -> dict[str, tuple[Ints, Flags]]:
        real = self.survey.sample
        found = {}
        for name in (field.name for field in self.schema if is_scalar(field.type)):
            hashes = hash_rows(real, [name])
            filled = np.asarray(plain(real[name]).is_valid())
            found[name] = hashes, filled & ~pd.Series(hashes).duplicated(keep=False).to_numpy()
        return found

    def _broken(self, relation: Relation, rows: pa.Table, parents: Ints) -> Flags:
        if isinstance(relation, KnownPairs):
            return relation.broken(rows) | relation.unseen(rows)
        if not isinstance(relation, Tie):
            return relation.broken(rows)
        old = take_rows(self.survey.sample.select(relation.columns), parents)
        if relation.slopes:
            suspect = relation.strays(rows, old)
        else:
            suspect = hash_rows(rows, relation.columns) != hash_rows(old, relation.columns)
        if suspect.any():  # the columns may also come whole from another real row
            suspect &= ~rows_among(rows, self.survey.sample, relation.columns)
        return np.asarray(suspect)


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
