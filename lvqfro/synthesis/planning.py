"""From a table and the user's settings to the values that the engine takes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError, find_column, quoted
from lvqfro.records.evidence import Split
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Limits, MethodSettings, Settings
from lvqfro.synthesis.constraints.confirming import confirm_relations
from lvqfro.synthesis.constraints.kinds import Formula, KnownPairs, Relation, Tie
from lvqfro.synthesis.constraints.parsing import parse_relation
from lvqfro.synthesis.methods import default_terms
from lvqfro.synthesis.model import Options
from lvqfro.synthesis.plan import Plan, exact_relations_of, plan_columns, plan_value, raised_to
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.classes import no_target
from lvqfro.table.columns.inference import decide_roles
from lvqfro.table.columns.roles import Column, Role, parse_roles
from lvqfro.table.columns.targets import read_target
from lvqfro.table.mappers import Mapper, thread_map
from lvqfro.table.survey import Survey, sample_sizes, survey_table
from lvqfro.table.target import Target
from lvqfro.table.values import as_numbers, is_number, is_scalar

# What majority_share="auto" keeps of the largest class.
MAJORITY_PER_RARE_ROW = 5
LEAST_MAJORITY_ROWS = 20_000
WORTH_THINNING = 0.8  # a class that would keep more than this share stays whole

# Gives the rows per stratum in the output, from the target and the real rows that are kept.
Quotas = Callable[[Target, Ints], Ints]


class Surveyed(NamedTuple):
    survey: Survey
    roles: list[Column]
    wanted: Ints  # rows per stratum in the output


def count_target(
    table: BlockTable,
    column: str,
    settings: Settings,
    mapper: Mapper,
    previous: Manifest | None = None,
    expect_classes: bool = False,
) -> Target:
    """Read the target, and count the rows of its strata. An empty `column` means no target.

    If the `previous` version has the same target column, its kind of target stays.
    """
    if not table.rows:
        raise InputError("The table has no rows.")
    if not column:
        return no_target(table)
    earlier = None
    earlier_share = 0.0
    limit_has_changed = False
    if previous and previous.target == column:
        earlier = previous.rare
        expect_classes = not previous.rare
        limit_has_changed = previous.settings.get("max_classes") != settings.max_classes
        counts = [count.before for count in previous.classes]
        earlier_share = 1 - max(counts) / sum(counts)
    return read_target(
        table,
        column,
        settings.rare,
        settings.max_classes,
        mapper,
        earlier=earlier,
        earlier_share=earlier_share,
        may_be_classes=limit_has_changed,
        expect_classes=expect_classes,
    )


def survey_source(
    table: BlockTable,
    target: Target,
    settings: Settings,
    mapper: Mapper,
    quotas: Quotas | None = None,
) -> Surveyed:
    """Bound the output's size, sample the rows, and decide the roles."""
    kept = kept_counts(target, settings)
    wanted = quotas(target, kept) if quotas else wanted_counts(target, settings)
    _refuse_huge_output(target, wanted, settings)
    raised = wanted > target.counts
    survey, roles = take_survey(table, target, raised, settings, mapper)
    return Surveyed(survey, roles, wanted)


def take_survey(
    table: BlockTable, target: Target, raised: Flags, settings: Settings, mapper: Mapper
) -> tuple[Survey, list[Column]]:
    """The one pass that samples a table, and each column's role by that sample."""
    chosen = parse_roles(settings.roles, table.schema, target.column)
    sizes = sample_sizes(table, target, raised)
    survey = survey_table(table, target, sizes, settings.seed, settings.max_cell_bytes, mapper)

    # A column with one of these uses is no feature, unless the user has given it a role.
    uses = {
        "group": settings.group_column,
        "time": settings.time_column,
        "weight": settings.weight_column,
        "ID": settings.id_column,
    }
    for use, given_name in uses.items():
        if not given_name:
            continue
        name = find_column(given_name, table.schema.names)
        if name == target.column:
            raise InputError(f"{name!r} is the target, so it cannot be the {use} column.")
        if name and all(name != column.name for column in chosen):
            chosen.append(Column(name, Role.PARENT, f"the {use} column"))
    roles = decide_roles(survey, chosen, _terms(settings), thread_map(settings.n_jobs))
    return survey, roles


def normalize_columns(survey: Survey, roles: list[Column], settings: Settings) -> list[Column]:
    """The columns, with a grid and a min-max scale for each that is drawn."""
    return plan_columns(survey, roles, thread_map(settings.n_jobs))


def make_plan(
    table: BlockTable,
    survey: Survey,
    columns: list[Column],
    split: Split,
    settings: Settings,
    mapper: Mapper,
    wanted: Ints | None = None,
) -> Plan:
    """Confirm the relations on every row, and count the rows to add. `columns` are normalized."""
    if wanted is None:
        wanted = wanted_counts(survey.target, settings)
    relations, value_relations = _relations(table, survey, columns, settings, mapper)
    kept = kept_counts(survey.target, settings)
    is_thinned = any(kept < survey.target.counts)
    return Plan(
        survey,
        table_counts=survey.target.counts,
        kept=kept,
        missing=wanted - kept,
        columns=columns,
        relations=relations,
        group=split.group_column,
        time=split.time_column,
        weight=_weight_column(table, survey, settings, mapper),
        value_relations=value_relations,
        n_jobs=settings.n_jobs,
        date_format=settings.date_format,
        ratio=settings.ratio,
        stores_all_rows=settings.majority_share == "auto" and is_thinned,
    )


def _relations(
    table: BlockTable, survey: Survey, columns: list[Column], settings: Settings, mapper: Mapper
) -> tuple[list[Relation], list[Formula | KnownPairs]]:
    """The relations among the columns, and the exact ones that a numeric target takes part in."""

    def confirm(columns: list[Column], declared: list[str]) -> list[Relation]:
        ignored = settings.ignore_relations
        return confirm_relations(table, survey.sample, columns, declared, ignored, mapper)

    value = plan_value(survey)
    if not value:
        return confirm(columns, settings.relations), []

    parsed = {text: parse_relation(text, table.schema.names) for text in settings.relations}
    of_target = [text for text, relation in parsed.items() if value.name in relation.columns]
    loose = [text for text in of_target if isinstance(parsed[text], Tie)]
    if loose:
        raise InputError(f"A relation of the target must be exact, unlike {quoted(loose)}.")
    with_target = confirm([*columns, value], of_target)
    among_columns = confirm(columns, [text for text in parsed if text not in of_target])
    return among_columns, exact_relations_of(value.name, with_target)


def kept_counts(target: Target, settings: MethodSettings) -> Ints:
    """The real rows per class that the output keeps."""
    counts = target.counts
    if len(counts) < 2:
        return counts
    others = np.delete(counts, target.largest)
    if settings.majority_share == "auto":
        # A low ratio must leave room for synthetic rows.
        per_rare_row = max(MAJORITY_PER_RARE_ROW, 2 / settings.ratio)
        rows = max(per_rare_row * others.mean(), LEAST_MAJORITY_ROWS)
        if rows >= WORTH_THINNING * counts.max():
            rows = counts.max()
    else:
        rows = counts.max() * settings.majority_share
    # Below the next class it would be raised again, with new rows in place of real ones.
    counts[target.largest] = max(round(rows), others.max())
    return counts


def wanted_counts(target: Target, settings: MethodSettings) -> Ints:
    """The rows per class in the output."""
    return raised_to(kept_counts(target, settings), settings.ratio)


def _weight_column(
    table: BlockTable, survey: Survey, settings: Settings, mapper: Mapper
) -> str | None:
    if not settings.weight_column:
        return None
    name = find_column(settings.weight_column, table.schema.names)
    kind = table.schema.field(name).type
    if not is_number(kind):
        raise InputError(f"The weight column {name!r} holds {kind}. Name a column of numbers.")

    bad = sum(mapper(partial(_count_bad_weights, name), table.blocks))
    if bad:
        raise InputError(
            f"The weight column {name!r} is null, negative or infinite in {bad:,} of the rows. "
            "Give every row a weight of 0 or more."
        )

    totals = np.bincount(survey.labels, as_numbers(survey.sample[name]))
    per_class = zip(survey.target.names, totals, strict=False)
    weightless = [label for label, total in per_class if not total]
    if weightless:
        raise InputError(f"The weights in {name!r} are all 0 for the class {quoted(weightless)}.")
    return name


def _count_bad_weights(name: str, block: Block) -> int:
    bad = 0
    for batch in block.batches([name]):
        weights = as_numbers(batch[name])
        is_valid = np.isfinite(weights) & (weights >= 0)
        bad += int(np.count_nonzero(~is_valid))
    return bad


def method_options(settings: Settings) -> Options:
    return Options(
        settings.seed,
        _terms(settings),
        settings.spread,
        settings.redraw,
        settings.n_jobs,
        teacher=settings.own_teacher(),
        teacher_rows=settings.teacher_rows,
    )


def _terms(settings: Settings) -> int:
    return settings.granularity or default_terms(settings.method)


def refuse_odd_columns(schema: pa.Schema, limits: Limits) -> None:
    """Check a table in memory. A source's reader checks the same before it reads the rows."""
    if len(schema) > limits.max_columns:
        raise InputError(
            f"The table has {len(schema):,} columns, and the limit is {limits.max_columns:,}. "
            "Remove some, or raise max_columns."
        )
    if len(set(schema.names)) < len(schema):
        repeated = {name for name in schema.names if len(schema.get_all_field_indices(name)) > 1}
        raise InputError(f"Several columns have the name {quoted(sorted(repeated))}. Rename them.")


def _refuse_huge_output(target: Target, wanted: Ints, limits: Limits) -> None:
    rows = int(target.per_block.sum())
    total = int(wanted.sum()) + target.unlabelled
    if total > limits.max_growth * rows:
        raise InputError(
            f"The output would have {total:,} rows, {total / rows:,.0f} times the source, and the "
            f"limit is {limits.max_growth:g} times. Lower the ratio, or raise max_growth."
        )


def key_column(wanted: str, use: str, schema: pa.Schema) -> str | None:
    name = find_column(wanted, schema.names) if wanted else None
    if name:
        kind = schema.field(name).type
        if not holds_keys(kind):
            raise InputError(f"The {use} column {name!r} holds {kind}. Name a column of IDs.")
    return name


def holds_keys(kind: pa.DataType) -> bool:
    binary = kind in (pa.binary(), pa.large_binary(), pa.uuid())
    return is_scalar(kind) or binary or bool(pa.types.is_fixed_size_binary(kind))
