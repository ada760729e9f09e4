"""The plan: all that is decided about a table before a method sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.synthesis.constraints.confirming import on_other_rows
from lvqfro.synthesis.constraints.gaps import LEAST_CLASS_ROWS, Gaps, find_gaps
from lvqfro.synthesis.constraints.kinds import Formula, KnownPairs, Relation, Tie
from lvqfro.synthesis.constraints.repair import Repair, plan_repair
from lvqfro.synthesis.rules.weights import EncodedRows
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.clocks import as_times
from lvqfro.table.columns.axes import DrawnColumn, plan_column
from lvqfro.table.columns.roles import Column, Role, feature_columns
from lvqfro.table.mappers import Mapper, thread_map
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.survey import Survey
from lvqfro.table.values import Values, as_codes, as_numbers


class Key(NamedTuple):
    column: str
    codes: Ints  # per sampled row


@dataclass(frozen=True, repr=False)
class Plan:
    survey: Survey
    table_counts: Ints  # rows per class in the whole table, even where the survey is of a fold
    kept: Ints  # real rows per class in the output
    missing: Ints  # new rows per class
    columns: list[Column]  # all but the target
    relations: list[Relation]
    group: str | None = None  # the columns that every split of the rows must respect
    time: str | None = None
    weight: str | None = None  # the column of sample weights
    # The relations that a numeric target takes part in. Its value is chosen last, to fit them.
    value_relations: list[Formula | KnownPairs] = field(default_factory=list)
    keeps_gaps: bool = True
    has_donors: bool = False  # whether what is no feature may come from another row than the parent
    n_jobs: int = 1  # for what is worked out on first use
    part_of: "tuple[Plan, Ints] | None" = None  # a plan with a larger sample, and which of its rows
    date_format: str = ""  # the user's, for a time column of text
    ratio: float = 1.0  # of each class to the largest, in the output
    # Whether we thinned a large table unasked, so that its version stores all real rows as well.
    stores_all_rows: bool = False

    def keeping(self, rows: int) -> "Plan":
        """With so many rows of the largest class, and as many new rows as balance them."""
        target = self.survey.target
        kept = target.counts
        kept[target.largest] = min(rows, kept[target.largest])
        return replace(self, kept=kept, missing=raised_to(kept, self.ratio) - kept)

    def as_published(self) -> "Plan":
        """With only the exact relations: the paper's methods fill their intervals as they are."""
        exact = (r for r in self.relations if not isinstance(r, Tie) or not r.looseness)
        return replace(self, relations=list(exact), keeps_gaps=False)

    def on(self, survey: Survey, missing: Ints, threads: Mapper) -> "Plan":
        """The same roles and relations, with grids and scales from other rows of the table."""
        names = set(survey.sample.column_names)
        columns = plan_columns(survey, [c for c in self.columns if c.name in names], threads)
        relations = on_other_rows(
            [r for r in self.all_relations if names.issuperset(r.columns)], survey.sample
        )
        target = survey.target.column
        kept = np.rint(survey.target.counts * (self.kept / self.survey.target.counts))
        return replace(
            self,
            survey=survey,
            kept=kept.astype(np.int64),
            missing=missing,
            columns=columns,
            relations=[r for r in relations if target not in r.columns],
            value_relations=exact_relations_of(target, relations),
        )

    def of_rows(self, rows: Ints) -> "Plan":
        """The same grids, relations and gaps, with only these rows of the sample."""
        if len(rows) == len(self.survey.rows):
            return self
        columns = [
            replace(c, ticks=c.ticks[rows]) if isinstance(c, DrawnColumn) else c
            for c in self.columns
        ]
        return replace(self, survey=self.survey.take(rows), columns=columns, part_of=(self, rows))

    @property
    def all_relations(self) -> list[Relation]:
        return [*self.relations, *self.value_relations]

    @cached_property
    def value(self) -> DrawnColumn | None:
        return plan_value(self.survey)

    @property
    def wanted(self) -> Ints:
        """Rows per class in the output."""
        return self.kept + self.missing

    @property
    def held(self) -> Ints:
        """The real rows per class that a version holds, in the output or beside it."""
        return self.survey.target.counts if self.stores_all_rows else self.kept

    @property
    def raised(self) -> list[int]:
        """The classes that get new rows."""
        return [label for label, rows in enumerate(self.missing) if rows]

    @cached_property
    def drawn(self) -> dict[str, DrawnColumn]:
        return {column.name: column for column in self.columns if isinstance(column, DrawnColumn)}

    @cached_property
    def repair(self) -> Repair:
        return plan_repair(
            self.relations, self.drawn, self.named(Role.PARENT) if self.has_donors else []
        )

    @cached_property
    def rows(self) -> EncodedRows:
        """The sample, min-max normalized."""
        return _encode(self.survey.sample, self.columns)

    @cached_property
    def features(self) -> list[Column]:
        """The columns that a model may learn from."""
        return feature_columns(self.columns)

    @property
    def crisp_columns(self) -> list[str]:
        """Those of `rows.crisp`: the categories, and the numbers that have placeholders."""
        return [
            column.name
            for column in self.features
            if not isinstance(column, DrawnColumn) or len(column.axis.placeholders)
        ]

    @cached_property
    def keys(self) -> list[Key]:
        """What sorts the sampled rows into kinds: the class, each crisp term, and each null."""
        if self.part_of:
            larger, rows = self.part_of
            return [Key(column, codes[rows]) for column, codes in larger.keys]
        labels = self.survey.labels
        clear = self.survey.target.tally(labels) >= LEAST_CLASS_ROWS
        clear[self.survey.target.no_label] = False
        crisp = np.ascontiguousarray(self.rows.crisp.T + 1)
        return [
            Key(self.survey.target.column, np.where(clear[labels], labels, -1).astype(np.int32)),
            *map(Key, self.crisp_columns, crisp),
            *(
                Key(name, np.isnan(column.ticks).astype(np.int32))
                for name, column in self.drawn.items()
                if not len(column.axis.placeholders) and np.isnan(column.ticks).any()
            ),
        ]

    @cached_property
    def gaps(self) -> list[Gaps]:
        if self.part_of:
            return self.part_of[0].gaps
        if not self.keeps_gaps:
            return []
        columns = [column.ticks for column in self.drawn.values()]
        keys = [key.codes for key in self.keys]
        return find_gaps(columns, keys, self.survey.by_column(thread_map(self.n_jobs)))

    def room(self, label: int, rows: Ints) -> Iterator[tuple[int, Floats, Floats]]:
        """For new rows of a class from these parents: a drawn column, and the ticks it may span."""
        columns = list(self.drawn.values())
        for gaps in self.gaps:
            if gaps.key or label in gaps.codes:
                codes = self.keys[gaps.key].codes[rows] if gaps.key else np.full(len(rows), label)
                yield gaps.place, *gaps.room(codes, columns[gaps.place].ticks[rows])

    def groups_and_times(self) -> tuple[Values | None, Values | None]:
        """Of the sampled rows, for folds. The times are numbers."""
        sample = self.survey.sample
        groups = sample[self.group] if self.group else None
        times = pa.array(as_times(sample[self.time], self.date_format)) if self.time else None
        return groups, times

    def row_weights(self, rows: pa.Table) -> Floats:
        return as_numbers(rows[self.weight]) if self.weight else np.ones(len(rows))

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role is role]

    @property
    def emptied(self) -> list[str]:
        return self.named(Role.EMPTY)

    @property
    def output_schema(self) -> pa.Schema:
        return without_dropped(self.survey.sample.schema, self.columns)


def raised_to(counts: Ints, ratio: float) -> Ints:
    return np.maximum(counts, int(ratio * counts.max(initial=0) + 1e-9))


def plan_columns(survey: Survey, roles: Sequence[Column], threads: Mapper) -> list[Column]:
    return list(survey.by_column(threads)(partial(plan_column, survey), roles))


def plan_value(survey: Survey) -> DrawnColumn | None:
    """The target with its grid, if new rows get new values in it, and not their donor's class."""
    if not isinstance(target := survey.target, NumericTarget):
        return None
    column = plan_column(survey, Column(target.column, Role.DRAWN, "the target"))
    if not isinstance(column, DrawnColumn):
        raise InputError(f"The target {target.column!r} has {column.reason}. Make them floats.")
    return column


def exact_relations_of(name: str, relations: Sequence[Relation]) -> list[Formula | KnownPairs]:
    return [r for r in relations if name in r.columns and not isinstance(r, Tie)]


def without_dropped(schema: pa.Schema, columns: Sequence[Column]) -> pa.Schema:
    dropped = {column.name for column in columns if column.role is Role.DROP}
    # A new schema, because pandas' metadata would name the dropped columns.
    return pa.schema(field for field in schema if field.name not in dropped) if dropped else schema


def _encode(sample: pa.Table, columns: list[Column]) -> EncodedRows:
    fuzzy = []
    crisp = []
    for column in columns:
        if column.role is Role.CATEGORY:
            crisp.append(as_codes(sample[column.name])[0])
        elif isinstance(column, DrawnColumn):
            fuzzy.append(column.axis.scale.normalize(column.ticks))
            states = column.axis.placeholders
            if len(states):  # each is a crisp term beside the fuzzy ones
                numbers = as_numbers(sample[column.name])
                codes = np.isin(numbers, states) * (np.searchsorted(states, numbers) + 1)
                crisp.append(np.where(np.isnan(numbers), -1, codes))
    shape = (-1, sample.num_rows)
    return EncodedRows(np.array(fuzzy).reshape(shape).T, np.array(crisp, np.int32).reshape(shape).T)
