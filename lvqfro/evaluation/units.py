"""Units: rows that must stay on one side of a split, because they share a group or are equal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.picking import scramble
from lvqfro.errors import InputError, find_column
from lvqfro.settings import EvidenceSettings
from lvqfro.table.hashing import NULL_HASH, hash_rows
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes, is_ordered, is_scalar

CHANCE_TWINS = 0.1  # equal rows to expect per row by chance, above which they are no duplicates
COMMON_SHARE = 0.05  # of the table, above which equal rows are a common case, not duplicates


def split_columns(settings: EvidenceSettings, schema: pa.Schema) -> tuple[str | None, str | None]:
    """The group and time columns, as the table spells them."""
    group, time = (
        find_column(name, schema.names) if name else None
        for name in (settings.group_column, settings.time_column)
    )
    if group is not None and not (is_scalar(kind := schema.field(group).type) or _is_bytes(kind)):
        raise InputError(f"The group column {group!r} holds {kind}. Name a column of IDs.")
    if time is not None and not is_ordered(kind := schema.field(time).type):
        raise InputError(
            f"The time column {time!r} holds {kind}. Name a column of dates, times or numbers."
        )
    return group, time


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.uuid()) or pa.types.is_fixed_size_binary(
        kind
    )


@dataclass(frozen=True)
class Units:
    """Gives each row its unit's key. Keys are random by the seed, so they also shuffle units."""

    columns: list[str]  # rows that are equal in these form a unit
    loose: Ints  # hashes whose rows are each a unit of their own all the same
    seed: int

    def keys(self, table: pa.Table, row_numbers: Ints) -> Ints:
        hashes = hash_rows(table, self.columns)
        alone = np.isin(hashes, self.loose)
        return scramble(np.where(alone, row_numbers.astype(np.uint64), hashes), self.seed)


def group_units(group: str, seed: int) -> Units:
    """Rows with no group belong together no more than any others."""
    return Units([group], pd.util.hash_array(np.array([NULL_HASH])), seed)


def duplicate_units(found: Survey, features: list[str], seed: int) -> Units:
    """Equal rows form a unit, unless the columns are so coarse that new data repeats rows too."""
    hashes, first, of_row = np.unique(
        hash_rows(found.sample, features), return_index=True, return_inverse=True
    )
    twins = float(found.table_rows)
    for name in features:
        counts = np.bincount(as_codes(found.sample[name])[0][first] + 1)
        twins *= float(counts @ (counts - 1) + 1) / len(first) ** 2
        if twins < CHANCE_TWINS:
            rows = np.bincount(of_row, found.weights)
            return Units(features, hashes[rows > max(COMMON_SHARE * found.table_rows, 10)], seed)
    return Units([], np.zeros(1, np.uint64), seed)


def positions(keys: Ints | Floats, weights: Floats) -> Floats:
    """Each row's place from 0 to 1 when rows are ordered by key. Equal keys share their middle."""
    of_row = np.unique(keys, return_inverse=True)[1]
    sizes = np.bincount(of_row, weights)
    return np.asarray(((np.cumsum(sizes) - sizes / 2) / sizes.sum())[of_row])


def stratified_positions(keys: Ints, labels: Ints, weights: Floats) -> Floats:
    """Like `positions`, but any stretch holds its share of each class.

    A unit with several classes is placed among the units of its rarest one.
    """
    units, of_row = np.unique(keys, return_inverse=True)
    places = np.full(len(units), np.nan)
    for label in np.argsort(np.bincount(labels, weights), kind="stable"):
        rows = np.flatnonzero((labels == label) & np.isnan(places[of_row]))
        places[of_row[rows]] = positions(keys[rows], weights[rows])
    return places[of_row]
