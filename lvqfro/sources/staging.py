"""Streams a reader's batches into one typed Parquet file.

The batches are first spooled to disk as they come, while the shapes of their strings are counted.
Types are then decided over all rows, and the spool is converted. Memory holds a batch at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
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


class _Columns:
    """The source's columns: what each pass over its batches learns of them."""

    def __init__(self, target: str, settings: Settings) -> None:
        self.target = target
        self.settings = settings
        self.schemas: dict[str, pa.Schema] = {}  # by the origin's name
        self.strings: dict[str, StringColumn] = {}  # those whose type is to be inferred

    def survey(self, batch: RawBatch) -> RawBatch:
        """Notes the batch's schema, counts the shapes of its strings, and passes it on."""
        origin = batch.origin
        self._note_schema(origin, batch.table.schema)
        for name, holds in origin.undecided.items():
            if name not in self.strings:
                self.strings[name] = StringColumn(name, holds)

        def count_shapes(name: str) -> None:
            self.strings[name].add(as_array(batch.table[name]), origin.name, batch.numbers)

        self._each_column(count_shapes, origin.undecided, len(batch.table))
        return batch

    def keep_as_text(self, name: str) -> None:
        column = self.strings.get(name)
        if column is None:
            return
        if column.holds is Holds.ANYTHING:
            column.holds = Holds.TEXT
        elif column.holds is Holds.TEXT_OR_DATES:
            del self.strings[name]  # it is text already, and its empty cells must not become null

    def choose_parsers(self, spool: Spool) -> str:
        """Decides the type of each column of strings, and returns the table's decimal mark."""
        # Semicolons stand where commas may mark decimals, so there 1.234 can be a thousand.
        expects_point = all(origin.reading.get("separator") != ";" for origin in spool.origins)
        mark = propose_parsers(self.strings.values(), self.settings, expects_point)

        # The spool is read an extra time only if the shapes leave some column in doubt.
        doubtful = {name for name, column in self.strings.items() if column.candidates}
        if doubtful:
            for batch in spool:
                self._try_candidates(batch, doubtful & batch.origin.undecided.keys())
        for column in self.strings.values():
            column.choose(self.settings.date_format)
        return mark

    def typed_schema(self, schema: pa.Schema, unused: set[str]) -> pa.Schema:
        """The schema with the chosen types, and without the unused columns."""
        fields = []
        for field in schema:
            if field.name in unused:
                continue
            if column := self.strings.get(field.name):
                field = field.with_type(column.parser.type)
            fields.append(field)
        return pa.schema(fields, with_true_footer(schema).metadata)

    def convert(self, table: pa.Table, typed: pa.Schema) -> pa.Table:
        def convert_column(name: str) -> pa.Array:
            if name in self.strings:
                return self.strings[name].convert(as_array(table[name]))
            return table[name]

        return pa.table(self._each_column(convert_column, typed.names, len(table)), schema=typed)

    def decisions(self, mark: str) -> dict[str, Any]:
        """How the strings were read, for the manifest."""
        decisions: dict[str, Any] = {}
        if any(column.holds is Holds.ANYTHING for column in self.strings.values()):
            decisions["decimal"] = mark
        notes = {name: _notes(column) for name, column in self.strings.items()}
        decisions["columns"] = {name: notes[name] for name in notes if notes[name]}
        return decisions

    def _note_schema(self, origin: Origin, schema: pa.Schema) -> None:
        # A JSON key, or a fraction in a nested value, may first appear in the last row.
        known = self.schemas.get(origin.name, schema)
        if known != schema:
            known = unify(f"The rows of {origin.name}", [known, schema], "permissive")
        check_width(origin.name, len(known), self.settings)

        # A wrong target is refused before the rest of a large source is read.
        is_first_batch = not self.schemas
        if self.target and is_first_batch and origin.reading["format"] != "jsonl":
            find_column(self.target, schema.names)
        self.schemas[origin.name] = known

    def _try_candidates(self, batch: RawBatch, names: Iterable[str]) -> None:
        def try_column(name: str) -> None:
            cells = as_array(batch.table[name])
            self.strings[name].try_candidates(cells, batch.origin.name, batch.numbers)

        self._each_column(try_column, names, len(batch.table))

    def _each_column(
        self, action: Callable[[str], Any], names: Iterable[str], rows: int
    ) -> list[Any]:
        n_jobs = self.settings.n_jobs if rows >= THREADED_ROWS else 1
        return list(thread_map(n_jobs)(action, names))


def stage(
    batches: Iterable[RawBatch], target: str, settings: Settings, staging: Location
) -> Staged:
    columns = _Columns(target, settings)
    spool = Spool(staging / "spool.arrows", map(columns.survey, batches))
    reading = dict(spool.origins[0].reading)
    promotion = "permissive" if reading["format"] == "jsonl" else "default"
    schema = common_schema(columns.schemas, promotion)

    for name in settings.text_columns:
        columns.keep_as_text(find_column(name, schema.names))
    mark = columns.choose_parsers(spool)

    # Spreadsheets leave columns that have neither a name nor a value.
    renamed = reading.pop("renamed", {})
    unnamed = [new for new, old in renamed.items() if not old]
    unused = {name for name in unnamed if not columns.strings[name].shapes.counts}
    typed = columns.typed_schema(schema, unused)

    is_sheet_or_csv = "header_row" in reading
    infinite: dict[str, Cell] = {}

    def with_types(batch: RawBatch) -> RawBatch:
        batch = batch._replace(table=columns.convert(conform(batch.table, schema), typed))
        for name, cell in infinite_cells(batch).items():
            infinite.setdefault(name, cell)
        return _without_null_rows(batch) if is_sheet_or_csv else batch

    converted: Iterator[RawBatch] = map(with_types, spool)
    if is_sheet_or_csv and not settings.keep_last_rows:
        converted = check_sums(converted, settings)
    staged = staging / "source.parquet"
    _write(staged, typed, converted, source=spool.origins[0].name)
    spool.location.delete()

    reading["renamed"] = {new: old for new, old in renamed.items() if new not in unused}
    reading |= columns.decisions(mark)
    reading = {key: value for key, value in reading.items() if value != {}}
    return Staged(staged, reading, infinite)


def _write(file: Location, schema: pa.Schema, batches: Iterable[RawBatch], source: str) -> None:
    tables = (batch.table for batch in batches)
    try:
        # In batches of one size, the file's bytes do not depend on how the source was cut.
        write_parquet(file, schema, rebatch(tables, batch_rows(len(schema))))
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot store a column of {source}: {error}") from None


def infinite_cells(batch: RawBatch) -> dict[str, Cell]:
    """The first infinite cell of each column that has any."""
    cells = {}
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        if not pa.types.is_floating(column.type):
            continue
        is_infinite = np.isinf(as_numbers(column))
        if is_infinite.any():
            row = int(is_infinite.argmax())
            cells[name] = Cell(batch.origin.name, batch.numbers[row], name, str(column[row]))
    return cells


def _without_null_rows(batch: RawBatch) -> RawBatch:
    """In a sheet, a row of dashes or NA says as little as a blank one."""
    origin, table, numbers = batch
    if not all(column.null_count for column in table.columns):
        return batch
    is_filled = reduce(pc.or_, (column.is_valid() for column in table.columns)).to_numpy()
    return RawBatch(origin, table.filter(is_filled), numbers[is_filled])


def _notes(column: StringColumn) -> Mapping[str, Any]:
    notes: dict[str, Any] = dict(column.parser.notes)
    markers = sorted(marker for marker in column.null_markers if marker)
    if markers:
        notes["missing"] = markers
    return notes
