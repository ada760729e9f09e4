"""A version's rules and lineage, streamed into a few small arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lvqfro.errors import CheckFailed, LvqfroError
from lvqfro.versions import Version
from lvqfro.versions.profile import ColumnProfile

BATCH_ROWS = 262_144

Array = NDArray[Any]


@dataclass(frozen=True)
class StoredRules:
    """Each array has one entry per rule, by its number."""

    columns: list[ColumnProfile]
    texts: list[str]  # the terms of all columns
    terms: Array  # (rules, columns) of places in `texts`
    weights: Array
    real_rows: Array  # the parents of each rule's new rows
    new_rows: Array


def read_rules(version: Version) -> StoredRules:
    manifest = version.manifest
    columns = [c for c in manifest.source.profile if c.role in ("drawn", "category")]
    count = sum(each.rules for each in manifest.classes) if columns else 0
    texts: dict[str, int] = {}
    terms, weights = np.zeros(count * len(columns), np.int32), np.zeros(count)
    start = 0
    for batch in _batches(version, "rules", ["term", "weight"]) if count else ():
        term, stop = batch["term"], start + len(batch)
        places = [texts.setdefault(text, len(texts)) for text in term.dictionary.to_pylist()]
        terms[start:stop] = np.array(places, np.int32)[_numbers(term.indices)]
        firsts = np.arange(-start % len(columns), len(batch), len(columns))
        weights[(start + firsts) // len(columns)] = _numbers(batch["weight"])[firsts]
        start = stop
    by_rule = terms.reshape(count, len(columns))
    return StoredRules(columns, list(texts), by_rule, weights, *_count_rows(version, count))


def _count_rows(version: Version, rules: int) -> tuple[Array, Array]:
    """How many parents and how many new rows each rule has."""
    new_rows = np.zeros(rules, np.int64)
    rule_of: dict[int, int] = {}  # by parent
    for batch in _batches(version, "lineage", ["rule", "parent_row"]) if rules else ():
        made = batch.drop_null() if batch["rule"].null_count else batch
        rule, parent = _numbers(made["rule"]), _numbers(made["parent_row"])
        # A parent has one rule, and its new rows lie together.
        starts = np.flatnonzero(np.diff(parent, prepend=-1))
        np.add.at(new_rows, rule[starts], np.diff(starts, append=len(parent)))
        rule_of.update(zip(parent[starts].tolist(), rule[starts].tolist(), strict=True))
    return np.bincount(np.fromiter(rule_of.values(), np.int64), minlength=rules), new_rows


def _batches(version: Version, part: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """The row groups whose first column holds a value: real rows have no rule."""
    try:
        for location in version.files(part):
            with location.open() as stream:
                file = pq.ParquetFile(stream, read_dictionary=["term"] * ("term" in columns))
                place = file.schema_arrow.get_field_index(columns[0])
                for group in range(file.num_row_groups):
                    described = file.metadata.row_group(group)
                    counts = described.column(place).statistics
                    if not counts or counts.null_count != described.num_rows:
                        yield from file.iter_batches(BATCH_ROWS, [group], columns, False)
    except LvqfroError:
        raise
    except (OSError, pa.ArrowInvalid) as error:
        raise CheckFailed(
            f"Cannot read the {part} of version {version.number}: {error}. "
            "`lvqfro verify` shows what is damaged."
        ) from None


def _numbers(array: pa.Array) -> Array:
    return np.from_dlpack(array)  # `to_numpy` would import pandas
