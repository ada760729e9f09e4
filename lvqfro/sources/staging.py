"""Streams raw tables into one typed Parquet file.

The rows are first spooled as they come, while each column of text is surveyed. Types are then
decided over all rows, and the spool is converted. Memory holds a batch at a time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError, find_column
from lvqfro.settings import Settings
from lvqfro.sources.inference import Column, propose
from lvqfro.sources.raw import Holds, RawTable, Rows, check_width
from lvqfro.sources.schemas import common_schema
from lvqfro.sources.spelling import Spelling, emptied
from lvqfro.sources.survey import Survey
from lvqfro.storage import Location
from lvqfro.table.blocks import Mapper, batch_rows, thread_map
from lvqfro.table.parquet import conform, write_parquet

MOST_BATCH_BYTES = 1 << 27  # for tables of long texts


@dataclass(frozen=True)
class Spool:
    """A raw table's rows on disk, with their row numbers as the last column."""

    raw: RawTable
    location: Location

    def batches(self) -> Iterator[Rows]:
        with self.location.open() as file:
            for batch in pa.ipc.open_stream(file):
                table = pa.table(batch.columns[:-1], schema=self.raw.schema)
                yield Rows(table, batch.columns[-1].to_numpy())


def stage(
    raws: Iterable[RawTable], target: str, settings: Settings, staging: Location
) -> tuple[Location, dict[str, Any]]:
    """The Parquet file of the tables' rows, and the decisions made in reading them."""
    each = thread_map(settings.n_jobs)
    surveys: dict[str, Survey] = {}
    holds: dict[str, Holds] = {}
    spools: list[Spool] = []
    for raw in raws:
        check_width(raw.name, len(raw.schema), settings)
        if target:
            find_column(target, raw.schema.names)
        holds |= raw.undecided
        surveys |= {name: Survey(name) for name in raw.undecided if name not in surveys}
        spools.append(_spool(raw, staging / f"spool-{len(spools)}.arrows", surveys, each))
    first = spools[0].raw
    # JSON has one kind of number, so a file's whole numbers may meet another's fractions.
    schemas = {spool.raw.name: spool.raw.schema for spool in spools}
    schema = common_schema(schemas, widen=first.reading["format"] == "jsonl")
    for name in settings.text_columns:
        if holds.get(name := find_column(name, schema.names)) is Holds.ANYTHING:
            holds[name] = Holds.TEXT
        elif holds.get(name) is Holds.TEXT_OR_DATES:
            del surveys[name]

    columns, mark = propose(surveys, holds, settings, all(s.raw.expects_point for s in spools))
    _run_trials(spools, [column for column in columns.values() if column.needs_trial], each)
    spellings = {name: column.spelling(settings) for name, column in columns.items()}
    typed = pa.schema(
        (f.with_type(spellings[f.name].type) if f.name in spellings else f for f in schema),
        schema.metadata,
    )
    # Spreadsheets leave columns that have neither a name nor a value.
    renamed = first.reading.get("renamed", {})
    unused = {name for name, old in renamed.items() if not old and not surveys[name].counts}
    typed = pa.schema((field for field in typed if field.name not in unused), typed.metadata)

    def convert(table: pa.Table, name: str) -> pa.Array:
        if name not in spellings:
            return table[name]
        spelling = spellings[name]
        return spelling.parse(emptied(_cells(table, name), columns[name].missing(spelling)))

    tables = (conform(rows.table, schema) for spool in spools for rows in spool.batches())
    converted = (
        pa.table(list(each(partial(convert, table), typed.names)), schema=typed) for table in tables
    )
    if "header_row" in first.reading:
        converted = (_without_empty_rows(table) for table in converted)
    staged = staging / "source.parquet"
    try:
        write_parquet(staged, typed, _evenly(converted, batch_rows(len(typed))))
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot store a column of {first.name}: {error}") from None
    for spool in spools:
        spool.location.delete()
    reading = first.reading | {"renamed": {n: o for n, o in renamed.items() if n not in unused}}
    if Holds.ANYTHING in holds.values():
        reading["decimal"] = mark
    reading["columns"] = {
        name: notes for name in columns if (notes := _notes(columns[name], spellings[name]))
    }
    return staged, {key: value for key, value in reading.items() if value != {}}


def _cells(table: pa.Table, name: str) -> pa.Array:
    column = table[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _spool(raw: RawTable, location: Location, surveys: dict[str, Survey], each: Mapper) -> Spool:
    def survey(rows: Rows, name: str) -> None:
        surveys[name].add(_cells(rows.table, name), raw.name, rows.numbers)

    schema = raw.schema.append(pa.field("", pa.int64()))
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with location.create() as file, pa.ipc.new_stream(file, schema, options=options) as writer:
        for rows in raw.batches:
            list(each(partial(survey, rows), raw.undecided))
            writer.write_table(pa.table([*rows.table.columns, rows.numbers], schema=schema))
    return Spool(replace(raw, batches=()), location)


def _run_trials(spools: list[Spool], columns: list[Column], each: Mapper) -> None:
    def try_on(raw: RawTable, rows: Rows, column: Column) -> None:
        if column.survey.column in raw.undecided:
            column.try_on(_cells(rows.table, column.survey.column), raw.name, rows.numbers)

    for spool in spools if columns else []:
        for rows in spool.batches():
            list(each(partial(try_on, spool.raw, rows), columns))


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """In a sheet, a row of dashes or NA says as little as a blank one."""
    if not all(column.null_count for column in table.columns):
        return table
    return table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))


def _evenly(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Batches of one size, so that the file's bytes do not depend on how the source was cut."""
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= size or sum(part.nbytes for part in held) > MOST_BATCH_BYTES:
            rest = pa.concat_tables(held)
            while len(rest) >= size or rest.nbytes > MOST_BATCH_BYTES:
                yield rest.slice(0, size).combine_chunks()
                rest = rest.slice(size) if len(rest) > size else rest.schema.empty_table()
            held = [rest] if len(rest) else []
    if sum(map(len, held)):
        yield pa.concat_tables(held).combine_chunks()


def _notes(column: Column, spelling: Spelling) -> dict[str, Any]:
    missing = sorted(filter(None, column.missing(spelling)))
    return {**spelling.notes, **({"missing": missing} if missing else {})}
