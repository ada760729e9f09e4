"""Refuses a sheet or text file that ends in totals, or in the middle of its last cell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import ReadSettings
from lvqfro.sources.raw import Cell, RawBatch

FOOT_ROWS = 5
FEWEST_ROWS = 10  # fewer do not show what a column's cells are like
OR_KEEP = "If the row is right as it is, set keep_last_rows."

_TOTAL = (
    r"^((grand |sub-? ?)?total[aeist]*|totaux|sum|summe|gesamt\w*|somme|suma|totaal|average|mean"
    r"|итого|合计|合計)( \(.*\))? ?:?$"
)


def check_last_rows(
    batches: Iterable[RawBatch], settings: ReadSettings, lacks_newline: Callable[[], bool] = bool
) -> Iterator[RawBatch]:
    """The batches, and then any error. `lacks_newline` is asked once they have all been read."""
    last: list[RawBatch] = []
    for batch in batches:
        last = [*last[-2:], batch] if len(batch.table) else last
        yield batch
    if not last or settings.keep_last_rows:
        return
    table, source = pa.concat_tables(batch.table for batch in last), last[0].origin.name
    numbers = np.concatenate([batch.numbers for batch in last])[-FOOT_ROWS:]
    for number, row in zip(numbers, table[-FOOT_ROWS:].to_pylist(), strict=True):
        words = [(name, cell) for name, cell in row.items() if any(map(str.isalpha, cell))]
        # A total's row has no other words, and its own word is no category of the column.
        if len(words) == 1 and re.match(_TOTAL, words[0][1], re.IGNORECASE):
            name, word = words[0]
            if pc.sum(pc.equal(table[name], word)).as_py() == 1:
                cell = Cell(source, number, name, word)
                raise InputError(
                    f"{cell}, so this looks like a row of totals. Remove it. {OR_KEEP}"
                )
    cells = table.columns[-1].to_pylist() if lacks_newline() else []
    if cells and _looks_cut(cells[-1], cells[:-1]):
        raise InputError(
            f"{Cell(source, numbers[-1], table.column_names[-1], cells[-1])}, and the file ends "
            f"there without a newline, so it looks cut off. Export or copy it again. {OR_KEEP}"
        )


def _looks_cut(last: str, others: Sequence[str]) -> bool:
    """Whether a column's last cell is only the start of one like the others."""
    seen = set(others)
    if last in seen or len(others) < FEWEST_ROWS:
        return False
    if not last or len(seen) <= len(others) / 3:  # categories
        return any(value.startswith(last) for value in seen)
    # Otherwise only a fixed format shows it: as many decimals, or as many characters, in each.
    formats = set(map(_ending, seen))
    return len(formats) == 1 and _ending(last) < min(formats)


def _ending(cell: str) -> tuple[bool, int]:
    decimals = re.search(r"[.,]\d*$", cell)
    return bool(decimals), len(decimals[0] if decimals else cell)
