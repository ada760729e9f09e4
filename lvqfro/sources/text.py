"""A text file's characters, and the rows of cells that they spell."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lvqfro.errors import InputError
from lvqfro.settings import Limits, Settings
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import Rows, from_records, tidy, too_large

# In order of preference. Among all that the library knows, it takes a few accents for Korean.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
MOST_CHAOS = 0.5  # above this, text read as cp1252 is really in another script
SAMPLE_BYTES = 1 << 16
CHUNK_CHARACTERS = 1 << 22
SET_ENCODING = "Save it as UTF-8, or set encoding, for example to cp1251, gbk or utf-16-le."


def find_encoding(file: SourceFile, settings: Settings) -> str:
    if settings.encoding:
        try:
            "".encode(settings.encoding)
        except LookupError:
            raise InputError(f"There is no encoding {settings.encoding!r}. Try cp1252.") from None
        return codecs.lookup(settings.encoding).name
    with file.open() as content:
        # Only bytes beyond ASCII tell encodings apart, and the first may come late.
        chunks = iter(lambda: content.read(SAMPLE_BYTES), b"")
        sample = next((chunk for chunk in chunks if not chunk.isascii()), b"")
        if rest := content.read(1024):
            # Cut between characters, in each of the encodings.
            sample = (sample + rest).rstrip(bytes(range(128, 256)))
            sample += b"\0" * (-len(sample) % 4)
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    best = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > MOST_CHAOS):
        raise InputError(f"{file} is not text in UTF-8, UTF-16 or Windows-1252. {SET_ENCODING}")
    return codecs.lookup(best.encoding).name


class Lines:
    """A file's text from start to end, with every kind of line end as a newline."""

    def __init__(self, name: str, text: IO[str], limits: Limits) -> None:
        self.name, self.text, self.limits = name, text, limits
        self.count = 0  # the lines given out

    def __iter__(self) -> Iterator[str]:
        return iter(lambda: self.read(0), "")

    def read(self, characters: int) -> str:
        """At least so many characters, and on to the end of the line. Empty at the end."""
        longest = 4 * self.limits.max_cell_bytes + CHUNK_CHARACTERS
        start, end = self.text.read(characters), self.text.readline(longest)
        if len(end) == longest:
            row = self.count + start.count("\n") + 1
            raise too_large(f"{self.name}, row {row}", self.limits)
        chunk = start + end if self.count else (start + end).removeprefix("\ufeff")
        if chunk and not chunk.endswith("\n"):
            chunk += "\n"
        self.count += chunk.count("\n")
        return chunk

    def skip(self, count: int) -> None:
        for _ in islice(self, count):
            pass


@contextmanager
def open_lines(file: SourceFile, encoding: str, limits: Limits) -> Iterator[Lines]:
    try:
        with file.open() as content, io.TextIOWrapper(content, encoding) as text:
            yield Lines(str(file), text, limits)
    except UnicodeError:
        raise InputError(f"Part of {file} is not {encoding} text. {SET_ENCODING}") from None


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None  # starts a line that is not a row

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def records(
    name: str, lines: Iterable[str], first: int, dialect: Dialect, limits: Limits
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first and last line number, and its cells. A quoted cell may span lines."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.max_cell_bytes + 1))
    spanned: list[str] = []

    def remembered() -> Iterator[str]:
        # The empty line makes a quote that the last line leaves open span lines too.
        for line in chain(lines, ["\n"]):
            spanned.append(line)
            yield line

    try:
        for cells in dialect.split(remembered()):
            if len(spanned) > 1:
                # Read leniently, a stray quote swallows the rows after it.
                unpadded = re.sub(f"{dialect.quote} +", dialect.quote, "".join(spanned))
                list(dialect.split([unpadded], strict=True))
            yield first, first + len(spanned) - 1, cells
            first += len(spanned)
            spanned.clear()
    except csv.Error as error:
        if "limit" in str(error):
            raise too_large(f"A cell, or an open quote, in {name}, row {first}", limits) from None
        raise InputError(
            f"{name}, row {first} opens a quote that does not close at the end of a cell. "
            "Close it or remove it."
        ) from None


def read_rows(lines: Lines, schema: pa.Schema, dialect: Dialect) -> Iterator[Rows]:
    """The rest of the file as tidy cells of text."""
    size = max(CHUNK_CHARACTERS, 8192 * len(schema))
    while True:
        first = lines.count + 1
        if not (chunk := lines.read(size)):
            return
        if dialect.comment:
            chunk = re.sub(rf"(?m)^[ \t]*{dialect.comment}.*", "", chunk)
        table = _regular_rows(chunk, lines.count - first + 1, schema, dialect)
        if table is None:
            rows = _irregular_rows(chunk, first, lines, schema, dialect)
        else:
            rows = Rows(table, np.arange(first, lines.count + 1))
        yield tidy(lines.name, rows, lines.limits)


def _regular_rows(chunk: str, count: int, schema: pa.Schema, dialect: Dialect) -> pa.Table | None:
    """The rows by Arrow's fast parser, if each line is one row and all are equally long."""
    after_space = f"{re.escape(dialect.separator)} +{dialect.quote}|\n +{dialect.quote}"
    if dialect.separator == " " or (
        f" {dialect.quote}" in chunk and re.search(after_space, "\n" + chunk)
    ):
        return None  # Arrow skips no spaces before a cell
    data = chunk.encode() + b"\n"  # an open quote would swallow this empty line
    names = [f"f{position}" for position in range(len(schema) + 1)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                autogenerate_column_names=True, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote,
                escape_char=dialect.escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_columns == len(names) and pc.all(pc.equal(table[names[-1]], "")).as_py():
        table = table.drop_columns(names[-1])  # after a separator at the end of each row
    if table.shape != (count + 1, len(schema)):
        return None
    return table.slice(0, count).rename_columns(schema.names)


def _irregular_rows(
    chunk: str, first: int, lines: Lines, schema: pa.Schema, dialect: Dialect
) -> Rows:
    """The rows one by one. If the chunk ends inside a quoted cell, this reads on to its end."""
    end, found = lines.count, {}
    every_line = chain(io.StringIO(chunk), lines)
    for start, last, cells in records(lines.name, every_line, first, dialect, lines.limits):
        found[start] = cells
        if last >= end:
            break
    return from_records(lines.name, schema, found)
