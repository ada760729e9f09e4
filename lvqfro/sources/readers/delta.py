"""The live rows of a Delta table's latest version."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from lvqfro.errors import InputError, LvqfroError, TransientError, import_extra
from lvqfro.sources.raw import Origin, RawBatch
from lvqfro.sources.readers import ReadRequest
from lvqfro.storage import Location, locate
from lvqfro.table.parquet import open_parquet

# One partition gives the rows in one order. The batches are small, as their strings may be long.
ENGINE = {"datafusion.execution.target_partitions": "1", "datafusion.execution.batch_size": "2048"}


def read_delta(request: ReadRequest) -> Iterator[RawBatch]:
    deltalake = import_extra("deltalake", "delta")
    location = locate(request.address, request.secrets)
    try:
        options = location.client_options() or None
        table = deltalake.DeltaTable(str(location), storage_options=options)
        schema = pa.schema(pa.schema(table.schema().to_arrow()))
        _refuse_other_case(table, schema, location)
        engine = deltalake.QueryBuilder(ENGINE).register("source", table)
        result = engine.execute("SELECT * FROM source")
        batches = pa.RecordBatchReader.from_stream(result)
        origin = Origin(str(location), {"format": "delta", "version": table.version()})
        yield from origin.batches(schema, (pa.table(batch).cast(schema) for batch in batches))
        return
    except LvqfroError:
        raise
    except (deltalake.exceptions.DeltaError, pa.ArrowException, OSError) as error:
        # S3's answer is cut off, because it repeats the key's id and the session token.
        cause = " ".join(str(error).partition("<")[0].split())
    # These are raised outside the handler, so that the original error is not chained to them.
    if re.search(r"status code: (408|429|5\d\d)|error sending request", cause):
        raise TransientError(f"Reading the Delta table {location} failed, perhaps briefly: {cause}")
    raise InputError(f"Cannot read the Delta table {location}: {cause}")


def _refuse_other_case(table: Any, schema: pa.Schema, root: Location) -> None:
    """Spark matches a file's columns to the table's in any case. deltalake would give nulls."""
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        return  # the log then holds each column's name in the files
    declared = {path.casefold(): path for path in _paths(schema)}
    # file_uris() would encode a space in the table's own path, but only in a bucket.
    for logged_path in pa.table(table.get_add_actions())["path"].to_pylist():
        address = root / unquote(logged_path)
        with open_parquet(address) as file:
            stored = file.schema_arrow
        for path in _paths(stored):
            name = declared.get(path.casefold(), path)
            if name != path:
                raise InputError(
                    f"The Delta table calls a column {name!r}, but its file {address} calls it "
                    f"{path!r}, so the values would be lost. Rewrite the table with Spark, or "
                    "export its rows as Parquet."
                )


def _paths(fields: Iterable[pa.Field], parent: str = "") -> Iterator[str]:
    """The names of the columns and of the fields within them, such as address.city."""
    for field in fields:
        yield parent + field.name
        inner = [field.type.field(position) for position in range(field.type.num_fields)]
        if not pa.types.is_struct(field.type):  # writers name the items of a list as they like
            inner = [item.with_name("") for item in inner]
        yield from _paths(inner, f"{parent}{field.name}.")
