"""What a row is recognized by, from one night to the next: its ID, its cells and its label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.settings import Settings
from lvqfro.synthesis.planning import holds_keys, key_column
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.grids import EXACT
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.hashing import NULL, NULL_HASH, hash_rows
from lvqfro.table.survey import Survey
from lvqfro.table.values import (
    Values,
    as_numbers,
    is_number,
    is_time,
    plain,
    seconds_per_unit,
    take,
)

SPARE_COLUMNS = 3  # rows stay recognizable when so many of their most telling columns change
MOST_COLUMNS = 64
# Without an ID, the ledger holds as many columns as fit in these cells, and at least so many.
REMEMBERED_CELLS = 32_000_000
LEAST_REMEMBERED_COLUMNS = 16
KEY_COLUMNS = 10
TIED_SHARE = 0.0002  # of the sampled rows. A small sample shows few of a large table's ties
COUNTED_ROWS = 20_000  # enough to rank columns by their number of values


@dataclass(frozen=True)
class Identities:
    """Hashes, one per row in each array."""

    ids: Ints  # NULL where a row has none
    labels: Ints
    cells: dict[str, Ints]  # by column, the most telling first

    @classmethod
    def of(cls, ids: Ints | None, labels: Ints, cells: dict[str, Ints]) -> "Identities":
        """Take hashes from `hash_cells`. Half of each is enough, as a row has several."""
        return cls(
            np.full(len(labels), NULL) if ids is None else ids,
            labels.astype(np.uint32),
            {name: hashes.astype(np.uint32) for name, hashes in cells.items()},
        )

    @classmethod
    def join(cls, parts: Sequence["Identities"]) -> "Identities":
        """The rows of all parts, in the first part's columns. One that a part lacks is 0 there."""

        def column(name: str) -> Ints:
            pieces = [part.cells.get(name, np.zeros(len(part), np.uint32)) for part in parts]
            return np.concatenate(pieces)

        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.labels for part in parts]),
            {name: column(name) for name in parts[0].cells},
        )

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints) -> "Identities":
        cells = {name: hashes[rows] for name, hashes in self.cells.items()}
        return Identities(self.ids[rows], self.labels[rows], cells)

    def shared_columns(self, other: "Identities") -> list[str]:
        return [name for name in self.cells if name in other.cells]

    def without_ids(self, where: Flags | bool = True) -> "Identities":
        return replace(self, ids=np.where(where, NULL, self.ids))

    def shares_id(self) -> Flags:
        """For each row: whether another has the same ID, as a customer's rows do in a panel."""
        return np.asarray(pd.Series(self.ids).duplicated(keep=False) & (self.ids != NULL))

    def without_cells(self, where: Flags) -> "Identities":
        """These rows' hashes become 0, so a row that is matched to one counts as edited."""
        cells = {name: np.where(where, 0, hashes) for name, hashes in self.cells.items()}
        return replace(self, cells=cells)

    def keys(self, names: Sequence[str], rows: Ints | None = None) -> Ints:
        """A number per row, equal for rows that are equal in these columns."""
        count = len(self) if rows is None else len(rows)
        keys = np.zeros(count, np.uint64)
        for name in names:
            keys += self.cells[name] if rows is None else self.cells[name][rows]
            keys *= NULL_HASH  # any large odd number mixes
            keys ^= keys >> np.uint64(32)
        return keys


def hash_cells(cells: Values) -> Ints:
    """A hash of each value that outlasts a change of type, as of integers to floats."""
    values = cells if pa.types.is_floating(cells.type) else plain(cells)
    if is_time(values.type):
        milliseconds = np.round(as_numbers(values) * seconds_per_unit(values.type) * 1000)
        return _hash_numbers(milliseconds)
    if is_number(values.type) and not pa.types.is_integer(values.type):
        numbers = as_numbers(values)
        hashes = _hash_numbers(numbers)
        if pa.types.is_decimal(values.type):  # a long ID has more digits than a float
            long = np.abs(numbers) >= EXACT
            bits = [int(value) % 2**64 for value in values.filter(long).to_pylist()]
            hashes[long] = pd.util.hash_array(np.array(bits, np.uint64))
        return hashes
    if not holds_keys(values.type):
        values = pc.if_else(values.is_null(), None, 1)  # only whether a cell is null counts
    if values.type == pa.bool_():
        values = values.cast(pa.int8())
    return hash_rows(pa.table({"cells": values}), ["cells"])


def _hash_numbers(numbers: Floats) -> Ints:
    """A whole number gets the hash that `hash_rows` gives that integer."""
    with np.errstate(invalid="ignore", over="ignore"):
        integers = numbers.astype(np.int64)
        whole = (numbers == integers) & (np.abs(numbers) < 2.0**63)
        # An export may round a fraction's last digits in another way.
        fractions = numbers.astype(np.float32).astype(np.float64).view(np.int64)
    bits = np.where(whole, integers, fractions).view(np.uint64)
    bits[np.isnan(numbers)] = NULL_HASH
    return np.asarray(pd.util.hash_array(bits))


def is_pandas_index(name: str) -> bool:
    """pandas stores its index only when it is not a plain range, so that column comes and goes."""
    return name.startswith("__index_level_")


def rank_columns(survey: Survey, roles: Sequence[Column], apart: str | None) -> dict[str, float]:
    """The columns that can tell rows apart, with the bits that each gives, the most first."""
    rows = np.arange(0, len(survey.sample), len(survey.sample) // COUNTED_ROWS + 1)
    passed_over = {apart, *_index_columns(survey)}
    bits = {}
    for column in roles:
        if column.role is not Role.DROP and column.name not in passed_over:
            hashes = hash_cells(take(survey.sample[column.name], rows))
            _, counts = np.unique(hashes, return_counts=True)
            chance_of_equal_cells = counts @ counts / len(rows) ** 2
            bits[column.name] = -float(np.log2(chance_of_equal_cells))
    return dict(sorted(bits.items(), key=lambda item: -item[1]))


def telling_columns(bits: dict[str, float], rows: int, spare: int = SPARE_COLUMNS) -> list[str]:
    """The fewest of these that tell so many rows apart, even without the first `spare`."""
    names = list(bits)
    # There are about rows**2 pairs of rows, and hardly any of them may be equal by chance.
    needed_bits = 2 * np.log2(max(rows, 2))
    running_bits = np.cumsum([bits[name] for name in names[spare:]])
    enough = int(np.searchsorted(running_bits, needed_bits)) + 1
    return names[: min(spare + enough, MOST_COLUMNS)]


def remembered_columns(bits: dict[str, float], rows: int, has_id: bool) -> list[str]:
    """Those that the ledger holds. Without an ID, any column may be the one that stays the same."""
    telling = telling_columns(bits, rows)
    if has_id:
        return telling
    affordable = max(REMEMBERED_CELLS // rows, LEAST_REMEMBERED_COLUMNS)
    room = max(min(affordable, MOST_COLUMNS) - len(telling), 0)

    # The most telling columns are often the ones that change, so the rest are spread over all.
    others = list(bits)[len(telling) :]
    places = np.linspace(0, len(others) - 1, min(room, len(others))).round().astype(int)
    return telling + [others[place] for place in places]


def choose_id_column(
    survey: Survey, roles: Sequence[Column], settings: Settings, earlier: str | None
) -> str | None:
    """The user's, or the one used before, or a copied column in which every value differs."""
    if named := key_column(settings.id_column, "ID", survey.sample.schema):
        return named
    kept = {column.name for column in roles if column.role is not Role.DROP}
    if earlier in kept - _index_columns(survey) and holds_keys(survey.sample[earlier].type):
        return earlier
    taken = settings.group_column, settings.time_column, settings.weight_column
    return _find_id_column(survey, roles, {name.strip().casefold() for name in taken})


def row_key(
    survey: Survey, roles: Sequence[Column], settings: Settings, earlier: Sequence[str]
) -> list[str]:
    """Columns that a row is known by without a ledger.

    That is its ID. Otherwise it is the first that tells the rows apart of: the `earlier` key, the
    first few columns by name, and all columns.
    """
    if id_column := choose_id_column(survey, roles, settings, None):
        return [id_column]
    names = {column.name for column in roles} - _index_columns(survey)
    usable = sorted(name for name in names if holds_keys(survey.sample[name].type))

    def count_distinct(key: Sequence[str]) -> int:
        return len(pd.unique(hash_rows(survey.sample, key)))

    enough = (1 - TIED_SHARE) * count_distinct(usable)
    for key in (earlier, usable[:KEY_COLUMNS]):
        if key and set(key) <= set(usable) and count_distinct(key) >= enough:
            return list(key)
    return usable


def _find_id_column(survey: Survey, roles: Sequence[Column], taken: Collection[str]) -> str | None:
    indexes = _index_columns(survey)

    def identifies(name: str) -> bool:
        if name.strip().casefold() in taken or name in indexes:
            return False
        return not is_time(survey.sample[name].type) and _all_differ(survey, name)

    # Columns with "id" in their name are tried first.
    names = [column.name for column in roles if column.role is Role.PARENT]
    names.sort(key=lambda name: "id" not in ColumnName(name).words)
    return next(filter(identifies, names), None)


def _all_differ(survey: Survey, name: str) -> bool:
    cells = survey.sample[name]
    if not holds_keys(cells.type) or cells.null_count:
        return False
    return len(pd.unique(hash_rows(survey.sample, [name]))) == len(cells)


def _index_columns(survey: Survey) -> set[str]:
    """Stored indexes and row numbers, which change with the rows' order."""
    names = survey.sample.column_names
    indexes = set()
    for name in names:
        named = ColumnName(name)
        is_stored = is_pandas_index(name) or named.phrase == "index" or named.words[0] == "unnamed"
        # A line or a rank that repeats is an ordinary feature.
        if is_stored or (named.may_count_rows and _all_differ(survey, name)):
            indexes.add(name)
    # In a CSV file the index has no name, so our reader numbers that column alone.
    if "column_1" in names and "column_2" not in names:
        indexes.add("column_1")
    return indexes
