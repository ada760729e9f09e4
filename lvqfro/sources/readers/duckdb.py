"""A DuckDB table or query, streamed from a file opened read-only or from a relation."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from lvqfro.errors import InputError, import_extra
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Origin, RawBatch
from lvqfro.sources.readers import ReadRequest, database
from lvqfro.sources.readers.database import END_OF_DAY, INFINITE, Selected

# The query reads this file alone: no other files, no network, and no downloaded extensions.
CONFIG = {"enable_external_access": False, "autoinstall_known_extensions": False}

_READ_AS_IT_IS = re.compile(
    r"boolean|u?(tiny|small|big)int|u?integer|float|double|decimal|varchar|blob|list|array|struct|map"
)
_TABLES = "SELECT table_schema || '.' || table_name FROM information_schema.tables"
_TRANSIENT = re.compile("Could not set lock")


def read_duckdb(request: ReadRequest) -> Iterator[RawBatch]:
    driver = import_extra("duckdb", "duckdb")
    name = request.address
    path = database.local_file(name, name)
    config: dict[str, Any] = dict(CONFIG)
    if request.settings.query:
        # With several threads, a join or a grouping gives its rows in another order each time.
        config["threads"] = 1
    with (
        database.driver_errors(name, driver, _TRANSIENT),
        _connect(driver, str(path), config) as connection,
    ):
        listed = connection.execute(_TABLES).fetchall()
        tables = [table.removeprefix("main.") for (table,) in listed]
        settings = database.with_only_table(name, request.settings, tables)
        subquery = database.subquery(settings, database.qualified_name)
        origin = Origin(name, {"format": "duckdb", **database.query_record(settings)})
        yield from _batches(connection.sql(f"SELECT * FROM {subquery}"), origin, request.target)


def read_relation(relation: Any, name: str) -> Iterator[RawBatch]:
    with database.driver_errors(name, import_extra("duckdb", "duckdb"), _TRANSIENT):
        yield from _batches(relation, Origin(name, {"format": "duckdb"}), "")


def _connect(driver: Any, path: str, config: dict[str, Any]) -> Any:
    try:
        return driver.connect(path, read_only=True, config=config)
    except driver.ConnectionException:
        raise InputError(
            f"This program has {path} open, so it cannot also be opened read-only. Close that "
            "connection, or give one of its relations as the source: connection.table('NAME')."
        ) from None


def _batches(relation: Any, origin: Origin, target: str) -> Iterator[RawBatch]:
    # Columns are selected by position, since the names in a join may repeat.
    columns = [
        _selected(f"#{position}", kind.id) for position, kind in enumerate(relation.types, start=1)
    ]
    selected = relation.project(database.select_list(columns))
    batches = selected.to_arrow_reader(database.FETCHED_ROWS)
    names = unique_names(relation.columns, target)
    schema = database.result_schema(names, columns, batches.schema)
    return database.checked_batches(origin, schema, columns, batches)


def _selected(column: str, kind: str) -> Selected:
    if kind == "interval":
        return Selected(f"(epoch({column}) * 1000000)::bigint", pa.duration("us"))
    if kind == "date" or kind.startswith("timestamp"):
        # DuckDB would label the column with this machine's zone.
        utc = pa.timestamp("us", "UTC") if kind.endswith("zone") else None
        return Selected(column, utc, f"NOT isfinite({column})", INFINITE)
    if kind == "time":
        return Selected(column, None, f"{column} = TIME '24:00'", END_OF_DAY)
    if kind.endswith("hugeint"):
        return Selected(column, None, f"abs({column}) > {'9' * 38}", "a number of 39 digits")
    return Selected(column if _READ_AS_IT_IS.fullmatch(kind) else f"{column}::text")
