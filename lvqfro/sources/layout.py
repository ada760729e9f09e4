"""Where the table is in a sheet or text file: below any titles, and above any totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import Limits
from lvqfro.sources.raw import Cell, Rows, check_width, is_target, tidy_name, unique_names

HEAD_ROWS = 200  # the header is looked for in this many rows
FOOT_ROWS = 5

_NUMBER = re.compile(r"[+-]?[\d.,]+")
_TOTAL = (
    r"^((grand |sub-? ?)?total[aeist]*|totaux|sum|summe|gesamt\w*|somme|suma|totaal|average|mean"
    r"|итого|合计|合計)( \(.*\))? ?:?$"
)


class Header(NamedTuple):
    row: int
    names: list[str]


def find_header(
    source: str, head: Mapping[int, Sequence[str]], target: str, limits: Limits
) -> Header:
    """The first row that names the target or, without one, the first that looks like names."""
    rows = {number: [tidy_name(cell) for cell in cells] for number, cells in head.items()}
    rows = {number: cells for number, cells in rows.items() if any(cells)}
    if not rows:
        raise InputError(f"{source} is empty. Check that it was saved or exported whole.")
    row = _header_row(rows, target)
    # Beyond its last name, the header only reaches over columns that most rows fill.
    below = Counter(_extent(cells) for number, cells in rows.items() if number > row)
    width = max(_extent(rows[row]), max(below, key=below.__getitem__, default=0))
    names = rows[row][:width]
    check_width(source, len(names), limits)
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


def _all_words(cells: Iterable[str]) -> bool:
    return not any(map(_NUMBER.fullmatch, cells))


def _extent(cells: Sequence[str]) -> int:
    return max((position for position, cell in enumerate(cells, start=1) if cell), default=0)


def name_columns(header: Header, target: str) -> tuple[list[str], dict[str, object]]:
    """The columns' names, and what the manifest should say of the header."""
    names = unique_names(header.names, target)
    renamed = {new: old for new, old in zip(names, header.names, strict=True) if new != old}
    return names, {"header_row": header.row, "renamed": renamed}


def refuse_totals(source: str, batches: Iterable[Rows]) -> Iterator[Rows]:
    """The batches, but an error after them if the last rows sum up the others."""
    earlier: list[Rows] = []
    for rows in batches:
        if rows.table.num_rows:
            earlier = [*earlier[-1:], rows]
        yield rows
    if not earlier:
        return
    table = pa.concat_tables(rows.table for rows in earlier)
    numbers = [number for rows in earlier for number in rows.numbers[-FOOT_ROWS:].tolist()]
    foot = table.slice(max(0, table.num_rows - FOOT_ROWS)).to_pylist()
    for number, row in zip(numbers[-len(foot) :], foot, strict=True):
        words = [(name, cell) for name, cell in row.items() if any(map(str.isalpha, cell))]
        # A total's row has no other words, and its own word is no category of the column.
        if len(words) == 1 and re.match(_TOTAL, words[0][1], re.IGNORECASE):
            name, word = words[0]
            if pc.sum(pc.equal(table[name], word)).as_py() == 1:
                cell = Cell(source, number, name, word)
                raise InputError(f"{cell}, so this is a row of totals. Remove the row.")
