"""What the database readers share: the user's query, its columns, and the driver's errors."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from lvqfro.errors import InputError, LvqfroError, TransientError, quoted
from lvqfro.settings import ReadSettings
from lvqfro.sources.raw import Origin, RawBatch

FETCHED_ROWS = 2048  # few, as their strings may be long
INFINITE = "infinity, which is no date or duration"
END_OF_DAY = "24:00, which is no time of day"


class Selected(NamedTuple):
    """How to select a column, in a type that both the driver and Parquet have."""

    sql: str
    type: pa.DataType | None = None  # to cast to, if not the driver's
    unreadable: str = ""  # true in SQL for the values that the driver would change
    reason: str = ""  # what such a value is, for the message


def local_file(name: str, address: str) -> Path:
    if not (path := Path(address).expanduser().absolute()).is_file():
        raise InputError(
            f"There is no database file at {name}. Give its local path; in a URL, an absolute "
            "path follows four slashes: sqlite:////data/shop.db."
        )
    return path


def with_only_table(name: str, settings: ReadSettings, tables: Sequence[str]) -> ReadSettings:
    """A file with one table needs neither table nor query."""
    if settings.table or settings.query:
        return settings
    if len(tables) != 1:
        raise InputError(
            f"Set table or query. The tables of {name} are: {quoted(tables) or 'none'}."
        )
    return settings.model_copy(update={"table": tables[0]})


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def qualified_name(table: str) -> str:
    """The first dot ends the schema's name."""
    return ".".join(map(identifier, table.split(".", 1)))


def subquery(settings: ReadSettings, quote_table: Callable[[str], str]) -> str:
    """The table or query to read, as it can stand after FROM."""
    if bool(settings.table) == bool(settings.query.strip()):
        raise InputError("For a database, set either table or query.")
    if settings.table:
        return f"(SELECT * FROM {quote_table(settings.table)})"
    query = re.sub(r";[;\s]*(--[^\n']*\s*)*$", "", settings.query)
    return f"(\n{query}\n)"  # on lines of its own, in case it ends in a comment


def query_record(settings: ReadSettings) -> dict[str, str]:
    """For the manifest."""
    return {"table": settings.table} if settings.table else {"query": settings.query}


def fetch(cursor: Any, query: str) -> pa.Table:
    cursor.execute(query)
    return cursor.fetch_arrow_table()


def select_list(columns: Sequence[Selected]) -> str:
    """The columns as c0, c1, ..., and last the position of a row's first unreadable value."""
    values = (
        f"CASE WHEN {c.unreadable} THEN NULL ELSE {c.sql} END" if c.unreadable else c.sql
        for c in columns
    )
    tests = "".join(f" WHEN {c.unreadable} THEN {n}" for n, c in enumerate(columns) if c.unreadable)
    named = "".join(f"{value} AS c{position}, " for position, value in enumerate(values))
    return f"{named}CASE WHEN false THEN 0{tests} END AS unreadable"


def result_schema(names: Sequence[str], columns: Sequence[Selected], given: pa.Schema) -> pa.Schema:
    kinds = (column.type or kind for column, kind in zip(columns, given.types[:-1], strict=True))
    return pa.schema(zip(names, kinds, strict=True))


def checked_batches(
    origin: Origin,
    schema: pa.Schema,
    columns: Sequence[Selected],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[RawBatch]:
    """The result of a query for `select_list(columns)`."""

    def checked(batch: pa.RecordBatch) -> pa.Table:
        *values, unreadable = batch.columns
        if unreadable.null_count < len(unreadable):
            position = unreadable.drop_null()[0].as_py()
            raise InputError(
                f"{origin.name}, column {schema.names[position]!r} holds "
                f"{columns[position].reason}. Use a query that leaves the column out, casts it to "
                "text, or makes such values NULL."
            )
        return pa.table(values, schema.names).cast(schema)

    return origin.batches(schema, map(checked, batches))


@contextmanager
def driver_errors(
    name: str, driver: Any, transient: re.Pattern[str], suspects: str = "the table or query"
) -> Iterator[None]:
    """Reports the driver's errors: as transient if their text matches `transient`."""
    try:
        yield
    except LvqfroError:
        raise
    except (driver.Error, pa.ArrowException, OSError) as error:
        # The driver repeats the query, which we have wrapped.
        cause = re.split(r"\n\s*(?:LINE \d|Query was|query:)", str(error))[0]
        cause = " ".join(re.sub(r"^[A-Z_]+: |\[(libpq|SQLite)\] ", "", cause).split()).rstrip(".")
        if transient.search(f"{cause} SQLSTATE: {getattr(error, 'sqlstate', '')}"):
            raise TransientError(f"Reading {name} failed, perhaps briefly: {cause}.") from None
        raise InputError(f"Cannot read {name}: {cause}. Check {suspects}.") from None
