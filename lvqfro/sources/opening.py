"""From an address to a source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources import fingerprint
from lvqfro.sources.address import is_database, is_postgres, resolve, without_password
from lvqfro.sources.delimited import read_text
from lvqfro.sources.excel import read_excel
from lvqfro.sources.faults import reading_file
from lvqfro.sources.feather import read_feather
from lvqfro.sources.jsonl import read_json_lines
from lvqfro.sources.listing import SourceFile, find_files
from lvqfro.sources.parquet import hive_columns, read_parquet
from lvqfro.sources.postgres import read_postgres
from lvqfro.sources.raw import RawTable, Rows
from lvqfro.sources.source import Source
from lvqfro.sources.sqlite import read_sqlite
from lvqfro.sources.staging import stage
from lvqfro.storage import Location, Secrets
from lvqfro.table.blocks import Mapper, thread_map
from lvqfro.table.parquet import parquet_table

READERS = {"text": read_text, "excel": read_excel, "json": read_json_lines, "feather": read_feather}


def open_source(
    address: str,
    target: str,
    settings: Settings,
    staging: Location,
    secrets: Secrets,
    mapper: Mapper | None = None,
) -> Source:
    """Read Parquet in place, and stream anything else into Parquet under `staging`.

    `target` is the column's name as the user typed it, or "" for none. It finds the header row
    and the sheet. The caller deletes `staging` when it has finished with the table. `mapper`
    hashes the blocks for the fingerprint; by default, threads do.
    """
    address = resolve(address, secrets)
    shown, each = without_password(address), mapper or thread_map(settings.n_jobs)
    if is_database(address):
        with (
            read_postgres(address, target, settings, secrets)
            if is_postgres(address)
            else read_sqlite(address, target, settings)
        ) as raw:
            staged, reading = stage([raw], target, settings, staging)
        table = parquet_table([staged])
        return Source(table, shown, fingerprint.of_rows(table, each), reading)

    if "//" in address and not address.startswith("s3://") and shown != address.strip():
        raise InputError(
            f"Cannot read {shown}. Give a path, or an s3://, postgresql:// or sqlite:// address."
        )
    with reading_file(shown):
        file_format, files = find_files(address, secrets)
    if file_format == "parquet":
        table, reading = read_parquet(files, target, settings), {"format": "parquet"}
        hashed = files
    else:
        raws = _raw_tables(file_format, files, target, settings)
        staged, reading = stage(raws, target, settings, staging)
        table = parquet_table([staged])
        # The staged file is the same however the source was spelled, cut or packed.
        hashed = [SourceFile.at(staged)]
    reading["files"] = len(files)
    return Source(table, shown, fingerprint.of_files(hashed, each), reading)


def _raw_tables(
    file_format: str, files: Sequence[SourceFile], target: str, settings: Settings
) -> Iterator[RawTable]:
    keys = hive_columns(files)
    for position, file in enumerate(files):
        with reading_file(file):
            # The folders' names may hold the target, which the header then lacks.
            raw = READERS[file_format](file, "" if target in keys else target, settings)
        constants = {key: keys[key][position] for key in keys if key not in raw.schema.names}
        schema = raw.schema
        for key, value in constants.items():
            schema = schema.append(pa.field(key, value.type))
        batches = _batches(file, raw, schema, list(constants.values()))
        yield replace(raw, schema=schema, batches=batches)


def _batches(
    file: SourceFile, raw: RawTable, schema: pa.Schema, constants: Sequence[pa.Scalar]
) -> Iterator[Rows]:
    with reading_file(file):
        for table, numbers in raw.batches:
            columns = [*table.columns, *(pa.repeat(value, len(table)) for value in constants)]
            yield Rows(pa.table(columns, schema=schema), numbers)
