"""Streams a reader's batches into one typed Parquet file.

The batches are first spooled to disk as they come, while the shapes of their strings are counted.
Types are then decided over all rows, and the spool is converted. Memory holds a batch at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError, find_column
from lvqfro.settings import Settings
from lvqfro.sources.inference import StringColumn, propose_parsers
from lvqfro.sources.last_rows import check_sums
from lvqfro.sources.raw import Cell, Holds, Origin, RawBatch, check_width, common_schema, unify
from lvqfro.sources.spark import with_true_footer
from lvqfro.storage import Location
from lvqfro.table.batches import rebatch
from lvqfro.table.blocks import batch_rows
from lvqfro.table.mappers import thread_map
from lvqfro.table.parquet import conform, write_parquet
from lvqfro.table.values import as_array, as_numbers

THREADED_ROWS = 1024  # a smaller batch is done before the threads have started


class Spool:
    """Batches on disk, each as an Arrow stream with its row numbers as the last column."""

    def __init__(self, location: Location, batches: Iterable[RawBatch]) -> None:
        self.location = location
        self.origins = list[Origin]()
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with location.create() as file:
            for origin, table, numbers in batches:
                self.origins.append(origin)
                table = table.append_column("", pa.array(numbers))
                with pa.ipc.new_stream(file, table.schema, options=options) as writer:
                    writer.write_table(table)

    def __iter__(self) -> Iterator[RawBatch]:
        with self.location.open() as file:
            for origin in self.origins:
                table = pa.ipc.open_stream(file).read_all()
                last = table.num_columns - 1
                yield RawBatch(origin, table.remove_column(last), table[last].to_numpy())


class Staged(NamedTuple):
    file: Location
    reading: dict[str, Any]  # the decisions made in reading the rows
    infinite: dict[str, Cell]  # by column, its first infinite value


def stage(
    batches: Iterable[RawBatch], target: str, settings: Settings, staging: Location
) -> Staged:
    columns: dict[str, StringColumn] = {}
    schemas: dict[str, pa.Schema] = {}  # by origin

    def each_column(action: Callable[[str], Any], names: Iterable[str], rows: int) -> list[Any]:
        return list(thread_map(settings.n_jobs if rows >= THREADED_ROWS else 1)(action, names))

    def count_shapes(batch: RawBatch, name: str) -> None:
        columns[name].add(as_array(batch.table[name]), batch.origin.name, batch.numbers)

    def try_candidates(batch: RawBatch, name: str) -> None:
        columns[name].try_candidates(as_array(batch.table[name]), batch.origin.name, batch.numbers)

    def convert(table: pa.Table, name: str) -> pa.Array:
        return columns[name].convert(as_array(table[name])) if name in columns else table[name]

    def survey(batch: RawBatch) -> RawBatch:
        origin = batch.origin
        schema = batch.table.schema
        # A JSON key, or a fraction in a nested value, may first appear in the last row.
        if (known := schemas.get(origin.name, schema)) != schema:
            known = unify(f"The rows of {origin.name}", [known, schema], "permissive")
        check_width(origin.name, len(known), settings)
        if target and not schemas and origin.reading["format"] != "jsonl":
            find_column(target, schema.names)  # before the rest of a large source is read
        schemas[origin.name] = known
        columns.update(
            {n: StringColumn(n, h) for n, h in origin.undecided.items() if n not in columns}
        )
        each_column(partial(count_shapes, batch), origin.undecided, len(batch.table))
        return batch

    spool = Spool(staging / "spool.arrows", map(survey, batches))
    reading = dict(spool.origins[0].reading)
    schema = common_schema(schemas, "permissive" if reading["format"] == "jsonl" else "default")
    for name in (find_column(name, schema.names) for name in settings.text_columns):
        if name in columns and columns[name].holds is Holds.ANYTHING:
            columns[name].holds = Holds.TEXT
        elif name in columns and columns[name].holds is Holds.TEXT_OR_DATES:
            del columns[name]

    # Semicolons stand where commas may mark decimals, so there 1.234 can be a thousand.
    expects_point = all(origin.reading.get("separator") != ";" for origin in spool.origins)
    mark = propose_parsers(columns.values(), settings, expects_point)
    doubtful = {name for name, column in columns.items() if column.candidates}
    for batch in spool if doubtful else ():
        present = doubtful & batch.origin.undecided.keys()
        each_column(partial(try_candidates, batch), present, len(batch.table))
    for column in columns.values():
        column.choose(settings.date_format)

    # Spreadsheets leave columns that have neither a name nor a value.
    renamed = reading.pop("renamed", {})
    unused = {name for name, old in renamed.items() if not old and not columns[name].shapes.counts}
    kept = (field for field in schema if field.name not in unused)
    typed = pa.schema(
        (f.with_type(columns[f.name].parser.type) if f.name in columns else f for f in kept),
        with_true_footer(schema).metadata,
    )
    infinite: dict[str, Cell] = {}

    def with_types(batch: RawBatch) -> RawBatch:
        values = each_column(
            partial(convert, conform(batch.table, schema)), typed.names, len(batch.table)
        )
        batch = batch._replace(table=pa.table(values, schema=typed))
        infinite.update(infinite_cells(batch) | infinite)
        return _without_null_rows(batch) if "header_row" in reading else batch

    converted: Iterator[RawBatch] = map(with_types, spool)
    if "header_row" in reading and not settings.keep_last_rows:
        converted = check_sums(converted, settings)
    rows = (batch.table for batch in converted)
    staged = staging / "source.parquet"
    try:
        # In batches of one size, the file's bytes do not depend on how the source was cut.
        write_parquet(staged, typed, rebatch(rows, batch_rows(len(typed))))
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            f"Parquet cannot store a column of {next(iter(schemas))}: {error}"
        ) from None
    spool.location.delete()

    reading["renamed"] = {new: old for new, old in renamed.items() if new not in unused}
    if any(column.holds is Holds.ANYTHING for column in columns.values()):
        reading["decimal"] = mark
    reading["columns"] = {name: notes for name in columns if (notes := _notes(columns[name]))}
    return Staged(staged, {key: value for key, value in reading.items() if value != {}}, infinite)


def infinite_cells(batch: RawBatch) -> dict[str, Cell]:
    """The first of each column that has any."""
    found = {}
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        if (
            pa.types.is_floating(column.type)
            and (is_infinite := np.isinf(as_numbers(column))).any()
        ):
            row = int(is_infinite.argmax())
            found[name] = Cell(batch.origin.name, batch.numbers[row], name, str(column[row]))
    return found


def _without_null_rows(batch: RawBatch) -> RawBatch:
    """In a sheet, a row of dashes or NA says as little as a blank one."""
    origin, table, numbers = batch
    if not all(column.null_count for column in table.columns):
        return batch
    filled = reduce(pc.or_, (column.is_valid() for column in table.columns)).to_numpy()
    return RawBatch(origin, table.filter(filled), numbers[filled])


def _notes(column: StringColumn) -> Mapping[str, Any]:
    markers = sorted(filter(None, column.null_markers))
    return {**column.parser.notes, **({"missing": markers} if markers else {})}
