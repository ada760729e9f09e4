"""Fresh cells, however another reader has typed them, as the values that the training rows had."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.table import dates
from lvqfro.table.arrays import Floats
from lvqfro.table.numbers import number_parsers, number_shape
from lvqfro.table.text import NULL_MARKERS, shape_of, trim
from lvqfro.table.values import as_codes, as_numbers, is_number, is_ordered, is_text, is_time, plain

UNKNOWN = -1  # the code of a category that the training rows lack
# XGBoost reads numbers as float32, and refuses infinite ones.
LARGEST_NUMBER = float(np.finfo(np.float32).max)
ISO_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f"]
# The words that `pandas.read_csv` turns into nulls by default.
PANDAS_NULLS = frozenset(
    {"NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "None", "NULL", "null", "NaN", "nan"}
)


@dataclass(frozen=True)
class Spelling:
    """How the source wrote one column as text."""

    decimal_mark: str = "."
    unit: str = ""
    date_formats: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, reading: Mapping[str, Any]) -> "Spelling":
        """From the decisions that a manifest records about reading its source."""
        notes = reading.get("columns", {}).get(name, {})
        formats = notes["date_format"].split(" or ") if "date_format" in notes else []
        return cls(reading.get("decimal", "."), notes.get("unit", ""), tuple(formats))


def read_numbers(cells: pa.Array, kind: pa.DataType, spelling: Spelling) -> Floats:
    """As floats, with times in the unit of `kind`. Raises ValueError for cells of another kind."""
    if cells.null_count == len(cells) or not (is_ordered(kind) or kind == pa.bool_()):
        return np.full(len(cells), np.nan)
    if is_time(kind) or not is_number(cells.type):
        cells = _converted(cells, kind, spelling)
    if cells.type == pa.bool_():
        cells = cells.cast(pa.int8())
    numbers = as_numbers(cells)
    if kind == pa.float32():
        # A double is rounded, as it was when the training rows were stored.
        numbers = numbers.clip(-LARGEST_NUMBER, LARGEST_NUMBER).astype(np.float32)
    return numbers


@dataclass(frozen=True)
class Categories:
    """One column's categories, and the ways to find a fresh value among them."""

    names: list[str]  # as text; a category's code is its place here
    kind: pa.DataType
    spelling: Spelling = field(default_factory=Spelling)

    def codes(self, cells: pa.Array) -> Floats:
        """NaN for a null, and UNKNOWN for a value that is no category."""
        value_of_cell, values = as_codes(cells)
        code_of_value = np.array([*self._codes_of_values(values), np.nan])  # a null's place is -1
        return code_of_value[value_of_cell]

    @cached_property
    def lost_by_pandas(self) -> list[int]:
        """The codes of the categories that `pandas.read_csv` reads as nulls."""
        return [code for code, name in enumerate(self.names) if name in PANDAS_NULLS]

    def _codes_of_values(self, values: pa.Array) -> list[float]:
        if not is_text(self.kind):
            try:
                converted = _converted(values, self.kind, self.spelling)
                values = plain(converted.cast(self.kind))
            except (pa.ArrowInvalid, ValueError):
                # A value that the type cannot hold is a new one. Each is tried alone to find it.
                if len(values) == 1:
                    return [UNKNOWN]
                singles = (values.slice(place, 1) for place in range(len(values)))
                return [self._codes_of_values(single)[0] for single in singles]
        elif is_number(values.type):  # pandas reads the code "007" as 7
            return [self._by_number.get(number, UNKNOWN) for number in as_numbers(values)]
        elif values.type == pa.bool_():  # and "True" as a flag, where no row says "Unknown"
            return [self._by_word.get(str(flag).lower(), UNKNOWN) for flag in values.to_pylist()]
        return [self._code_of_text(text) for text in values.cast(pa.string()).to_pylist()]

    def _code_of_text(self, text: str | None) -> float:
        if text in self._by_name:
            return self._by_name[text]
        trimmed = trim(text or "")
        return self._by_trimmed_name.get(trimmed, UNKNOWN) if trimmed else np.nan

    @cached_property
    def _by_name(self) -> dict[Hashable, int]:
        return self._index(str)

    @cached_property
    def _by_trimmed_name(self) -> dict[Hashable, int]:
        return self._index(trim)

    @cached_property
    def _by_word(self) -> dict[Hashable, int]:
        return self._index(str.lower)

    @cached_property
    def _by_number(self) -> dict[Hashable, int]:
        return self._index(_as_float)

    def _index(self, key_of: Callable[[str], Hashable]) -> dict[Hashable, int]:
        """Each category's code by its key. A key that two share, as 7 and 007 do, names neither."""
        keys = [key_of(name) for name in self.names]
        counts = Counter(keys)
        return {key: code for code, key in enumerate(keys) if counts[key] == 1}


def _as_float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _converted(cells: pa.Array, kind: pa.DataType, spelling: Spelling) -> pa.Array:
    """The cells in the training rows' type. Numbers parsed from text keep the parser's type."""
    if cells.type == kind:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if is_text(cells.type):
        value_of_cell, values = as_codes(cells)
        parsed = _parsed(values.to_pylist(), kind, spelling)
        return parsed.take(pa.array(value_of_cell, mask=value_of_cell < 0))
    if is_time(kind) and not is_time(cells.type):
        raise ValueError("a number does not say which unit it counts. Give times, or ISO text")
    # A finer time or a double is rounded, as it was when the training rows were stored.
    is_rounded = is_time(kind) or pa.types.is_floating(kind)
    return plain(cells.cast(kind, safe=not is_rounded))


def _parsed(texts: list[str], kind: pa.DataType, spelling: Spelling) -> pa.Array:
    """Parse with the readers' own parsers, so that a cell means what it meant in the source."""
    trimmed = [trim(text) for text in texts]
    with_nulls = [None if text.lower() in NULL_MARKERS else text for text in trimmed]
    cells = pa.array(with_nulls, pa.string())
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if is_number(kind):
        parsed = _parsed_numbers(cells, spelling)
    elif pa.types.is_duration(kind):
        parsed = pa.array(pd.to_timedelta(cells.to_pandas())).cast(kind, safe=False)
    elif is_time(kind):
        parsed = _parsed_times(cells, kind, spelling)
    else:
        parsed = cells.cast(kind)
    if parsed.null_count > cells.null_count:
        example = cells.filter(parsed.is_null()).drop_null()[0].as_py()
        raise ValueError(f"{example[:40]!r} is not written as the source's cells were")
    return parsed


def _parsed_numbers(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Null where a cell is no number, or has another unit than the source's."""
    shapes = set[str]()
    readable: list[str | None] = []
    for text in cells.to_pylist():
        shape = shape_of(text or "")
        number = number_shape(shape, spelling.decimal_mark)
        if number and number.unit in ("", spelling.unit):
            shapes.add(shape)
            readable.append(text)
        else:
            readable.append(None)
    if not shapes:
        return pa.nulls(len(cells), pa.float64())
    widest_parser = number_parsers(shapes, spelling.decimal_mark)[-1]
    return widest_parser.parse(pa.array(readable, pa.string()))


def _parsed_times(cells: pa.Array, kind: pa.DataType, spelling: Spelling) -> pa.Array:
    """Parse each cell in the source's format, or else in ISO's."""
    if pa.types.is_time(kind):
        formats = [*spelling.date_formats, *ISO_CLOCKS]
        finest = pa.time64("us")
    else:
        formats = [*spelling.date_formats, dates.ISO]
        is_nanoseconds = getattr(kind, "unit", "") == "ns"
        finest = pa.timestamp("ns" if is_nanoseconds else "us", "UTC")
    return dates.format_parser(formats, finest).parse(cells).cast(kind, safe=False)
