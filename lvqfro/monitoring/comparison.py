"""How a source differs from an earlier version's."""

from typing import Any

from lvqfro.monitoring.breaks import lost_columns, source_breaks
from lvqfro.monitoring.drift import PRACTICAL_DISTANCE, advances, class_drift, column_drifts
from lvqfro.monitoring.statistics import read_statistics, shared_columns
from lvqfro.records.manifest import ColumnDrift, Comparison, Manifest, changed_settings
from lvqfro.records.statistics import SourceStatistics
from lvqfro.versions.catalog import Version


def compare(earlier: Version, later: Version) -> Comparison:
    """How the source and the settings of two stored versions differ."""
    old, new = earlier.manifest, later.manifest
    found = compare_statistics(
        old, read_statistics(earlier), read_statistics(later), new.target, new.settings
    )
    # Only the run had the rows, so the added ones are known against its own predecessor alone.
    if new.comparison and new.comparison.previous == earlier.number:
        return found.model_copy(update={"added_rows": new.comparison.added_rows})
    return found


def compare_statistics(
    earlier: Manifest,
    old: SourceStatistics,
    new: SourceStatistics,
    target: str,
    settings: dict[str, Any],
) -> Comparison:
    old_names, shares = {c.name for c in old.columns}, (old.class_shares, new.class_shares)
    return Comparison(
        previous=earlier.version,
        rows=(old.rows, new.rows),
        class_shares={
            label: (shares[0].get(label, 0.0), shares[1].get(label, 0.0))
            for label in shares[0] | shares[1]
        },
        added_columns=[column.name for column in new.columns if column.name not in old_names],
        lost_columns=lost_columns(old, new),
        changed_types={
            a.name: (a.type, b.type) for a, b in shared_columns(old, new) if a.type != b.type
        },
        drift=_drift(target, old, new),
        settings=changed_settings(earlier.settings, settings),
        breaks=source_breaks(old, new),
    )


def added_row_drift(
    target: str, old: SourceStatistics, added: SourceStatistics, hidden_share: float = 0.0
) -> list[ColumnDrift]:
    """The columns that drifted by more than the rows missing from the sample could explain."""
    expected = {
        b.name
        for a, b in shared_columns(old, added)
        if advances(a, b, added.rows / old.rows)
        and b.null_share <= a.null_share + PRACTICAL_DISTANCE
    }
    return [
        column
        for column in _drift(target, old, added)
        if column.drifted and column.column not in expected and column.distance > 2 * hidden_share
    ]


def _drift(target: str, old: SourceStatistics, new: SourceStatistics) -> list[ColumnDrift]:
    found = [*column_drifts(old, new), class_drift(target, old, new)]
    return sorted(found, key=lambda column: (not column.drifted, -column.distance))
