"""A table's features as a DataFrame that boosting libraries take, alike for any rows."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import FeatureWarning, InputError, quoted
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.models.cells import LARGEST_NUMBER, UNKNOWN, Categories, Spelling, read_numbers
from lvqfro.table.models.inputs import as_arrow, as_named_table, find_labels
from lvqfro.table.models.usual import Usual
from lvqfro.table.values import as_codes, is_number, is_ordered, is_text, is_time, seconds_per_unit

if TYPE_CHECKING:  # a served model does without Pydantic
    from lvqfro.records.manifest import FeatureKind

# LightGBM refuses names with JSON's special characters, and XGBoost those with [, ] or <.
_REFUSED_IN_NAMES = re.compile(r'[\[\]{}":,<\x00-\x1f]')
MOST_NUMERIC_CATEGORIES = 100
# Dates move on, so only those this far from the training rows' are taken for a fault.
DATE_SLACK_SECONDS = 20 * 365 * 86_400
NEAR_EPOCH_SECONDS = 30 * 86_400


def feature_kinds(sample: pa.Table, columns: Sequence[Column]) -> dict[str, "FeatureKind"]:
    """Whether a model takes each column as a number or as a category."""
    categorical = Features(sample, list(columns)).categorical
    codes_as_numbers = set(numeric_codes(sample, columns))
    kinds: dict[str, FeatureKind] = {}
    for column, is_categorical in zip(columns, categorical, strict=True):
        kind = _value_type(sample[column.name].type)
        is_measured = (is_ordered(kind) or kind == pa.bool_()) and not is_categorical
        stays_a_number = is_measured or column.name in codes_as_numbers
        kinds[column.name] = "number" if stays_a_number else "category"
    return kinds


def numeric_codes(sample: pa.Table, columns: Sequence[Column]) -> list[str]:
    """The inferred categories that are many numbers, such as postcodes.

    An untuned model overfits them as categories, so they stay numbers.
    """
    names = []
    for column in columns:
        if column.role is not Role.CATEGORY or column.chosen:
            continue
        cells = sample[column.name]
        if is_number(cells.type):
            distinct = as_codes(cells)[1]
            if len(distinct) > MOST_NUMERIC_CATEGORIES:
                names.append(column.name)
    return names


@dataclass(frozen=True)
class FrameShape:
    """The columns of a model's input. It holds their types and categories, and no row."""

    schema: pa.Schema
    categories: dict[str, list[str]]  # by column, as text; other columns are numbers
    spellings: dict[str, Spelling] | None = None  # by column, if the source was text
    # By time column: the seconds that one unit counts in a frame, if not those of its type.
    frame_units: dict[str, float] | None = None
    usual: Usual | None = None  # without it, fresh rows are not checked

    @classmethod
    def of(
        cls, schema: pa.Schema, kinds: Mapping[str, "FeatureKind"], batches: Iterable[pa.Table]
    ) -> "FrameShape":
        """`batches` are the training rows, of which only the categorical columns are read."""
        seen = {name: set[str]() for name, kind in kinds.items() if kind == "category"}
        if seen:
            for batch in batches:
                for name, values in seen.items():
                    distinct = as_codes(batch[name])[1]
                    values.update(distinct.cast(pa.string()).to_pylist())
        # XGBoost refuses a categorical column without categories.
        categories = {name: sorted(values) for name, values in seen.items() if values}
        return cls(_value_schema(schema, kinds), categories)

    @classmethod
    def coded_as(cls, features: Features, schema: pa.Schema) -> "FrameShape":
        """The shape with the columns and codes of `features`, which gives the same matrix."""
        categories = {
            name: levels.cast(pa.string()).to_pylist()
            for name, levels in features.levels.items()
            if len(levels)
        }
        return cls(_value_schema(schema, features.names), categories)

    def checking(self, usual: Usual) -> "FrameShape":
        """The same shape, which warns of rows that are unlike the usual ones."""
        # Years and counters move on. A number that shrinks to under half has not just moved on.
        slack_above = (usual.high - usual.low) / 2
        slack_below = np.where(usual.low > 0, np.fmin(slack_above, usual.low / 2), slack_above)
        for place, kind in enumerate(self.schema.types):
            if _is_date(kind):
                slack_above[place] = DATE_SLACK_SECONDS / seconds_per_unit(kind)
                slack_below[place] = slack_above[place]
        widened = usual._replace(low=usual.low - slack_below, high=usual.high + slack_above)
        return replace(self, usual=widened)

    @cached_property
    def categorical(self) -> Flags:
        return np.array([name in self.categories for name in self.schema.names], bool)

    @cached_property
    def frame_names(self) -> list[str]:
        """The columns' names, with an underscore for each character that a library refuses."""
        names = []
        taken = set()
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
        """The rows as (rows, features), with each category as its place in `categories`."""
        table = as_named_table(rows)
        names = self.schema.names
        columns = [table[label] for label in find_labels(table, names, self.frame_names)]
        # An *own frame* is one that `frame` has made, or one with the same types.
        is_own_frame = isinstance(rows, pd.DataFrame) and self._is_own_frame(columns)

        matrix = np.empty((len(table), len(names)), order="F")
        for place, (name, column) in enumerate(zip(names, columns, strict=True)):
            if is_own_frame and is_time(self._types[place]) and name not in self.categories:
                matrix[:, place] = self._read_own_times(place, name, column)
            else:
                matrix[:, place] = self._read(place, name, column)
        if self.usual and is_own_frame:
            # Such a frame has already blanked its unknown categories.
            never_blank = self.categorical & (self.usual.blank_share == 0)
            matrix[np.isnan(matrix) & never_blank] = UNKNOWN
        elif self.usual and isinstance(table, pd.DataFrame):
            self._restore_null_words(matrix, self.usual)

        is_unknown = (matrix == UNKNOWN) & self.categorical
        matrix[is_unknown] = np.nan
        matrix.clip(-LARGEST_NUMBER, LARGEST_NUMBER, out=matrix)
        if self.usual:
            self.usual.warn_of_breaks(matrix, is_unknown.sum(axis=0), names)
        return matrix

    def model_input(self, rows: Any) -> Floats:
        """The matrix for a model of ours, which gets no blank that it has not learned."""
        matrix = self.matrix(rows)
        return self.usual.filled(matrix) if self.usual else matrix

    def frame_of_matrix(self, matrix: Floats) -> pd.DataFrame:
        columns = {}
        for place, name in enumerate(self.schema.names):
            cells = matrix[:, place]
            if name in self.categories:
                codes = np.nan_to_num(cells, nan=-1).astype(int)
                cells = pd.Categorical.from_codes(codes, dtype=self._dtypes[name])
            elif self._frame_factors[place] != 1:
                cells = cells * self._frame_factors[place]
            columns[self.frame_names[place]] = cells
        return pd.DataFrame(columns, index=pd.RangeIndex(len(matrix)), copy=False)

    def rows_of_matrix(self, matrix: Floats, source: pa.Schema) -> pa.Table:
        """The inverse of `matrix`: a table in the source's own types."""
        columns = {}
        for field, numbers in zip(self.schema, matrix.T, strict=True):
            cells = pa.array(numbers, from_pandas=True)
            if categories := self.categories.get(field.name):
                codes = cells.cast(pa.int32())
                values = pa.array(categories).cast(field.type)
                if pa.types.is_dictionary(source.field(field.name).type):
                    columns[field.name] = pa.DictionaryArray.from_arrays(codes, values)
                else:
                    columns[field.name] = values.take(codes)
            else:
                columns[field.name] = _floats_as_type(cells, field.type)
        return pa.table(columns)

    def _read(self, place: int, name: str, column: Any) -> Floats:
        kind = self._types[place]
        if _holds_plain_numbers(column) and name in self._plain_numbers:
            # This skips Arrow, since converting columns is most of what a single row costs.
            return np.asarray(column.to_numpy())
        cells = as_arrow(column)
        try:
            if name in self.categories:
                return self._categories[name].codes(cells)
            return read_numbers(cells, kind, self._spelling(name))
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                f"Column {name!r} holds {cells.type} here and {kind} in the training rows, "
                f"and cannot be converted: {error}."
            ) from None

    def _read_own_times(self, place: int, name: str, column: pd.Series) -> Floats:
        times = np.asarray(column.to_numpy() / self._frame_factors[place])
        # In a coarser unit, such as milliseconds, all dates seem to lie within weeks of 1970.
        kind = self._types[place]
        furthest = np.fmax.reduce(np.abs(times), initial=0) * seconds_per_unit(kind)
        if self.usual and _is_date(kind) and 0 < furthest < NEAR_EPOCH_SECONDS:
            warnings.warn(
                f"Column {name!r} holds numbers that stand for the first weeks of 1970, as after "
                "a change of unit. Give times, or ISO text.",
                FeatureWarning,
                stacklevel=4,
            )
        return times

    def _is_own_frame(self, columns: list[pd.Series]) -> bool:
        """Whether the columns have the types that `frame` gives, in which times are numbers."""
        return all(
            column.dtype == "category" or (column.dtype == "float64" and not is_text(kind))
            for column, kind in zip(columns, self._types, strict=True)
        )

    def _restore_null_words(self, matrix: Floats, usual: Usual) -> None:
        """pandas reads a category such as None as a null. Undo that where it is clear."""
        for place, name in enumerate(self.schema.names):
            lost_codes = self._categories[name].lost_by_pandas if name in self.categories else []
            if not lost_codes:
                continue
            codes = matrix[:, place]
            is_blank = np.isnan(codes)
            if not is_blank.any() or np.isin(codes, lost_codes).any():
                continue
            if len(lost_codes) == 1 and usual.blank_share[place] == 0:
                # Far more blanks than that category had are a broken feed, which gets a warning.
                if usual.could_be_category(place, lost_codes[0], is_blank.sum(), len(codes)):
                    codes[is_blank] = lost_codes[0]
                continue
            words = quoted(self.categories[name][code] for code in lost_codes)
            warnings.warn(
                f"Column {name!r} has blanks, and none of its categories {words}, which pandas "
                "reads as blanks. Read the file with keep_default_na=False.",
                FeatureWarning,
                stacklevel=4,
            )

    def _spelling(self, name: str) -> Spelling:
        return self.spellings[name] if self.spellings else Spelling()

    @cached_property
    def _types(self) -> list[pa.DataType]:
        return list(self.schema.types)

    @cached_property
    def _plain_numbers(self) -> set[str]:
        """The features that take any number as it is."""
        return {
            field.name
            for field in self.schema
            if is_number(field.type)
            and field.type != pa.float32()
            and field.name not in self.categories
        }

    @cached_property
    def _categories(self) -> dict[str, Categories]:
        return {
            name: Categories(known, self.schema.field(name).type, self._spelling(name))
            for name, known in self.categories.items()
        }

    @cached_property
    def _dtypes(self) -> dict[str, pd.CategoricalDtype]:
        return {name: _category_dtype(known) for name, known in self.categories.items()}

    @cached_property
    def _frame_factors(self) -> list[float]:
        """Per feature, what turns the matrix's number into the frame's."""
        units = self.frame_units or {}
        return [
            seconds_per_unit(field.type) / units[field.name] if field.name in units else 1.0
            for field in self.schema
        ]

    def __getstate__(self) -> dict[str, Any]:
        # What is cached can be worked out again, so no saved model depends on it.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


class _MeasuredInBytes(str):
    """A category's name for XGBoost 3.2, which cuts the names' UTF-8 bytes by their `len`."""

    def __len__(self) -> int:
        return len(self.encode())


def _category_dtype(names: list[str]) -> pd.CategoricalDtype:
    """Names stay as they are, since saved models go by them, but XGBoost must tell them apart."""
    joined = "".join(names).encode()
    offsets = accumulate(map(len, names), initial=0)  # in characters, which it takes for bytes
    as_xgboost_cuts = {joined[start:end] for start, end in pairwise(offsets)}
    if len(as_xgboost_cuts) == len(names):
        return pd.CategoricalDtype(names)
    return pd.CategoricalDtype(pd.Index(map(_MeasuredInBytes, names), dtype=object))


def class_codes(names: Sequence[str], counts: Sequence[int] | Ints) -> Ints:
    """For each class, in the labels' order: its number in the `y` that a model is given.

    Labels that count from 0 stay as they are. Otherwise the largest class is 0, so that a rare one
    is what libraries take for positive.
    """
    codes = np.arange(len(names))
    counts_from_zero = list(names) == [str(code) for code in codes]
    if counts_from_zero or list(names) == ["False", "True"]:
        return codes
    largest = np.argmax(counts)
    codes[:largest] += 1
    codes[largest] = 0
    return codes


def _floats_as_type(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if is_time(kind):
        return cells.cast(f"int{kind.bit_width}", safe=False).view(kind)
    if pa.types.is_decimal(kind):  # models take no decimals
        return cells
    if pa.types.is_integer(kind):
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:  # a fresh value that the type cannot hold
            return cells
    return cells.cast(kind, safe=False)


def _value_schema(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    """These columns, with each dictionary type replaced by the type of its values."""
    return pa.schema((name, _value_type(schema.field(name).type)) for name in names)


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _holds_plain_numbers(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"
