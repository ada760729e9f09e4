"""What PostgreSQL and SQLite sources share: the user's query, and the driver's errors."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lvqfro.errors import InputError, LvqfroError, TransientError
from lvqfro.settings import ReadSettings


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


def stream(cursor: Any, query: str) -> Iterator[pa.Table]:
    cursor.execute(query)
    for batch in cursor.fetch_record_batch():
        yield pa.Table.from_batches([batch])


@contextmanager
def driver_errors(name: str, driver: Any, transient: re.Pattern[str]) -> Iterator[None]:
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
        raise InputError(
            f"Cannot read {name}: {cause}. Check the address, the login, and the table or query."
        ) from None
