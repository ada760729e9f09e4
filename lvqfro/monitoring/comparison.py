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
    return compare_whole(*(read_observed(each, with_sample=False) for each in (earlier, later)))


def compare_whole(earlier: Observed, later: Observed) -> Comparison:
    old = earlier.statistics
    new = later.statistics
    old_names = {c.name for c in old.columns}
    shares = (old.class_shares, new.class_shares)
    nights = [night.whole_distances for night in old.nights]
    drift = []
    for column in find_drift(later.target, old, new, new):
        usual = [night[column.column] for night in nights if column.column in night]
        drift.append(column if is_unusual(column.distance, usual) else _ordinary(column))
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
            a.name: (a.type, b.type)
            for a, b in shared_columns(old, new)
            if _logical_type(a.type) != _logical_type(b.type)
        },
        drift=sorted(drift, key=lambda column: (not column.drifted, -column.distance)),
        settings=changed_settings(earlier.settings, later.settings),
        breaks=[finding.text for finding in table_breaks(old, new, later.target)],
    )


def find_drift(
    target: str, old: SourceStatistics, new: SourceStatistics, source: SourceStatistics
) -> list[ColumnDrift]:
    """The furthest first. `new` describes tonight's whole `source`, or some of its rows."""
    # Dates and counters that go on have not drifted.
    expected = {
        b.name
        for a, b in shared_columns(old, new)
        if advances(a, b, new.rows / old.rows) and b.null_share <= a.null_share + PRACTICAL_DISTANCE
    }
    found = [*column_drifts(old, new, source), class_drift(target, old, new)]
    found = [_ordinary(column) if column.column in expected else column for column in found]
    # A numeric target is measured both as a column and by its strata. The stronger finding stays.
    strongest = {c.column: c for c in sorted(found, key=lambda c: (c.drifted, c.distance))}
    return sorted((c for c in found if strongest[c.column] is c), key=lambda c: -c.distance)


def _ordinary(column: ColumnDrift) -> ColumnDrift:
    return column.model_copy(update={"drifted": False, "change": ""})


def _logical_type(name: str) -> str:
    """An Arrow type's name without how its values are laid out, which depends on the writer."""
    name = re.sub(r"dictionary<values=(.+?), indices=\w+, ordered=\w+>", r"\1", name)
    return re.sub(r"large_|_view|\b(item|element): ", "", name)
