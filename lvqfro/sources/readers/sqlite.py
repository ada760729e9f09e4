"""A SQLite table or query, streamed through ADBC from a file opened read-only."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from lvqfro.errors import import_extra
from lvqfro.sources.address import sqlite_path, without_password
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Holds, Origin, RawBatch
from lvqfro.sources.readers import ReadRequest, database
from lvqfro.sources.readers.database import fetch, identifier


class StorageClass(NamedTuple):
    type: pa.DataType
    example: str  # a value of it, in SQL


# A column that holds several of these is read as the one that is listed last.
STORAGE_CLASSES = {
    "integer": StorageClass(pa.int64(), "0"),
    "real": StorageClass(pa.float64(), "0.5"),
    "text": StorageClass(pa.string(), "''"),
    "blob": StorageClass(pa.binary(), "x'00'"),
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
        table_names = fetch(cursor, _TABLES)[0].to_pylist()
        settings = database.with_only_table(name, request.settings, table_names)
        subquery = database.subquery(settings, identifier)
        stored_names = fetch(cursor, f"SELECT * FROM {subquery} LIMIT 0").column_names
        classes_by_column = _storage_classes(cursor, subquery, stored_names)
        kinds = [classes[-1] if classes else "text" for classes in classes_by_column]
        names = unique_names(stored_names, request.target)
        types = [STORAGE_CLASSES[kind].type for kind in kinds]
        schema = pa.schema(zip(names, types, strict=True))

        # Text among numbers is mostly the '' or 'NA' of an imported CSV file.
        undecided = {}
        for column, kind, classes in zip(names, kinds, classes_by_column, strict=True):
            if kind == "text":
                undecided[column] = Holds.ANYTHING if len(classes) > 1 else Holds.TEXT_OR_DATES
        origin = Origin(name, {"format": "sqlite", **database.query_record(settings)}, undecided)

        batches = _fetch_as(cursor, subquery, stored_names, kinds)
        tables = (pa.table(batch.columns, names).cast(schema) for batch in batches)
        yield from origin.batches(schema, tables)


def _storage_classes(cursor: Any, subquery: str, names: list[str]) -> list[list[str]]:
    """Any column can hold any class, so this asks which ones each does hold, in our order."""
    questions = ", ".join(f"group_concat(DISTINCT typeof({identifier(name)}))" for name in names)
    cursor.execute(f"SELECT {questions} FROM {subquery}")
    classes_by_column = []
    for answer in cursor.fetchone():
        present = (answer or "").split(",")
        classes_by_column.append([kind for kind in STORAGE_CLASSES if kind in present])
    return classes_by_column


def _fetch_as(
    cursor: Any, subquery: str, names: list[str], kinds: list[str]
) -> Iterator[pa.RecordBatch]:
    """The rows, with each column cast to its storage class in `kinds`."""
    # The driver takes the types from the first rows, so it is shown a row of examples first.
    examples = ", ".join(STORAGE_CLASSES[kind].example for kind in kinds)
    columns = ", ".join(map(_selected, names, kinds))
    options = {"adbc.sqlite.query.batch_rows": str(database.FETCHED_ROWS)}
    cursor.adbc_statement.set_options(**options)
    cursor.execute(f"SELECT {examples} UNION ALL SELECT {columns} FROM {subquery}")
    for position, batch in enumerate(cursor.fetch_record_batch()):
        yield batch.slice(1) if position == 0 else batch  # the examples are left out


def _selected(name: str, kind: str) -> str:
    column = identifier(name)
    if kind == "text":  # a cast would round a real number to 15 digits
        return f"CAST(IIF(typeof({column}) = 'real', quote({column}), {column}) AS TEXT)"
    return f"CAST({column} AS {kind})"
