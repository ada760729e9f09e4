"""An earlier source as tonight's settings see its target.

A setting may move a numeric target's bounds, or turn it into classes and back. That must neither
look like a break nor hide one.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.monitoring.breaks import ENOUGH_ROWS
from lvqfro.monitoring.measuring import measure_rows
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.stored import Observed
from lvqfro.records.statistics import ColumnStatistics
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.target import Target
from lvqfro.table.values import as_codes, as_text, is_number


def restated(earlier: Observed, tonight: Observed, target: Target, kind: pa.DataType) -> Observed:
    """`target` is tonight's, and `kind` its type. Only a target that holds numbers can change."""
    if not (earlier.sample and is_number(kind) and _asks_for_other_strata(earlier, tonight)):
        return earlier
    old = earlier.statistics
    sample = _with_target_cells(earlier.sample, target.column, kind)
    if not sample:
        return earlier
    sample = sample.with_labels(_labels(sample.cells(target.column), target))
    picked = np.flatnonzero(sample.places <= sample.layout.share)

    # Only a numeric target has a column's statistics.
    columns = old.columns
    if not isinstance(target, NumericTarget):
        columns = [column for column in columns if column.name != target.column]
    elif target.column not in [column.name for column in columns]:
        unmeasured = ColumnStatistics(name=target.column, type=str(kind))
        columns = [*columns, *measure_rows(sample, picked, [unmeasured]).columns]

    # What the nights remember of the old strata does not hold for the new ones.
    forgotten: dict[str, Any] = {"class_shares": {}, "whole_class_shares": {}, "auc": None}
    update = {
        "classes": _class_counts(sample.take(picked), target),
        "columns": columns,
        "nights": [night.model_copy(update=forgotten) for night in old.nights],
    }
    return replace(earlier, sample=sample, statistics=old.model_copy(update=update))


def _asks_for_other_strata(earlier: Observed, tonight: Observed) -> bool:
    """Whether the bounds have moved, or a setting has turned a number into classes or back."""
    if bool(earlier.rare) == bool(tonight.rare):
        return earlier.rare != tonight.rare
    settings = {name: tonight.settings[name] for name in ("max_classes", "rare")}
    return any(earlier.settings.get(name, value) != value for name, value in settings.items())


def _with_target_cells(sample: RowSample, name: str, kind: pa.DataType) -> RowSample | None:
    """If the target had classes, its cells come from their labels. None if those are no numbers."""
    if sample.has_values(name):
        return sample
    try:
        return sample.with_cells(name, sample.labels.cast(kind))
    except pa.ArrowException:
        return None


def _labels(cells: pa.Array, target: Target) -> pa.Array:
    if isinstance(target, NumericTarget):
        return pa.array([*target.names, None], pa.string()).take(target.codes(cells))
    # Each value is a class, also one that tonight's source has lost.
    codes, values = as_codes(cells)
    names = pa.array([as_text(value) for value in values.to_pylist()], pa.string())
    return names.take(pa.array(codes, mask=codes < 0))


def _class_counts(picked: RowSample, target: Target) -> dict[str, int]:
    """The counts in the rows that were picked by hash, scaled up to their table."""
    scale = picked.layout.table_rows / max(len(picked), 1)
    sampled = Counter(picked.labels.drop_null().to_pylist())
    counts = {label: round(rows * scale) for label, rows in sampled.items()}

    # The sample may have missed a small class, which must not count as new. Nor does a stratum.
    for label, rows in zip(target.names, target.counts.tolist(), strict=True):
        if rows < ENOUGH_ROWS * scale or isinstance(target, NumericTarget):
            counts.setdefault(label, 0)
    return counts
