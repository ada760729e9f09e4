"""Where the table is in a sheet or text file: its header, below any titles, and its rows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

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
        """The origin of the rows below this header. Its `undecided` names the columns."""
        names = unique_names(self.cells, target)
        renamed = {new: old for new, old in zip(names, self.cells, strict=True) if new != old}
        decisions = {**reading, "header_row": self.row, "renamed": renamed}
        return Origin(name, decisions, dict.fromkeys(names, Holds.ANYTHING))


def is_target(name: str, target: str) -> bool:
    return bool(target) and trim(name).casefold() == trim(target).casefold()


def mentions_target(cells: Iterable[str], target: str) -> bool:
    return any(is_target(cell, target) for cell in cells)


def unique_names(names: Sequence[str], target: str) -> list[str]:
    """A name for each column: `column_3` if the third has none, `age_2` for a second `age`."""
    targets = [name for name in names if is_target(name, target)]
    if len(set(targets)) < len(targets):
        raise InputError(f"Several columns are named {target!r}. Rename all but the target.")
    taken = set(names)
    unique: dict[str, None] = {}  # a set that keeps its order
    for position, name in enumerate(names, start=1):
        if not name or name in unique:
            stem = name or "column"
            count = 2 if name else position
            while f"{stem}_{count}" in taken:
                count += 1
            name = f"{stem}_{count}"
            taken.add(name)
        unique[name] = None
    return list(unique)


def find_header(
    source: str, head: Mapping[int, Sequence[str]], target: str, settings: Settings
) -> Header:
    """The first row that names the target or, without one, the first that looks like names.

    `head` has the first rows of the sheet or file, by their numbers.
    """
    rows = {number: [trim(cell) for cell in cells] for number, cells in head.items()}
    rows = {number: cells for number, cells in rows.items() if any(cells)}
    if not rows:
        raise InputError(f"{source} is empty. Check that it was saved or exported whole.")
    if settings.header == "absent":
        width = max(map(_extent, rows.values()))
        check_width(source, width, settings)
        return Header(0, [""] * width)

    row = _header_row(rows, target)
    below = [cells for number, cells in rows.items() if number > row]
    # Beyond its last name, the header only reaches over columns that most rows fill.
    rows_by_extent = Counter(map(_extent, below))
    usual_extent = max(rows_by_extent, key=lambda extent: rows_by_extent[extent], default=0)
    width = max(_extent(rows[row]), usual_extent)
    names = rows[row][:width]
    check_width(source, len(names), settings)

    body = [cells for cells in below if cells != rows[row]]
    if settings.header == "auto" and body and _is_data(names, body, target):
        raise InputError(
            f"{source} seems to have no header: row {row} looks like the rows below it. Set header "
            f"to 'absent' to read every row as data, in columns named column_1 to column_{width}. "
            "If that row does hold the names, set header to 'present'."
        )
    return Header(row, names)


def _header_row(rows: Mapping[int, Sequence[str]], target: str) -> int:
    """The number of the row that most likely holds the names."""
    # Titles are in the first half, so the second shows how many cells a row usually fills.
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    second_half = list(filled.values())[len(filled) // 2 :]
    usual = sorted(second_half)[len(second_half) // 2]
    wide = [number for number in rows if filled[number] > usual / 2]

    def looks_like_names(number: int) -> bool:
        # An exported index has no name, so the first cell may be empty.
        fewest_names = usual if rows[number][0] else usual - 1
        return filled[number] >= fewest_names and _all_words(rows[number])

    like_names = [number for number in wide if looks_like_names(number)]
    likeliest = like_names[0] if like_names else wide[0]
    with_target = [number for number in wide if mentions_target(rows[number], target)]
    if not with_target:
        return likeliest

    # Notes above the header may mention the target, and so may rows below it, if the user gave
    # a label in place of the column's name.
    first = with_target[0]
    if len(with_target) == 1 and (first in like_names or first <= likeliest or not like_names):
        return first
    if likeliest in with_target:
        return likeliest
    return min(first, likeliest)


def _is_data(header: Sequence[str], body: Sequence[Sequence[str]], target: str) -> bool:
    """Whether the row that was taken for the header is rather like the rows below it."""
    numbers = []
    words = []
    recurring_words = 0  # these also occur in their own columns
    columns = zip_longest(*body, fillvalue="")
    for cell, column in zip(header, columns, strict=False):
        values = [value for value in column if value.lower() not in NULL_MARKERS]
        if _NUMBER_OR_DATE.match(cell):
            numbers.append(cell)
        elif cell.lower() not in NULL_MARKERS:
            if values and all(map(_NUMBER_OR_DATE.match, values)):
                return False  # a word above numbers is their name
            words.append(cell)
            if cell in values:
                recurring_words += 1
    if not numbers:
        return recurring_words > len(words) / 2
    return recurring_words > 0 or not _numbers_are_names(numbers, words, target)


def _numbers_are_names(numbers: list[str], words: list[str], target: str) -> bool:
    """Numbers that are names rise, as years do, and either stand beside a word or count from 0."""
    sort_keys = [(len(number), number) for number in numbers]
    is_rising = all(earlier < later for earlier, later in pairwise(sort_keys))
    positions = [str(position) for position in range(len(numbers))]
    counts_from_zero = len(numbers) > 2 and numbers == positions
    has_name = mentions_target(words, target) if target else bool(words)
    return is_rising and (has_name or counts_from_zero)


def _all_words(cells: Iterable[str]) -> bool:
    return not any(map(_NUMBER.fullmatch, cells))


def _extent(cells: Sequence[str]) -> int:
    """How many cells the row has, up to its last filled one."""
    return max((position for position, cell in enumerate(cells, start=1) if cell), default=0)


def fit_header(batch: RawBatch, names: Sequence[str], settings: Settings) -> RawBatch:
    """Trimmed cells under the header's names, without blank rows. Absent cells are null."""
    columns = list(map(trim_cells, batch.table.columns))
    sizes = np.array([pc.binary_length(column).to_numpy() for column in columns])  # (columns, rows)
    _refuse_extra_cells(batch, sizes, names)
    _refuse_large_cells(batch, sizes, names, settings)
    # A first row that recurs may be data, where the user has insisted that it is a header.
    if settings.header == "auto":
        _refuse_repeated_header(batch, columns, names)

    columns = columns[: len(names)]
    absent = pa.nulls(len(batch.table), pa.string())
    while len(columns) < len(names):
        columns.append(absent)
    table = pa.table(columns, names)
    is_filled = sizes.any(axis=0)
    if not is_filled.all():
        table = table.filter(is_filled)
    return RawBatch(batch.origin, table, batch.numbers[is_filled])


def _first_place(batch: RawBatch, is_chosen: np.ndarray) -> str:
    """The file and number of the first chosen row, for a message."""
    return f"{batch.origin.name}, row {batch.numbers[is_chosen.argmax()]}"


def _refuse_extra_cells(batch: RawBatch, sizes: np.ndarray, names: Sequence[str]) -> None:
    goes_on = np.asarray(sizes[len(names) :].any(axis=0))
    if goes_on.any():
        raise InputError(
            f"{_first_place(batch, goes_on)} goes on after the last column, {names[-1]!r}. Give "
            "each column a name in the header, and put quotes around cells that contain the "
            "separator."
        )


def _refuse_large_cells(
    batch: RawBatch, sizes: np.ndarray, names: Sequence[str], settings: Settings
) -> None:
    is_large = sizes > settings.max_cell_bytes
    if is_large.any():
        column = int(is_large.any(axis=1).argmax())
        place = _first_place(batch, is_large[column])
        raise too_large(f"{place}, column {names[column]!r}", settings)


def _refuse_repeated_header(
    batch: RawBatch, columns: Sequence[pa.ChunkedArray], names: Sequence[str]
) -> None:
    if not 1 < len(names) <= len(columns):
        return
    old_names = batch.origin.reading.get("renamed", {})
    header = [old_names.get(name, name) for name in names]

    # One column is searched first, which spares most batches the comparison of them all.
    last = len(header) - 1
    if pc.index(columns[last], header[last]).as_py() < 0:
        return
    matches = [pc.equal(column, name) for column, name in zip(columns, header, strict=False)]
    is_header = np.all(matches, axis=0)
    if is_header.any():
        raise InputError(
            f"{_first_place(batch, is_header)} repeats the header, as if a second table began "
            "there. Delete that row and any title above it, or give each table a file of its own."
        )
