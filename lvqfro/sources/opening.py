"""From an address to a table that is ready to be read, with its fingerprint."""

import hashlib
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import pyarrow as pa

from lvqfro.errors import InfiniteValue, InputError
from lvqfro.settings import Settings
from lvqfro.sources.finding import FoundSource, fingerprint
from lvqfro.sources.listing import single_file
from lvqfro.sources.raw import Cell, Origin
from lvqfro.sources.readers import READERS
from lvqfro.sources.readers.frames import keeps_row_order, read_frame
from lvqfro.sources.spark import spark_notes
from lvqfro.sources.staging import infinite_cells, stage
from lvqfro.storage import Location, Secrets
from lvqfro.table.blocks import BlockTable
from lvqfro.table.hashing import hash_rows
from lvqfro.table.mappers import thread_map
from lvqfro.table.parquet import parquet_table


class Source:
    """A table that is ready to be read. It is a plain class, so that Prefect does not walk it."""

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
        """The same error, with the file and row of the column's first infinite value."""
        cell = self._infinite.get(error.column) or self._find_infinite(error.column)
        return InputError(f"{error} The first is in {cell.file}, row {cell.row}.")

    def _find_infinite(self, name: str) -> Cell:
        schema = pa.schema([self.table.schema.field(name)])
        batches = Origin(self.address, {}).batches(schema, self.table.batches([name]))
        first_cells = next(cells for cells in map(infinite_cells, batches) if cells)
        return first_cells[name]


def open_source(
    source: Any, target: str, settings: Settings, staging: Location, secrets: Secrets
) -> Source:
    """Find and read a source in one call."""
    found = FoundSource(source, target, settings, secrets, thread_map(settings.n_jobs))
    return read_source(found, staging)


def read_source(found: FoundSource, staging: Location) -> Source:
    """Read Parquet in place, and stream anything else into Parquet under `staging`.

    The caller deletes `staging` when it has finished with the table.
    """
    request = found.request
    if found.frame is None:
        read = resolve_name(f"lvqfro.sources.readers.{READERS[found.reader].path}")
        rows = read(request)
    else:
        rows = read_frame(found.frame, found.shown)
    file_count = {"files": len(request.files)} if request.files else {}
    if isinstance(rows, BlockTable):
        reading = {"format": found.reader, **file_count}
        return Source(rows, found.shown, found.files_fingerprint, reading, {})

    staged = stage(rows, request.target, request.settings, staging)
    table = parquet_table([staged.file])
    is_flat = not any(pa.types.is_nested(field.type) for field in table.schema)
    if found.frame is not None and not keeps_row_order(found.frame) and is_flat:
        digest = _fingerprint_in_any_order(table)
    else:
        # The staged file is the same however the source was encoded, cut or compressed.
        digest = fingerprint([single_file(staged.file)], found.mapper)
    return Source(table, found.shown, digest, staged.reading | file_count, staged.infinite)


def _fingerprint_in_any_order(table: BlockTable) -> str:
    """Adds up the rows' hashes, since a sum does not depend on their order."""
    total = 0
    for batch in table.batches(table.schema.names):
        total += int(hash_rows(batch, table.schema.names).sum())
    summary = (str(table.schema.remove_metadata()), table.rows, total % 2**64)
    return hashlib.sha256(repr(summary).encode()).hexdigest()
