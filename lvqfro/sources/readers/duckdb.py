"""A DuckDB table or query, streamed from a file opened read-only."""

import re
from collections.abc import Iterator

import pyarrow as pa

from lvqfro.errors import import_extra
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Origin, RawBatch, ReadRequest
from lvqfro.sources.readers import database
from lvqfro.sources.readers.database import INFINITE, Selected, identifier

# The query reads this file alone: no other files, no network, and no downloaded extensions.
CONFIG = {"enable_external_access": False, "autoinstall_known_extensions": False}

_READ_AS_IT_IS = re.compile(
    r"boolean|u?(tiny|small|big)int|u?integer|float|double|decimal|varchar|blob|time|list|array|struct|map"
)
_TRANSIENT = re.compile("Could not set lock")


def is_duckdb(request: ReadRequest) -> bool:
    named = request.address.lower().endswith((".duckdb", ".ddb"))
    return named or database.first_bytes(request.address)[8:12] == b"DUCK"


def read_duckdb(request: ReadRequest) -> Iterator[RawBatch]:
    driver, name = import_extra("duckdb", "duckdb"), request.address
    path = database.local_file(name, name)
    # With several threads, a join or a grouping gives its rows in another order each time.
    config = CONFIG | ({"threads": 1} if request.settings.query else {})
    with (
        database.driver_errors(name, driver, _TRANSIENT),
        driver.connect(str(path), read_only=True, config=config) as connection,
    ):
        listing = "SELECT table_schema || '.' || table_name FROM information_schema.tables"
        tables = [
            table.removeprefix("main.") for (table,) in connection.execute(listing).fetchall()
        ]
        settings = database.with_only_table(name, request.settings, tables)
        rows = database.subquery(settings, database.qualified_name)
        stored = connection.sql(f"SELECT * FROM {rows} LIMIT 0")
        names = unique_names(stored.columns, request.target)
        columns = list(map(_selected, stored.columns, (kind.id for kind in stored.types)))
        query = f"SELECT {database.select_list(columns)} FROM {rows}"
        batches = connection.sql(query).to_arrow_reader(database.FETCHED_ROWS)
        schema = database.result_schema(names, columns, batches.schema)
        origin = Origin(name, {"format": "duckdb", **database.query_record(settings)})
        yield from database.checked_batches(origin, schema, columns, batches)


def _selected(name: str, kind: str) -> Selected:
    column = identifier(name)
    if kind == "interval":
        return Selected(f"(epoch({column}) * 1000000)::bigint", pa.duration("us"))
    if kind == "date" or kind.startswith("timestamp"):
        # DuckDB would label the column with this machine's zone.
        utc = pa.timestamp("us", "UTC") if kind.endswith("zone") else None
        return Selected(column, utc, f"NOT isfinite({column})", INFINITE)
    if kind.endswith("hugeint"):
        return Selected(column, None, f"abs({column}) > {'9' * 38}", "a number of 39 digits")
    return Selected(column if _READ_AS_IT_IS.fullmatch(kind) else f"{column}::text")
