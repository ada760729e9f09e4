"""A source that is ready to be read."""

from typing import Any

from lvqfro.table.blocks import BlockTable


class Source:
    """A plain class, which Prefect passes on without walking it."""

    def __init__(
        self, table: BlockTable, address: str, fingerprint: str, reading: dict[str, Any]
    ) -> None:
        self.table = table  # references to Parquet blocks, never the rows
        self.address = address  # without credentials
        self.fingerprint = fingerprint  # equal for unchanged data
        self.reading = reading  # the reader's decisions, for the manifest
