"""Setting real rows aside: which earlier splits count, and the record."""

from typing import Any, NamedTuple

import numpy as np

from lvqfro.errors import InputError, quoted
from lvqfro.monitoring.splits.deciding import Decision, SourceSplitter
from lvqfro.monitoring.splits.earlier import (
    carry_on,
    columns_still_serve,
    draw_of,
    fresh_draw,
    merge_ledgers,
    rebuild_ledger,
    still_holds,
)
from lvqfro.monitoring.splits.identity import MOST_COLUMNS, rank_columns, remembered_columns
from lvqfro.monitoring.splits.ledger import Doubt, Draw, Ledger
from lvqfro.monitoring.splits.notes import (
    ANEW,
    describe_distrusted_id,
    describe_found_id,
    describe_taken_for_new,
)
from lvqfro.monitoring.splits.recognition import is_lasting_id
from lvqfro.monitoring.splits.row_keys import KeyReader
from lvqfro.monitoring.splits.sides import Side
from lvqfro.outputs.catalog import Version
from lvqfro.records.evidence import SetAside, Split
from lvqfro.settings import Settings
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.clocks import Clock
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.target import Target
from lvqfro.wording import counted


class Assignment(NamedTuple):
    sides: Ints  # of each row of the source
    split: Split
    ledger: Ledger
    notes: list[str]


def assign_sides(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    split: Split,
    settings: Settings,
    previous: Version | None,
    ledgers: list[Ledger],
    mapper: Mapper,
) -> Assignment:
    """Decide each row's side. `ledgers` and `previous` tell which sides rows had before."""
    if settings.cutoff and settings.holdout:
        raise InputError("holdout and cutoff both say which rows to test on. Set only one.")

    # Rows keep their sides only from the earlier draws that still hold.
    draw = fresh_draw(survey, roles, split, settings)
    previous_draw = draw_of(previous) if previous else None
    draws: list[Draw | None] = [ledger.draw for ledger in ledgers]
    if previous:
        draws.append(previous_draw)
    holding = [old for old in draws if old and still_holds(old, draw, table.schema.names)]
    if holding and not columns_still_serve(holding[0].by, survey.sample, settings):
        holding = []
    notes: list[str] = []
    if holding:
        draw, notes = carry_on(holding[0], draw, survey, roles, settings)
    if len(holding) < len(draws):
        notes.append(ANEW.format("they were split in another way, or not at all"))
    by = draw.by
    ledgers = [ledger for ledger in ledgers if ledger.draw in holding]

    id_lasts = is_lasting_id(by.id_column, survey.sample, settings)
    reader = _key_reader(table, survey, roles, by, settings, ledgers)
    keys = reader.read(table, mapper)

    # Without its ledger, the latest version's own files show which rows it has seen.
    left_out: list[str] = []
    if previous and previous_draw and previous_draw in holding:
        manifest = previous.manifest
        wrote_ledger = bool(manifest.split and manifest.split.has_ledger)
        if not (ledgers and wrote_ledger):
            previous_draw = previous_draw.model_copy(update={"by": by})
            rebuilt = rebuild_ledger(previous, previous_draw, reader, mapper)
            if rebuilt:
                ledgers.insert(0, rebuilt)
            if rebuilt and not manifest.stores_all_rows:
                left_out = [count.label for count in manifest.classes if count.kept]
            if wrote_ledger or not rebuilt:
                notes.append(ANEW.format("the record of their sides is incomplete or damaged"))

    last_version = previous.number if previous else 0
    earlier = merge_ledgers(ledgers, by.id_column, last_version) if ledgers else None
    splitter = SourceSplitter(keys, survey, draw, settings, reader.clock, id_lasts)
    decision = splitter.decide(earlier, left_out, last_version)
    counts = splitter.count(decision.sides)
    notes += decision.notes
    notes += _check(counts, decision.waiting, survey.target, by, settings)

    split = _record(split, splitter, decision, counts)
    unused_rows = split.gap_rows - counts[:, decision.waiting].sum()
    if by.time_column and by.group_column and splitter.is_strict and unused_rows:
        notes.append(
            f"{unused_rows:,} rows are in no part, so that the rows set aside are both "
            f"later and of other {by.group_column!r} than the training rows. To use them, name "
            "only one of the two columns."
        )
    return Assignment(decision.sides, split, decision.ledger, notes)


def _key_reader(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    by: SetAside,
    settings: Settings,
    ledgers: list[Ledger],
) -> KeyReader:
    """It recognizes rows by the ledgers' columns, and then by those that best tell rows apart."""
    columns = []
    for ledger in ledgers:
        columns += [name for name in ledger.identities.cells if name in table.schema.names]
    bits = rank_columns(survey, roles, by.id_column)
    # An ID that we found may turn out to be a hash or a row number, so it saves no columns.
    columns += remembered_columns(bits, table.rows, has_id=bool(settings.id_column))
    distinct = list(dict.fromkeys(columns))

    clock = Clock()
    if by.time_column:
        clock = Clock.of(survey.sample[by.time_column], settings.date_format)
    return KeyReader(by, distinct[:MOST_COLUMNS], survey.target, clock)


def _record(split: Split, splitter: SourceSplitter, decision: Decision, counts: Ints) -> Split:
    """The split with the size of each part, and with its period if it goes by time."""
    by = splitter.draw.by
    rows = counts.sum(axis=1).tolist()
    without_id = decision.set_aside_with(Doubt.NO_ID)
    in_doubt = without_id + decision.set_aside_with(Doubt.FOUND_ID)
    update: dict[str, Any] = {
        "holdout_rows": rows[Side.HOLDOUT],
        "validation_rows": rows[Side.VALIDATION],
        "gap_rows": rows[Side.UNUSED],
        "taken_for_new": in_doubt,
        "set_aside": by,
        "has_ledger": True,
    }
    sentences = [split.description]
    if by.time_column:
        periods = splitter.periods(decision.sides)
        update |= {"is_later": splitter.is_strict, "periods": periods}
        sentences.append(_describe_periods(periods, splitter.is_strict))
    # The count stands once: beside the found ID, if naming that would clear all of it.
    if by.id_column and not splitter.settings.id_column:
        if decision.trusts_id:
            sentences.append(describe_found_id(by.id_column, 0 if without_id else in_doubt))
        elif not splitter.id_lasts:
            sentences.append(describe_distrusted_id(by.id_column))
    if without_id:
        sentences.append(describe_taken_for_new(in_doubt, splitter.settings))
    update["description"] = " ".join(sentences).strip()
    return split.model_copy(update=update)


def _describe_periods(periods: dict[str, tuple[str, str]], is_strict: bool) -> str:
    spans = "; ".join(f"{part}, {first} to {last}" for part, (first, last) in periods.items())
    by_groups = "The rows set aside are the groups that began last, so they are not all later. "
    caveat = "" if is_strict else by_groups
    return f"{caveat}The parts: {spans}."


def _check(
    counts: Ints, waiting: Ints, target: Target, by: SetAside, settings: Settings
) -> list[str]:
    """Refuse a useless split, and give notes on a weak one.

    `counts` has the rows per side and class, and last those with no label. The `waiting` classes
    were left out on purpose.
    """
    columns = [name for name in (by.group_column, by.time_column) if name]
    how = f" by {quoted(columns)}" if columns else ""
    otherwise = ", or split by another column." if columns else "."

    # For each part that the user asked for: the setting's name and its value.
    sides = {"cutoff": Side.HOLDOUT, "holdout": Side.HOLDOUT, "validation_share": Side.VALIDATION}
    asked = {}
    for name, side in sides.items():
        if value := getattr(settings, name):
            asked[side] = (name, value)

    def missing_classes(side: Side) -> list[str]:
        missing = np.setdiff1d(np.flatnonzero(counts[side, :-1] == 0), waiting)
        return [target.names[label] for label in missing]

    notes = []
    if len(waiting):
        rows = counted(int(counts[:, waiting].sum()), "row")
        names = quoted(target.names[label] for label in waiting)
        # No seed moves a row in time.
        way_out = "" if by.time_column else " To start the splits over now, change seed."
        notes.append(
            f"This version leaves out the {rows} labelled {names}, as none fell among the training "
            f"rows. A class comes in once it has a row there.{way_out}"
        )
    for side, (name, value) in asked.items():
        labelled = counts[side, :-1].sum()
        unlabelled = counts[side, -1]
        if not labelled:
            change = "Choose an earlier" if name == "cutoff" else "Raise"
            raise InputError(
                f"A {name} of {value}{how} would hold no labelled rows. {change} {name}{otherwise}"
            )
        part = "holdout" if side is Side.HOLDOUT else "validation part"
        if unlabelled:
            notes.append(
                f"The {part} has {labelled:,} labelled rows, and {unlabelled:,} "
                "with no label yet. Leave those out when you score."
            )
        if untested := missing_classes(side):
            notes.append(f"The {part} has no rows of {quoted(untested)}, so it cannot test them.")
    if lost := missing_classes(Side.TRAINING):
        what = " and ".join(f"{name} of {value}" for name, value in asked.values())
        raise InputError(
            f"A {what}{how} would leave no training rows of {quoted(lost)}. "
            f"Set fewer rows aside{otherwise}"
        )
    return notes
