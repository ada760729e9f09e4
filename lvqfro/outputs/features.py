"""Which columns of a version a model learns from, also where its manifest does not say."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import reading
from lvqfro.records.manifest import FeatureKind
from lvqfro.records.profile import ColumnProfile
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.models.cells import Spelling
from lvqfro.table.models.frames import FrameShape, feature_kinds
from lvqfro.table.models.usual import Usual
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import is_scalar, is_text, plain, take_rows

# Release 0.2 let a model learn from some copied columns. These were its limits.
SAMPLED_ROWS = 20_000  # beside the rare ones
SHARED_CODES = 100  # the most values of an ID that is a code, such as a store's
ROWS_PER_SHARED_CODE = 20
LONGEST_CATEGORY = 60  # in bytes, on average
NAME_SHAPE = r"^\pL[\pL.'-]*,?( \pL[\pL.'-]*){1,3}$|@"
NAME_SHAPED_SHARE = 0.8  # of a column's first values, if it holds names or mail addresses
SHAPE_TESTED_VALUES = 1_000


def frame_shape(version: Version, all_categories: bool = False) -> FrameShape:
    """The categories are those of the training rows, so every part gets the same ones.

    With `all_categories`, numeric codes of many values are categories too.
    """
    kinds = version.manifest.features
    if kinds is None:
        kinds = _features_of_release_0_2(version)
    if all_categories:
        kinds = kinds | dict.fromkeys(version.manifest.numeric_codes, "category")
    categorical = [name for name, kind in kinds.items() if kind == "category"]
    with reading(f"version {version.number}"):
        # Where the user dropped real rows, a new row may have a category that only those had.
        table = parquet_table(version.files("data"))
        if version.manifest.stores_all_rows:
            table = version.real_rows()["data"]
        shape = FrameShape.of(table.schema, kinds, table.batches(categorical))
    return _as_source_had_it(shape, version)


def for_fresh_rows(shape: FrameShape, version: Version) -> FrameShape:
    """The shape, reading text as the version's source wrote it, and warning of odd rows."""
    shape = _as_source_had_it(shape, version)
    matrix = shape.matrix(first_rows(version, shape))
    usual = Usual.of(matrix, shape.categorical)

    # The first rows give typical values, but the profile covers the whole table.
    profiles = {column.name: column for column in version.manifest.source.profile}
    for place, name in enumerate(shape.schema.names):
        profile = profiles[name]
        usual.blank_share[place] = profile.empty_share or usual.blank_share[place]
        usual.low[place] = -np.inf if profile.minimum is None else profile.minimum
        usual.high[place] = np.inf if profile.maximum is None else profile.maximum
    return shape.checking(usual)


def first_rows(version: Version, shape: FrameShape) -> pa.Table:
    """The features of a bounded number of real rows."""
    with reading(f"version {version.number}"):
        first_file = parquet_table(version.files("data")[:1])
        return next(first_file.batches(shape.schema.names))


def _as_source_had_it(shape: FrameShape, version: Version) -> FrameShape:
    manifest = version.manifest
    spellings = {name: Spelling.of(name, manifest.source.reading) for name in shape.schema.names}
    return replace(shape, spellings=spellings, frame_units=manifest.time_units)


def _features_of_release_0_2(version: Version) -> dict[str, FeatureKind]:
    manifest = version.manifest
    sample = version.read("data")[: manifest.real_rows]
    rare_rows = len(sample) - max(count.real_rows for count in manifest.classes)
    size = min(len(sample), rare_rows + SAMPLED_ROWS)
    sample = take_rows(sample, np.linspace(0, len(sample) - 1, size).astype(int))

    columns = []
    for column in manifest.source.profile:
        is_feature = column.role in (Role.DRAWN, Role.CATEGORY)
        if manifest.split and column.role == Role.PARENT:
            is_feature = _is_code(column, sample[column.name])
        if is_feature:
            columns.append(Column(column.name, Role(column.role), column.reason))
    return feature_kinds(sample, columns)


def _is_code(column: ColumnProfile, cells: pa.ChunkedArray) -> bool:
    """Whether many rows share each value. The reason's text is all that such a manifest has."""
    if column.reason not in ("named like an ID", "an ID or free text") or not is_scalar(cells.type):
        return False
    values = plain(cells).drop_null()
    named = ColumnName(column.name)
    distinct = len(pc.unique(values))
    is_shared = len(values) >= ROWS_PER_SHARED_CODE * distinct
    if named.is_id:
        is_place = named.mentions_place_or_kind and distinct < len(values) / 2
        return (is_place or (is_shared and distinct <= SHARED_CODES)) and not named.mentions_person
    if distinct > len(values) / 2:
        return False
    if not is_text(values.type):
        return True

    mean_length = pc.mean(pc.binary_length(values)).as_py()
    if mean_length > LONGEST_CATEGORY or named.is_personal:
        return False
    is_name_shaped = pc.match_substring_regex(values[:SHAPE_TESTED_VALUES], NAME_SHAPE)
    holds_names = pc.mean(is_name_shaped).as_py() > NAME_SHAPED_SHARE or named.ends_in_name
    return is_shared or not holds_names
