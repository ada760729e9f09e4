"""What the reader of each format hands over: rows whose types are not all decided yet."""

import string
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import Limits

ASCII_PADDING = string.whitespace + "\0"  # fixed-width exports pad with NUL
PADDING = ASCII_PADDING + "\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"


class Holds(Enum):
    """What a column of strings may turn out to be."""

    ANYTHING = auto()  # cells as people type them; an empty one is missing
    TEXT = auto()  # likewise, but declared to be text
    TEXT_OR_DATES = auto()  # from a format that has numbers, but no dates
    DECIMALS = auto()  # a database's exact numbers


class Rows(NamedTuple):
    table: pa.Table
    numbers: np.ndarray  # of each row, as the user's editor counts them


@dataclass
class RawTable:
    name: str  # for messages
    schema: pa.Schema
    batches: Iterable[Rows]
    reading: dict[str, Any]
    undecided: Mapping[str, Holds] = field(default_factory=dict)
    # Whether the format itself suggests a decimal point, for numbers such as 1.234 and 1,234.
    expects_point: bool = True


class Cell(NamedTuple):
    file: str
    row: int
    column: str
    value: str

    def __str__(self) -> str:
        shown = self.value if len(self.value) <= 40 else self.value[:40] + "…"
        return f"{self.file}, row {self.row}, column {self.column!r} holds {shown!r}"


def numbered(tables: Iterable[pa.Table]) -> Iterator[Rows]:
    """Batches whose rows count from 1."""
    first = 1
    for table in tables:
        yield Rows(table, np.arange(first, first + table.num_rows))
        first += table.num_rows


def text_schema(names: Iterable[str]) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in names)


def is_target(name: str, target: str) -> bool:
    return bool(target) and tidy_name(name).casefold() == tidy_name(target).casefold()


def unique_names(names: Sequence[str], target: str) -> list[str]:
    """A name for each column: `column_3` if the third has none, `age_2` for a second `age`."""
    targets = [name for name in names if is_target(name, target)]
    if len(set(targets)) < len(targets):
        raise InputError(f"Several columns are named {target!r}. Rename all but the target.")
    taken = set(names)
    unique: dict[str, None] = {}  # a set that keeps its order
    for position, name in enumerate(names, start=1):
        if not name or name in unique:
            stem, count = (name, 2) if name else ("column", position)
            while (name := f"{stem}_{count}") in taken:
                count += 1
            taken.add(name)
        unique[name] = None
    return list(unique)


def check_width(source: str, columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise InputError(
            f"{source} has {columns:,} columns, over the limit of {limits.max_columns:,}. "
            "Remove some, or raise max_columns."
        )


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip(PADDING))


def tidy(source: str, rows: Rows, limits: Limits) -> Rows:
    """Cells of text without their padding, and without the rows that hold nothing."""
    columns, filled = [], np.zeros(len(rows.numbers), dtype=bool)
    for name, chunks in zip(rows.table.column_names, rows.table.columns, strict=True):
        if pc.all(pc.string_is_ascii(chunks)).as_py():
            column = pc.ascii_trim(chunks, ASCII_PADDING)
        else:
            # An accent can be stored in two ways, which would split one category in two.
            column = pc.utf8_normalize(pc.utf8_trim(chunks, PADDING), "NFC")
        sizes = pc.binary_length(column).to_numpy()
        if sizes.max(initial=0) > limits.max_cell_bytes:
            raise too_large(
                f"{source}, row {rows.numbers[sizes.argmax()]}, column {name!r}", limits
            )
        filled |= sizes > 0
        columns.append(column)
    table = pa.table(columns, schema=rows.table.schema)
    return Rows(table if filled.all() else table.filter(filled), rows.numbers[filled])


def too_large(place: str, limits: Limits) -> InputError:
    return InputError(
        f"{place} is over the limit of {limits.max_cell_bytes:,} bytes for a cell. "
        "Shorten it, or raise max_cell_bytes."
    )


def from_records(source: str, schema: pa.Schema, records: Mapping[int, Sequence[str]]) -> Rows:
    """Rows of text, by number, as a table. Only empty cells may stand beyond the header."""
    width, regular = len(schema), {}
    for number, cells in records.items():
        if len(cells) == width:
            regular[number] = cells
        elif len(cells) > width and not "".join(cells[width:]).strip():
            regular[number] = cells[:width]
        elif "".join(cells).strip():
            raise _ragged(source, schema.names, number, len(cells))
    columns = list(zip(*regular.values(), strict=True)) or [()] * width
    table = pa.table([pa.array(column, pa.string()) for column in columns], schema=schema)
    return Rows(table, np.fromiter(regular, np.int64))


def _ragged(source: str, names: Sequence[str], row: int, cells: int) -> InputError:
    if cells < len(names):
        return InputError(
            f"{source}, row {row} ends before column {names[cells]!r}: it has {cells} of the "
            f"header's {len(names)} cells. Complete the row or remove it."
        )
    return InputError(
        f"{source}, row {row} goes on after the last column, {names[-1]!r}. Give each column a "
        "name in the header, and put quotes around cells that contain the separator."
    )
