"""The live rows of a Delta table's latest version."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from lvqfro.errors import InputError, TransientError, import_extra
from lvqfro.sources.raw import Origin, RawBatch, ReadRequest
from lvqfro.storage import LocalLocation, locate

# One partition gives the rows in one order. The batches are small, as their strings may be long.
ENGINE = {"datafusion.execution.target_partitions": "1", "datafusion.execution.batch_size": "2048"}


def is_delta(request: ReadRequest) -> bool:
    with suppress(InputError):  # a policy may allow a file, and no listing
        return bool((locate(request.address, request.secrets) / "_delta_log").names())
    return False


def read_delta(request: ReadRequest) -> Iterator[RawBatch]:
    deltalake = import_extra("deltalake", "delta")
    location = locate(request.address, request.secrets)
    options = None
    if not isinstance(location, LocalLocation):
        from lvqfro.storage.buckets import connection_options  # needs the s3 extra

        options = {
            f"aws_{k.removeprefix('aws_')}": v
            for k, v in connection_options(request.secrets).items()
        }
    try:
        table = deltalake.DeltaTable(str(location), storage_options=options)
        schema = pa.schema(pa.schema(table.schema().to_arrow()))
        result = (
            deltalake.QueryBuilder(ENGINE).register("source", table).execute("SELECT * FROM source")
        )
        batches = pa.RecordBatchReader.from_stream(result)
        origin = Origin(str(location), {"format": "delta", "version": table.version()})
        yield from origin.batches(schema, (pa.table(batch).cast(schema) for batch in batches))
        return
    except (deltalake.exceptions.DeltaError, pa.ArrowException, OSError) as error:
        # Without S3's answer, which repeats the key's id and the session token.
        cause = " ".join(str(error).partition("<")[0].split())
    if re.search(r"status code: (408|429|5\d\d)|error sending request", cause):
        raise TransientError(f"Reading the Delta table {location} failed, perhaps briefly: {cause}")
    raise InputError(f"Cannot read the Delta table {location}: {cause}")
