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
    path = Path(address).expanduser().absolute()
    if not path.is_file():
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
    # A final semicolon cannot stand in a subquery, so it goes, with any comments after it.
    query = re.sub(r";[;\s]*(--[^\n']*\s*)*$", "", settings.query)
    return f"(\n{query}\n)"  # on lines of its own, in case it ends in a comment


def query_record(settings: ReadSettings) -> dict[str, str]:
    """The table or query that was read, for the manifest."""
    return {"table": settings.table} if settings.table else {"query": settings.query}


def fetch(cursor: Any, query: str) -> pa.Table:
    cursor.execute(query)
    return cursor.fetch_arrow_table()


def select_list(columns: Sequence[Selected]) -> str:
    """The columns as c0, c1, ..., and last the position of a row's first unreadable value."""
    values = ""
    tests = ""
    for position, column in enumerate(columns):
        value = column.sql
        if column.unreadable:
            value = f"CASE WHEN {column.unreadable} THEN NULL ELSE {column.sql} END"
            tests += f" WHEN {column.unreadable} THEN {position}"
        values += f"{value} AS c{position}, "
    # The first WHEN keeps the CASE valid when no column has a test.
    return f"{values}CASE WHEN false THEN 0{tests} END AS unreadable"


def result_schema(names: Sequence[str], columns: Sequence[Selected], given: pa.Schema) -> pa.Schema:
    """The table's schema. `given` is the driver's for `select_list(columns)`."""
    driver_types = given.types[:-1]  # without the column `unreadable`
    kinds = (column.type or kind for column, kind in zip(columns, driver_types, strict=True))
    return pa.schema(zip(names, kinds, strict=True))


def checked_batches(
    origin: Origin,
    schema: pa.Schema,
    columns: Sequence[Selected],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[RawBatch]:
    """The rows that a query for `select_list(columns)` gave. Refuses an unreadable value."""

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
        cause = _cause(error)
        sql_state = getattr(error, "sqlstate", "")
        if transient.search(f"{cause} SQLSTATE: {sql_state}"):
            raise TransientError(f"Reading {name} failed, perhaps briefly: {cause}.") from None
        raise InputError(f"Cannot read {name}: {cause}. Check {suspects}.") from None


def _cause(error: Exception) -> str:
    """The driver's message on one line, without its prefixes."""
    # The driver repeats the query, which we have wrapped.
    message = re.split(r"\n\s*(?:LINE \d|Query was|query:)", str(error))[0]
    message = re.sub(r"^[A-Z_]+: |\[(libpq|SQLite)\] ", "", message)
    return " ".join(message.split()).rstrip(".")
