"""Where the table is in a sheet or text file: its header, below any titles, and its rows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width, too_large
from lvqfro.table.text import NULL_MARKERS, trim, trim_cells

HEAD_ROWS = 200  # the header is looked for in this many rows

_NUMBER = re.compile(r"[+-]?[\d.,]+")
_NUMBER_OR_DATE = re.compile(r"[+-]?[$€£.]?\d[\d\W_eETZ]*$")


class Header(NamedTuple):
    row: int  # 0 if there is none
    cells: list[str]

    def origin(self, name: str, target: str, **reading: str) -> Origin:
        """For the rows below this header. Its `undecided` names the columns."""
        names = unique_names(self.cells, target)
        renamed = {new: old for new, old in zip(names, self.cells, strict=True) if new != old}
        decisions = {**reading, "header_row": self.row, "renamed": renamed}
        return Origin(name, decisions, dict.fromkeys(names, Holds.ANYTHING))


def is_target(name: str, target: str) -> bool:
    return bool(target) and trim(name).casefold() == trim(target).casefold()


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


def find_header(
    source: str, head: Mapping[int, Sequence[str]], target: str, settings: Settings
) -> Header:
    """The first row that names the target or, without one, the first that looks like names."""
    rows = {number: [trim(cell) for cell in cells] for number, cells in head.items()}
    rows = {number: cells for number, cells in rows.items() if any(cells)}
    if not rows:
        raise InputError(f"{source} is empty. Check that it was saved or exported whole.")
    if settings.header == "absent":
        width = max(map(_extent, rows.values()))
        check_width(source, width, settings)
        return Header(0, [""] * width)
    row = _header_row(rows, target)
    # Beyond its last name, the header only reaches over columns that most rows fill.
    below = Counter(_extent(cells) for number, cells in rows.items() if number > row)
    width = max(_extent(rows[row]), max(below, key=below.__getitem__, default=0))
    names = rows[row][:width]
    check_width(source, len(names), settings)
    body = [cells for number, cells in rows.items() if number > row and cells != rows[row]]
    if settings.header == "auto" and body and _is_data(names, body, target):
        raise InputError(
            f"{source} seems to have no header: row {row} looks like the rows below it. Set header "
            f"to 'absent' to read every row as data, in columns named column_1 to column_{width}. "
            "If that row does hold the names, set header to 'present'."
        )
    return Header(row, names)


def _header_row(rows: Mapping[int, Sequence[str]], target: str) -> int:
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    last = list(filled.values())[len(filled) // 2 :]  # titles are in the first half
    usual = sorted(last)[len(last) // 2]
    wide = [number for number in rows if filled[number] > usual / 2]
    # An exported index has no name, so the first cell may be empty.
    named = [n for n in wide if filled[n] >= usual - (not rows[n][0]) and _all_words(rows[n])]
    naming = [n for n in wide if any(is_target(cell, target) for cell in rows[n])]
    likeliest = (named or wide)[0]
    if not naming:
        return likeliest
    if len(naming) == 1 and (naming[0] in named or naming[0] <= likeliest or not named):
        return naming[0]
    # Notes above the header may mention the target, and so may rows below it, if the user gave
    # a label in place of the column's name.
    return likeliest if likeliest in naming else min(naming[0], likeliest)


def _is_data(header: Sequence[str], body: Sequence[Sequence[str]], target: str) -> bool:
    """Whether the row that was taken for the header is rather like the rows below it."""
    numbers = []
    words = []
    recurring = 0
    for cell, column in zip(header, zip_longest(*body, fillvalue=""), strict=False):
        values = [value for value in column if value.lower() not in NULL_MARKERS]
        if _NUMBER_OR_DATE.match(cell):
            numbers.append(cell)
        elif cell.lower() not in NULL_MARKERS:
            if values and all(map(_NUMBER_OR_DATE.match, values)):
                return False  # a word above numbers is their name
            words.append(cell)
            recurring += cell in values
    if not numbers:
        return recurring > len(words) / 2
    # Names can be numbers too, such as years or 0, 1, 2. Those rise, and stand beside new words.
    ranks = [(len(number), number) for number in numbers]
    rising = all(earlier < later for earlier, later in pairwise(ranks))
    counting = numbers == list(map(str, range(len(numbers))))
    named = any(is_target(word, target) for word in words) or (not target and bool(words))
    return bool(recurring) or not (rising and (named or (counting and len(numbers) > 2)))


def _all_words(cells: Iterable[str]) -> bool:
    return not any(map(_NUMBER.fullmatch, cells))


def _extent(cells: Sequence[str]) -> int:
    return max((position for position, cell in enumerate(cells, start=1) if cell), default=0)


def fit_header(batch: RawBatch, names: Sequence[str], settings: Settings) -> RawBatch:
    """Trimmed cells under the header's names, without blank rows. Absent cells are null."""
    columns = list(map(trim_cells, batch.table.columns))
    sizes = np.array([pc.binary_length(column).to_numpy() for column in columns])
    filled = sizes.any(axis=0)
    beyond = sizes[len(names) :].any(axis=0)

    def first(rows: Any) -> str:
        return f"{batch.origin.name}, row {batch.numbers[rows.argmax()]}"

    if beyond.any():
        raise InputError(
            f"{first(beyond)} goes on after the last column, {names[-1]!r}. Give each column a "
            "name in the header, and put quotes around cells that contain the separator."
        )
    if (huge := sizes > settings.max_cell_bytes).any():
        column = int(huge.any(axis=1).argmax())
        raise too_large(f"{first(huge[column])}, column {names[column]!r}", settings)
    header = [batch.origin.reading.get("renamed", {}).get(name, name) for name in names]
    last = len(header) - 1
    # A first row that recurs may be data, where the user has insisted that it is a header.
    if (
        0 < last < len(columns)
        and settings.header == "auto"
        and pc.index(columns[last], header[last]).as_py() >= 0
    ):
        is_header = np.all([pc.equal(*pair) for pair in zip(columns, header, strict=False)], axis=0)
        if is_header.any():
            raise InputError(
                f"{first(is_header)} repeats the header, as if a second table began there. "
                "Delete that row and any title above it, or give each table a file of its own."
            )
    absent = [pa.nulls(len(batch.table), pa.string())] * len(names)
    table = pa.table((columns + absent)[: len(names)], names)
    return RawBatch(
        batch.origin, table if filled.all() else table.filter(filled), batch.numbers[filled]
    )
