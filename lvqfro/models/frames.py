"""A table's features as a DataFrame that boosting libraries take, alike for any rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.columns.features import Features
from lvqfro.columns.roles import Column
from lvqfro.core.arrays import Floats, Ints
from lvqfro.errors import InputError, quoted
from lvqfro.records.manifest import FeatureKind
from lvqfro.table.values import as_codes, as_numbers, is_number, is_ordered, is_text, is_time, plain

# LightGBM refuses names with JSON's special characters, and XGBoost those with [, ] or <.
_REFUSED_IN_NAMES = re.compile(r'[\[\]{}":,<\x00-\x1f]')
# XGBoost reads numbers as float32, and refuses infinite ones.
LARGEST_NUMBER = float(np.finfo(np.float32).max)


def feature_kinds(sample: pa.Table, columns: Sequence[Column]) -> dict[str, FeatureKind]:
    coded = Features(sample, list(columns)).categorical

    def is_measured(kind: pa.DataType) -> bool:
        return is_ordered(kind) or kind == pa.bool_()

    return {
        column.name: "number"
        if is_measured(_value_type(sample[column.name].type)) and not is_coded
        else "category"
        for column, is_coded in zip(columns, coded, strict=True)
    }


@dataclass(frozen=True)
class FrameShape:
    """The columns of a model's input. It holds their types and categories, and no row."""

    schema: pa.Schema
    categories: dict[str, list[str]]  # by column, as text; other columns are numbers

    @classmethod
    def of(
        cls, schema: pa.Schema, kinds: Mapping[str, FeatureKind], batches: Iterable[pa.Table]
    ) -> "FrameShape":
        """`batches` are the training rows, of which only the categorical columns are read."""
        seen = {name: set[str]() for name, kind in kinds.items() if kind == "category"}
        for batch in batches if seen else []:
            for name, values in seen.items():
                values.update(as_codes(batch[name])[1].cast(pa.string()).to_pylist())
        # XGBoost refuses a categorical column without categories.
        categories = {name: sorted(values) for name, values in seen.items() if values}
        return cls(pa.schema((n, _value_type(schema.field(n).type)) for n in kinds), categories)

    @classmethod
    def coded_as(cls, features: Features, schema: pa.Schema) -> "FrameShape":
        """With the same columns and codes, so that both give the same matrix."""
        levels = {
            name: found.cast(pa.string()).to_pylist() for name, found in features.levels.items()
        }
        fields = ((name, _value_type(schema.field(name).type)) for name in features.names)
        return cls(pa.schema(fields), {name: found for name, found in levels.items() if found})

    @property
    def frame_names(self) -> list[str]:
        """The columns' names, with an underscore for each character that a library refuses."""
        names, taken = [], set()
        for name in self.schema.names:
            name = _REFUSED_IN_NAMES.sub("_", name) or "_"
            while name.replace(" ", "_") in taken:  # as LightGBM compares them
                name += "_"
            names.append(name)
            taken.add(name.replace(" ", "_"))
        return names

    def frame(self, rows: Any) -> pd.DataFrame:
        """Numbers as floats, and categories as pandas' own. An unknown category becomes null."""
        frame = self.frame_of_matrix(self.matrix(rows))
        return frame.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else frame

    def matrix(self, rows: Any) -> Floats:
        """With each category as its place in `categories`."""
        cells = self._columns(rows)
        matrix = np.empty((len(rows), len(self.schema)), order="F")
        for place, field in enumerate(self.schema):
            try:
                if known := self.categories.get(field.name):
                    matrix[:, place] = _category_codes(cells[field.name], field.type, known)
                else:
                    matrix[:, place] = _numbers(cells[field.name], field.type)
            except (pa.ArrowException, ValueError) as error:
                raise InputError(
                    f"Column {field.name!r} holds {cells[field.name].type} here and {field.type} "
                    f"in the training rows, and cannot be converted: {error}"
                ) from None
        return matrix

    def frame_of_matrix(self, matrix: Floats) -> pd.DataFrame:
        columns = {}
        for name, shown, cells in zip(self.schema.names, self.frame_names, matrix.T, strict=True):
            if known := self.categories.get(name):
                cells = pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(int), known)
            columns[shown] = cells
        return pd.DataFrame(columns, index=pd.RangeIndex(len(matrix)), copy=False)

    def rows_of_matrix(self, matrix: Floats, source: pa.Schema) -> pa.Table:
        """In the source's own types."""
        columns = {}
        for field, numbers in zip(self.schema, matrix.T, strict=True):
            cells, kind = pa.array(numbers, from_pandas=True), field.type
            if known := self.categories.get(field.name):
                codes, values = cells.cast(pa.int32()), pa.array(known).cast(kind)
                is_dictionary = pa.types.is_dictionary(source.field(field.name).type)
                cells = (
                    pa.DictionaryArray.from_arrays(codes, values)
                    if is_dictionary
                    else values.take(codes)
                )
            elif is_time(kind):
                cells = cells.cast(f"int{kind.bit_width}", safe=False).view(kind)
            elif not pa.types.is_decimal(kind):  # models take no decimals
                cells = cells.cast(kind, safe=False)
            columns[field.name] = cells
        return pa.table(columns)

    def _columns(self, rows: Any) -> dict[str, pa.Array]:
        """The features of a pandas, Polars or Arrow table, under their own names or a frame's."""
        if not isinstance(rows, pd.DataFrame | pa.Table):
            try:
                rows = pa.table(rows)
            except (TypeError, ValueError):
                raise InputError(
                    f"Give the rows as a table with named columns, not as {type(rows).__name__}."
                ) from None
        labels = rows.column_names if isinstance(rows, pa.Table) else rows.columns
        present, names = {str(label): label for label in labels}, self.schema.names
        sought = self.frame_names if present.keys() >= set(self.frame_names) else names
        sought = names if present.keys() >= set(names) else sought
        if missing := [name for name in sought if name not in present]:
            raise InputError(f"The rows lack the columns {quoted(missing)}.")
        return {name: as_arrow(rows[present[key]]) for name, key in zip(names, sought, strict=True)}


def class_codes(names: Sequence[str], counts: Sequence[int] | Ints) -> Ints:
    """For each class, in the labels' order: its number in the `y` that a model is given.

    Labels that count from 0 stay as they are. Otherwise the largest class is 0, so that a rare one
    is what libraries take for positive.
    """
    codes = np.arange(len(names))
    if list(names) in (list(map(str, codes)), ["False", "True"]):
        return codes
    largest = np.argmax(counts)
    return np.where(codes == largest, 0, codes + (codes < largest))


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def as_arrow(column: Any) -> pa.Array:
    if isinstance(column, pd.Series):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException:  # numbers and text in one column
            column = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    return plain(column)


def _converted(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cells that another reader has typed in its own way, in the type of the training rows."""
    if cells.type == kind:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if is_text(cells.type) and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        cells = pa.array(pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True))
    # A finer time or a double is rounded, as it was when the training rows were stored.
    return plain(cells.cast(kind, safe=not (is_time(kind) or pa.types.is_floating(kind))))


def _numbers(cells: pa.Array, kind: pa.DataType) -> Floats:
    if cells.null_count == len(cells) or not (is_ordered(kind) or kind == pa.bool_()):
        return np.full(len(cells), np.nan)
    if not is_number(cells.type):
        cells = _converted(cells, kind)
    numbers = as_numbers(cells.cast(pa.int8()) if cells.type == pa.bool_() else cells)
    if kind == pa.float32():
        numbers = numbers.astype(np.float32).astype(float)
    return np.asarray(np.clip(numbers, -LARGEST_NUMBER, LARGEST_NUMBER))


def _category_codes(cells: pa.Array, kind: pa.DataType, known: list[str]) -> Floats:
    codes, values = as_codes(cells)
    categories = pa.array(known)
    if is_text(kind) and is_number(values.type):
        # pandas reads the code "007" as 7.
        values = values.cast(pa.float64(), safe=False)
        categories = pa.array(pd.to_numeric(known, errors="coerce"), pa.float64())
    else:
        values = plain(_converted(values, kind)).cast(pa.string())
    return np.append(as_numbers(pc.index_in(values, categories)), np.nan)[codes]
