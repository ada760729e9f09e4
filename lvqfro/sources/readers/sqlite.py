"""A SQLite table or query, streamed through ADBC from a file opened read-only."""

import re
from collections.abc import Iterator

import pyarrow as pa

from lvqfro.errors import import_extra
from lvqfro.sources.address import sqlite_path, without_password
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Holds, Origin, RawBatch
from lvqfro.sources.readers import ReadRequest, database
from lvqfro.sources.readers.database import fetch, identifier

# By SQLite's storage class: the Arrow type, and a value of it.
TYPES = {
    "integer": (pa.int64(), "0"),
    "real": (pa.float64(), "0.5"),
    "text": (pa.string(), "''"),
    "blob": (pa.binary(), "x'00'"),
}

_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_TRANSIENT = re.compile("database is locked|disk I/O error")


def read_sqlite(request: ReadRequest) -> Iterator[RawBatch]:
    driver = import_extra("adbc_driver_sqlite.dbapi", "sqlite")
    name = without_password(request.address)
    path = database.local_file(name, sqlite_path(request.address))
    with (
        database.driver_errors(name, driver, _TRANSIENT),
        driver.connect(f"{path.as_uri()}?mode=ro") as connection,
        connection.cursor() as cursor,
    ):
        settings = database.with_only_table(
            name, request.settings, fetch(cursor, _TABLES)[0].to_pylist()
        )
        rows = database.subquery(settings, identifier)
        stored = fetch(cursor, f"SELECT * FROM {rows} LIMIT 0").column_names
        # Any column can hold any type, so ask what each one does hold.
        asked = ", ".join(f"group_concat(DISTINCT typeof({identifier(n)}))" for n in stored)
        cursor.execute(f"SELECT {asked} FROM {rows}")
        found = [set((held or "").split(",")) & TYPES.keys() for held in cursor.fetchone()]
        kinds = [max(held or {"text"}, key=list(TYPES).index) for held in found]
        names = unique_names(stored, request.target)
        schema = pa.schema(zip(names, (TYPES[kind][0] for kind in kinds), strict=True))
        # Text among numbers is mostly the '' or 'NA' of an imported CSV file.
        undecided = {
            column: Holds.ANYTHING if len(held) > 1 else Holds.TEXT_OR_DATES
            for column, kind, held in zip(names, kinds, found, strict=True)
            if kind == "text"
        }
        # The driver takes the types from the first rows, so it is shown a row of examples first.
        examples = ", ".join(TYPES[kind][1] for kind in kinds)
        query = f"SELECT {examples} UNION ALL SELECT {', '.join(map(_selected, stored, kinds))}"
        cursor.adbc_statement.set_options(
            **{"adbc.sqlite.query.batch_rows": str(database.FETCHED_ROWS)}
        )
        cursor.execute(f"{query} FROM {rows}")
        tables = (
            pa.table(batch.slice(0 if position else 1).columns, names).cast(schema)
            for position, batch in enumerate(cursor.fetch_record_batch())
        )
        origin = Origin(name, {"format": "sqlite", **database.query_record(settings)}, undecided)
        yield from origin.batches(schema, tables)


def _selected(name: str, kind: str) -> str:
    column = identifier(name)
    if kind == "text":  # a cast would round a real number to 15 digits
        return f"CAST(IIF(typeof({column}) = 'real', quote({column}), {column}) AS TEXT)"
    return f"CAST({column} AS {kind})"
