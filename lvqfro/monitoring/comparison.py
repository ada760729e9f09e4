"""How a source differs from an earlier version's, by their statistics."""

import re

from lvqfro.monitoring.drift import PRACTICAL_DISTANCE, advances, class_drift, column_drifts
from lvqfro.monitoring.measuring import shared_columns
from lvqfro.monitoring.stored import Observed, read_observed
from lvqfro.monitoring.table_breaks import lost_columns, table_breaks
from lvqfro.monitoring.usual import is_unusual
from lvqfro.outputs.catalog import Version
from lvqfro.records.manifest import ColumnDrift, Comparison, changed_settings
from lvqfro.records.statistics import SourceStatistics


def compare(earlier: Version, later: Version) -> Comparison:
    """Say how the source and the settings of two stored versions differ.

    Parameters
    ----------
    earlier, later : Version
        As `Store.get` gives them.

    Returns
    -------
    Comparison
        The one that the run of `later` made, if it compared with `earlier`. Otherwise it covers
        the whole sources only, and no added rows.
    """
    stored = later.manifest.comparison
    if stored and stored.previous == earlier.number:
        return stored
    old = read_observed(earlier, with_sample=False)
    new = read_observed(later, with_sample=False)
    return compare_whole(old, new)


def compare_whole(earlier: Observed, later: Observed) -> Comparison:
    old = earlier.statistics
    new = later.statistics

    # A distance is drift only if it is well beyond those that earlier nights had.
    nights = [night.whole_distances for night in old.nights]
    drift = []
    for column in find_drift(later.target, old, new, new):
        usual = [night[column.column] for night in nights if column.column in night]
        drift.append(column if is_unusual(column.distance, usual) else _ordinary(column))
    drift.sort(key=lambda column: (not column.drifted, -column.distance))

    old_shares = old.class_shares
    new_shares = new.class_shares
    class_shares = {
        label: (old_shares.get(label, 0.0), new_shares.get(label, 0.0))
        for label in old_shares | new_shares
    }
    old_names = {column.name for column in old.columns}
    added_columns = [column.name for column in new.columns if column.name not in old_names]
    changed_types = {
        before.name: (before.type, now.type)
        for before, now in shared_columns(old, new)
        if _logical_type(before.type) != _logical_type(now.type)
    }
    return Comparison(
        previous=earlier.version,
        rows=(old.rows, new.rows),
        class_shares=class_shares,
        added_columns=added_columns,
        lost_columns=lost_columns(old, new),
        changed_types=changed_types,
        drift=drift,
        settings=changed_settings(earlier.settings, later.settings),
        breaks=[finding.text for finding in table_breaks(old, new, later.target)],
    )


def find_drift(
    target: str, old: SourceStatistics, new: SourceStatistics, source: SourceStatistics
) -> list[ColumnDrift]:
    """Each column's drift, the furthest first. `new` describes all or some rows of `source`."""
    # Dates and counters that go on have not drifted, unless they gained nulls.
    advancing = set()
    for before, now in shared_columns(old, new):
        keeps_nulls = now.null_share <= before.null_share + PRACTICAL_DISTANCE
        if advances(before, now, new.rows / old.rows) and keeps_nulls:
            advancing.add(now.name)
    drifts = [*column_drifts(old, new, source), class_drift(target, old, new)]
    drifts = [_ordinary(drift) if drift.column in advancing else drift for drift in drifts]

    # A numeric target is measured both as a column and by its strata. The stronger finding stays.
    weakest_first = sorted(drifts, key=lambda drift: (drift.drifted, drift.distance))
    strongest = {drift.column: drift for drift in weakest_first}
    drifts = [drift for drift in drifts if strongest[drift.column] is drift]
    return sorted(drifts, key=lambda drift: -drift.distance)


def _ordinary(column: ColumnDrift) -> ColumnDrift:
    return column.model_copy(update={"drifted": False, "change": ""})


def _logical_type(name: str) -> str:
    """An Arrow type's name without how its values are laid out, which depends on the writer."""
    name = re.sub(r"dictionary<values=(.+?), indices=\w+, ordered=\w+>", r"\1", name)
    return re.sub(r"large_|_view|\b(item|element): ", "", name)
