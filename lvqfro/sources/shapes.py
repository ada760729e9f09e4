"""What all the cells of a column look like, in little memory.

A cell's shape is its text with each digit as 9, except a leading zero: 72.5 and 13.0 are both
99.9, and 007 is 099. A million numbers or dates have a few dozen shapes, so only the counting of
shapes has to be vectorised, and the rules that judge them are plain Python.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.sources.raw import Cell
from lvqfro.table.text import NULL_MARKERS

MOST_SHAPES = 5_000  # a column with more is text
SHAPE_BYTES = 100  # a longer shape is cut off
FEW_VALUES = 20

_NINES = bytes.maketrans(b"012345678", b"999999999")


class ColumnShapes:
    def __init__(self, column: str) -> None:
        self.column = column
        self.counts: Counter[str] = Counter()  # by shape
        self.examples: dict[str, Cell] = {}  # the first cell of each shape, in the file's order
        self.null_markers: list[str] = []  # those that occur
        self.is_varied = False  # whether it has too many shapes to be anything but text
        self.values: set[str] = set()  # all of them, while they are few

    @property
    def has_few_values(self) -> bool:
        return len(self.values) <= FEW_VALUES

    def first_outside(self, shapes: Collection[str]) -> Cell | None:
        """The first cell that has none of these shapes."""
        return next((cell for shape, cell in self.examples.items() if shape not in shapes), None)

    def add(self, cells: pa.Array, file: str, rows: np.ndarray) -> None:
        """Counts a batch's shapes. `rows` has the number of each cell's row in the file."""
        if self.is_varied or not len(cells):
            return
        cells = cells.fill_null("")
        if self.has_few_values:
            self.values.update(pc.unique(cells)[: FEW_VALUES + 1].to_pylist())
        shapes = _shapes(cells).dictionary_encode()
        if len(shapes.dictionary) + len(self.counts) > 2 * MOST_SHAPES:
            self.is_varied = True
            return

        codes = shapes.indices.to_numpy()
        counts = np.bincount(codes).tolist()
        # Codes are given out in order, so each first appears where their maximum rises.
        first_positions = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(counts)))
        texts = (shape.decode(errors="replace") for shape in shapes.dictionary.to_pylist())
        for shape, count, first in zip(texts, counts, first_positions, strict=True):
            if shape.lower() in NULL_MARKERS:
                if shape not in self.null_markers:
                    self.null_markers.append(shape)
                continue
            self.counts[shape] += count
            if shape not in self.examples:
                value = cells[first].as_py()[:SHAPE_BYTES]
                self.examples[shape] = Cell(file, int(rows[first]), self.column, value)
        self.is_varied = len(self.counts) > MOST_SHAPES


def _shapes(cells: pa.Array) -> pa.Array:
    """The shape of each cell, as bytes."""
    # Arrow keeps all cells in one buffer, in which cell i runs from offsets[i] to offsets[i + 1].
    _, offset_buffer, data = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)
    offsets = offsets[cells.offset : cells.offset + len(cells) + 1]
    # Two spaces are added, so that looking past an empty last cell stays within the buffer.
    text = bytes(data[offsets[0] : offsets[-1]]) + b"  "
    offsets = offsets - offsets[0]
    original = np.frombuffer(text, np.uint8)
    shaped = np.frombuffer(bytearray(text.translate(_NINES)), np.uint8)

    # A leading zero is put back. It may follow a sign, and signs come before the digits in ASCII.
    starts = offsets[:-1]
    has_sign = original[starts] < ord("0")
    first_digits = starts + has_sign
    is_zero = original[first_digits] == ord("0")
    shaped[first_digits[is_zero]] = ord("0")

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(shaped)]
    shapes = pa.Array.from_buffers(pa.binary(), len(cells), buffers)
    if np.diff(offsets).max() > SHAPE_BYTES:
        return pc.binary_slice(shapes, 0, SHAPE_BYTES)
    return shapes
