"""From an address to a table that is ready to be read, with its fingerprint."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from lvqfro.errors import InfiniteValue, InputError
from lvqfro.settings import Settings
from lvqfro.sources.address import describe, is_frame, resolve
from lvqfro.sources.files import BLOCK_BYTES, SourceFile, reading_errors
from lvqfro.sources.listing import single_file
from lvqfro.sources.raw import Cell, Origin, RawBatch, ReadRequest
from lvqfro.sources.readers import READERS, find_reader
from lvqfro.sources.readers.frames import read_frame
from lvqfro.sources.spark import spark_notes
from lvqfro.sources.staging import infinite_cells, stage
from lvqfro.storage import Location, Secrets
from lvqfro.table.blocks import BlockTable, Mapper, thread_map
from lvqfro.table.parquet import parquet_table

RANGE_BYTES = 1 << 26  # one thread hashes this much


class Source:
    """A plain class, which Prefect passes on without walking it."""

    def __init__(
        self,
        table: BlockTable,
        address: str,
        fingerprint: str,
        reading: dict[str, Any],
        infinite: Mapping[str, Cell],
    ) -> None:
        self.table = table  # references to Parquet blocks, never the rows
        self.address = address  # without credentials
        self.fingerprint = fingerprint  # equal for unchanged data
        self.reading = reading  # the reader's decisions, for the manifest
        self.notes = spark_notes(table.schema)  # for the user
        self._infinite = infinite  # noted while staging, which loses the rows' numbers

    def with_row(self, error: InfiniteValue) -> InputError:
        cell = self._infinite.get(error.column) or self._find_infinite(error.column)
        return InputError(f"{error} The first is in {cell.file}, row {cell.row}.")

    def _find_infinite(self, name: str) -> Cell:
        schema = pa.schema([self.table.schema.field(name)])
        batches = Origin(self.address, {}).batches(schema, self.table.batches([name]))
        return next(filter(None, map(infinite_cells, batches)))[name]


def open_source(
    source: Any,
    target: str,
    settings: Settings,
    staging: Location,
    secrets: Secrets,
    mapper: Mapper | None = None,
) -> Source:
    """Read Parquet in place, and stream anything else into Parquet under `staging`.

    `source` is an address, or a table in memory. `target` is the column's name as the user typed
    it, or "" for none. It finds the header row and the sheet. The caller deletes
    `staging` when it has finished with the table. `mapper` hashes the files for the fingerprint;
    by default, threads do.
    """
    shown, files = describe(source), list[SourceFile]()
    if is_frame(source):
        rows: Iterator[RawBatch] | BlockTable = read_frame(source, shown)
    else:
        address = resolve(os.fspath(source), secrets)
        shown = describe(address)
        with reading_errors(shown):
            name, request = find_reader(ReadRequest(address, target, settings, secrets))
        rows, files = READERS[name].read(request), list(request.files)
    if isinstance(rows, BlockTable):
        table, hashed = rows, files
        reading, infinite = dict[str, Any](format=name), dict[str, Cell]()
    else:
        staged, reading, infinite = stage(rows, target, settings, staging)
        # The staged file is the same however the source was encoded, cut or compressed.
        table, hashed = parquet_table([staged]), [single_file(staged)]
    if files:
        reading["files"] = len(files)
    fingerprint = _fingerprint(hashed, mapper or thread_map(settings.n_jobs))
    return Source(table, shown, fingerprint, reading, infinite)


def _fingerprint(files: Sequence[SourceFile], mapper: Mapper) -> str:
    """Of the files' bytes, in order, and of the values that their folders' names hold."""
    ranges = [(file, start) for file in files for start in range(0, file.size, RANGE_BYTES)]
    sizes_and_keys = json.dumps([(file.size, file.keys) for file in files]).encode()
    return hashlib.sha256(sizes_and_keys + b"".join(mapper(_hash_range, ranges))).hexdigest()


def _hash_range(part: tuple[SourceFile, int]) -> bytes:
    file, start = part
    digest = hashlib.sha256()
    with file.reading(), file.location.open() as content:
        content.seek(start)
        for _ in range(start, min(start + RANGE_BYTES, file.size), BLOCK_BYTES):
            digest.update(content.read(BLOCK_BYTES))
    return digest.digest()
