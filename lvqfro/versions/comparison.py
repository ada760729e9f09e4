"""How a source differs from an earlier version's, judged from the manifests' profiles alone."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from lvqfro.errors import quoted
from lvqfro.versions.manifest import ClassCount, ColumnDrift, Comparison, Manifest, SourceRecord
from lvqfro.versions.profile import ColumnProfile, Histogram

PRACTICAL_DISTANCE = 0.1  # a smaller one is not worth a look, however sure it is
FALSE_ALARM_RATE = 0.01  # for a whole table whose rows come from an unchanged population
PROFILED_ROWS = 20_000  # a profile is made from a sample of at most about this size
TEMPORAL_TYPES = ("timestamp", "date", "time", "duration")


class Gap(NamedTuple):
    """The largest difference between two samples in the share of some set of values."""

    distance: float
    sizes: tuple[float, float]
    categories: int = 1  # with more of them, chance finds a larger gap
    rounding: float = 0.0  # what the stored summary may add to the distance

    def beyond_noise(self, false_alarm_rate: float) -> bool:
        # Hoeffding's bound over the 2**categories sets. With 1, it is also the KS test's bound.
        surprise = self.categories * math.log(2) - math.log(false_alarm_rate)
        noise = math.sqrt(surprise / 2 * sum(1 / max(size, 1) for size in self.sizes))
        return self.distance > noise + self.rounding


def compare(earlier: Manifest, source: SourceRecord, classes: list[ClassCount]) -> Comparison:
    old = {column.name: column for column in earlier.source.profile}
    new = {column.name: column for column in source.profile}
    shared = [(old[name], new[name]) for name in new if name in old]
    old_shares, new_shares = _shares(earlier.classes), _shares(classes)
    rows = earlier.source.rows, source.rows
    # pandas stores its index only when it is not a plain range, so that column comes and goes.
    lost_columns = [n for n in old if n not in new and not n.startswith("__index_level_")]

    breaks = []
    if lost_columns:
        breaks.append(f"The source has lost the {_named('column', 'columns', lost_columns)}.")
    if lost_classes := [label for label in old_shares if label not in new_shares]:
        breaks.append(f"The source has lost the {_named('class', 'classes', lost_classes)}.")
    if 2 * rows[1] < rows[0]:
        breaks.append(f"The source has {rows[1]:,} rows, under half of the earlier {rows[0]:,}.")

    drift = [_drift(*pair, rows, FALSE_ALARM_RATE / len(shared)) for pair in shared]
    return Comparison(
        previous=earlier.version,
        rows=rows,
        class_shares={
            label: (old_shares.get(label, 0.0), new_shares.get(label, 0.0))
            for label in old_shares | new_shares
        },
        added_columns=[name for name in new if name not in old],
        lost_columns=lost_columns,
        changed_types={a.name: (a.type, b.type) for a, b in shared if a.type != b.type},
        drift=sorted(drift, key=lambda column: (not column.drifted, -column.distance)),
        breaks=breaks,
    )


def _shares(classes: list[ClassCount]) -> dict[str, float]:
    total = sum(count.before for count in classes)
    return {count.label: count.before / total for count in classes if count.before}


def _named(one: str, several: str, names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if names[10:] else ""
    return f"{several if names[1:] else one} {quoted(names[:10])}{more}"


def _drift(
    old: ColumnProfile, new: ColumnProfile, rows: tuple[int, int], false_alarm_rate: float
) -> ColumnDrift:
    gaps = list(_gaps(old, new, (min(rows[0], PROFILED_ROWS), min(rows[1], PROFILED_ROWS))))
    return ColumnDrift(
        column=new.name,
        distance=round(max(gap.distance for gap in gaps), 4),
        drifted=any(
            gap.distance > PRACTICAL_DISTANCE and gap.beyond_noise(false_alarm_rate / len(gaps))
            for gap in gaps
        ),
    )


def _gaps(old: ColumnProfile, new: ColumnProfile, rows: tuple[int, int]) -> Iterator[Gap]:
    yield Gap(abs(old.empty_share - new.empty_share), rows)
    filled = rows[0] * (1 - old.empty_share), rows[1] * (1 - new.empty_share)
    # Dates and times are counted in their type's unit.
    same_unit = old.type == new.type or not any(
        column.type.startswith(TEMPORAL_TYPES) for column in (old, new)
    )
    a, b = old.histogram, new.histogram
    if a and b and a.categories and b.categories:
        yield Gap(max(_excess(a, b), _excess(b, a)), filled, len({*a.categories, *b.categories}))
    elif old.quantiles[1:] and new.quantiles[1:] and same_unit:
        step = 1 / (min(len(old.quantiles), len(new.quantiles)) - 1)
        yield Gap(_kolmogorov_smirnov(old.quantiles, new.quantiles), filled, rounding=step)


def _kolmogorov_smirnov(a: list[float], b: list[float]) -> float:
    def share_up_to(value: float, quantiles: list[float]) -> float:
        return max(bisect_right(quantiles, value) - 1, 0) / (len(quantiles) - 1)

    return max(abs(share_up_to(value, a) - share_up_to(value, b)) for value in a + b)


def _excess(a: Histogram, b: Histogram) -> float:
    """The share of `a` that `b` cannot match: the total variation, if both list all categories.

    A category that `b` does not list may hide in its rest, so only the certain part counts.
    """
    listed = dict(zip(b.categories, b.source, strict=True))
    shares = dict(zip(a.categories, a.source, strict=True))
    rest, rarest = max(0.0, 1 - sum(b.source)), min(b.source)
    unlisted = [share for name, share in shares.items() if name not in listed]
    hidden = min(rest, sum(min(share, rarest) for share in unlisted))
    common = sum(max(0.0, share - listed[name]) for name, share in shares.items() if name in listed)
    return common + sum(unlisted) - hidden
