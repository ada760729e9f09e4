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
    """One way to sort the sampled rows into kinds, each of which may have gaps of its own."""

    column: str
    codes: Ints  # per sampled row


class Room(NamedTuple):
    """For each of some parents, the ticks that its new rows may span in one column."""

    place: int  # among the drawn columns
    lows: Floats
    highs: Floats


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
        """This plan with `rows` of the largest class, and as many new rows as balance them."""
        target = self.survey.target
        kept = target.counts
        kept[target.largest] = min(rows, kept[target.largest])
        return replace(self, kept=kept, missing=raised_to(kept, self.ratio) - kept)

    def as_published(self) -> "Plan":
        """This plan without loose relations and gaps, as the paper's methods fill an interval."""
        exact = [
            relation
            for relation in self.relations
            if not (isinstance(relation, Tie) and relation.looseness)
        ]
        return replace(self, relations=exact, keeps_gaps=False)

    def on(self, survey: Survey, missing: Ints, threads: Mapper) -> "Plan":
        """The same roles and relations, with grids and scales from other rows of the table."""
        names = set(survey.sample.column_names)
        roles = [column for column in self.columns if column.name in names]
        columns = plan_columns(survey, roles, threads)
        usable = [relation for relation in self.all_relations if names.issuperset(relation.columns)]
        relations = on_other_rows(usable, survey.sample)
        target = survey.target.column
        kept_shares = self.kept / self.survey.target.counts
        kept = np.rint(survey.target.counts * kept_shares)
        return replace(
            self,
            survey=survey,
            kept=kept.astype(np.int64),
            missing=missing,
            columns=columns,
            relations=[relation for relation in relations if target not in relation.columns],
            value_relations=exact_relations_of(target, relations),
        )

    def of_rows(self, rows: Ints) -> "Plan":
        """The same grids, relations and gaps, with only these rows of the sample."""
        if len(rows) == len(self.survey.rows):
            return self
        columns = [
            replace(column, ticks=column.ticks[rows]) if isinstance(column, DrawnColumn) else column
            for column in self.columns
        ]
        return replace(self, survey=self.survey.take(rows), columns=columns, part_of=(self, rows))

    @property
    def all_relations(self) -> list[Relation]:
        return [*self.relations, *self.value_relations]

    @cached_property
    def value(self) -> DrawnColumn | None:
        """The target with its grid, if it is numeric."""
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
        donated = self.named(Role.PARENT) if self.has_donors else []
        return plan_repair(self.relations, self.drawn, donated)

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
        """The columns of `rows.crisp`: the categories, and the numbers that have placeholders."""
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

        # Unlabelled rows, and those of a class too small to show where it ends, get the code -1.
        target = self.survey.target
        labels = self.survey.labels
        is_large = target.tally(labels) >= LEAST_CLASS_ROWS
        is_large[target.no_label] = False
        class_codes = np.where(is_large[labels], labels, -1).astype(np.int32)
        keys = [Key(target.column, class_codes)]

        # Crisp codes move up by one, so that a null is a kind too.
        crisp_codes = np.ascontiguousarray(self.rows.crisp.T + 1)
        keys.extend(map(Key, self.crisp_columns, crisp_codes))

        # A column with placeholders is among the crisp ones, and so are its nulls.
        for name, column in self.drawn.items():
            if not len(column.axis.placeholders):
                is_null = np.isnan(column.ticks)
                if is_null.any():
                    keys.append(Key(name, is_null.astype(np.int32)))
        return keys

    @cached_property
    def gaps(self) -> list[Gaps]:
        if self.part_of:
            larger, _ = self.part_of
            return larger.gaps
        if not self.keeps_gaps:
            return []
        columns = [column.ticks for column in self.drawn.values()]
        keys = [key.codes for key in self.keys]
        return find_gaps(columns, keys, self.survey.by_column(thread_map(self.n_jobs)))

    def room(self, label: int, rows: Ints) -> Iterator[Room]:
        """How far the gaps let a class's new rows move from these parents, rows of the sample."""
        columns = list(self.drawn.values())
        for gaps in self.gaps:
            # The first key is the class, which new rows do not take from their parents.
            if gaps.key != 0:
                codes = self.keys[gaps.key].codes[rows]
            elif label in gaps.codes:
                codes = np.full(len(rows), label)
            else:
                continue
            lows, highs = gaps.room(codes, columns[gaps.place].ticks[rows])
            yield Room(gaps.place, lows, highs)

    def groups_and_times(self) -> tuple[Values | None, Values | None]:
        """The sampled rows' groups and times, which folds must respect. The times are numbers."""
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
    """The rows per class, once each has at least `ratio` times those of the largest."""
    # The margin keeps a product such as 0.29 × 100 from being rounded down to 28.
    least = int(ratio * counts.max(initial=0) + 1e-9)
    return np.maximum(counts, least)


def plan_columns(survey: Survey, roles: Sequence[Column], threads: Mapper) -> list[Column]:
    mapper = survey.by_column(threads)
    return list(mapper(partial(plan_column, survey), roles))


def plan_value(survey: Survey) -> DrawnColumn | None:
    """The target with its grid, if new rows get new values in it, and not their donor's class."""
    target = survey.target
    if not isinstance(target, NumericTarget):
        return None
    column = plan_column(survey, Column(target.column, Role.DRAWN, "the target"))
    if not isinstance(column, DrawnColumn):
        raise InputError(f"The target {target.column!r} has {column.reason}. Make them floats.")
    return column


def exact_relations_of(name: str, relations: Sequence[Relation]) -> list[Formula | KnownPairs]:
    return [
        relation
        for relation in relations
        if name in relation.columns and not isinstance(relation, Tie)
    ]


def without_dropped(schema: pa.Schema, columns: Sequence[Column]) -> pa.Schema:
    dropped = {column.name for column in columns if column.role is Role.DROP}
    if not dropped:
        return schema
    # The schema is built anew, because pandas' metadata would name the dropped columns.
    return pa.schema(field for field in schema if field.name not in dropped)


def _encode(sample: pa.Table, columns: list[Column]) -> EncodedRows:
    fuzzy = []
    crisp = []
    for column in columns:
        if column.role is Role.CATEGORY:
            crisp.append(as_codes(sample[column.name])[0])
        elif isinstance(column, DrawnColumn):
            fuzzy.append(column.axis.scale.normalize(column.ticks))
            placeholders = column.axis.placeholders
            if len(placeholders):  # each is a crisp term beside the fuzzy ones
                crisp.append(_placeholder_codes(as_numbers(sample[column.name]), placeholders))

    # The reshaping gives the right number of rows even to a list with no columns.
    by_column = (-1, sample.num_rows)
    return EncodedRows(
        fuzzy=np.array(fuzzy).reshape(by_column).T,
        crisp=np.array(crisp, np.int32).reshape(by_column).T,
    )


def _placeholder_codes(numbers: Floats, placeholders: Floats) -> Ints:
    """Number the placeholders from 1. Any other number gets 0, and a null -1."""
    is_placeholder = np.isin(numbers, placeholders)
    codes = np.where(is_placeholder, np.searchsorted(placeholders, numbers) + 1, 0)
    return np.where(np.isnan(numbers), -1, codes)
