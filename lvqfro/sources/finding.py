"""A source's reader and files, and their fingerprint. Nothing here parses a file."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from lvqfro.settings import Settings
from lvqfro.sources.address import describe, is_frame, resolve
from lvqfro.sources.files import BLOCK_BYTES, SourceFile, reading_errors
from lvqfro.sources.readers import ReadRequest, find_reader
from lvqfro.storage import Secrets
from lvqfro.table.mappers import Mapper, thread_map

RANGE_BYTES = 1 << 26  # one thread hashes this much


class FoundSource:
    """A source whose reader and files are known, but whose rows have not been read.

    `source` is an address, or a table in memory. `mapper` hashes Parquet files.
    `target` is the column's name as the user typed it, or "" for none. It finds the header row and
    the sheet.
    """

    def __init__(
        self, source: Any, target: str, settings: Settings, secrets: Secrets, mapper: Mapper
    ) -> None:
        self.shown = describe(source)
        self.mapper = mapper
        self.frame = source if is_frame(source) else None
        self.reader = ""
        self.request = ReadRequest("", target, settings, secrets)
        if self.frame is None:
            address = resolve(os.fspath(source), secrets)
            self.shown = describe(address)
            with reading_errors(self.shown):
                request = ReadRequest(address, target, settings, secrets)
                self.reader, self.request = find_reader(request)

    @cached_property
    def files_fingerprint(self) -> str:
        # A cluster's workers must reach Parquet files, but any other may be on this machine alone.
        if self.reader == "parquet":
            return fingerprint(self.request.files, self.mapper)
        return fingerprint(self.request.files, thread_map(self.request.settings.n_jobs))


def fingerprint(files: Sequence[SourceFile], mapper: Mapper) -> str:
    """A hash of the files' bytes, in order, and of the values that their folders' names hold."""
    ranges = [(file, start) for file in files for start in range(0, file.size, RANGE_BYTES)]
    sizes_and_keys = json.dumps([(file.size, file.keys) for file in files]).encode()
    digests = b"".join(mapper(_hash_range, ranges))
    return hashlib.sha256(sizes_and_keys + digests).hexdigest()


def _hash_range(part: tuple[SourceFile, int]) -> bytes:
    file, start = part
    end = min(start + RANGE_BYTES, file.size)
    digest = hashlib.sha256()
    with file.reading(), file.location.open() as content:
        content.seek(start)
        for _ in range(start, end, BLOCK_BYTES):
            digest.update(content.read(BLOCK_BYTES))
    return digest.digest()
