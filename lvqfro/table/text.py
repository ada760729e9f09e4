"""Cells of text, as both the readers and a served model must understand them."""

import string
import unicodedata
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

ASCII_PADDING = string.whitespace + "\0"  # fixed-width exports pad with NUL
PADDING = ASCII_PADDING + "\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"

_NINES = str.maketrans("012345678", "9" * 9)

# These mean null among numbers, dates and flags. Among words they are words.
NULL_MARKERS = {
    *("", "?", "-", "--", "–", "—", ".", "\\n"),
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
}


class Parser(NamedTuple):
    """One way to read a column of strings."""

    type: pa.DataType
    parse: Callable[[pa.Array], pa.Array]  # gives null for a cell that it cannot read
    notes: Mapping[str, str] = {}  # for the manifest


def shape_of(text: str) -> str:
    """A cell's *shape* is its text with each digit as 9, so that 72.5 and 13.0 are alike."""
    return text.translate(_NINES)


def trim(text: str) -> str:
    """Strip the padding and store accents in one way, so that no category splits in two."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def trim_cells(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return pc.ascii_trim(cells, ASCII_PADDING)
    # Python does this, because Arrow's utf8_normalize decomposes accents in some versions.
    values = pc.unique(cells).drop_null()
    trimmed = pa.array(map(trim, values.to_pylist()), pa.string())
    return trimmed.take(pc.index_in(cells, values))
