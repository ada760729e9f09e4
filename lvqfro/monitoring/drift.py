"""How far each column's distribution has moved between two sets of rows, and which way."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from lvqfro.monitoring.measuring import shared_columns
from lvqfro.records.manifest import ColumnDrift
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.table.arrays import Floats

PRACTICAL_DISTANCE = 0.1  # a smaller one is not worth a look, however certain it is
PRACTICAL_CLASS_FACTOR = 2.0  # a rare class matters when it doubles or halves
FALSE_ALARM_RATE = 0.01  # for a whole table whose rows come from an unchanged population
NAMED_CATEGORY_ROWS = 5  # a rarer category could point to a person, so no text names it
MOST_NAMED_CLASSES = 3
TESTS_PER_COLUMN = 3  # at most


class Sizes(NamedTuple):
    """The rows of the earlier and of the later sample."""

    old: float
    new: float


class Shift(NamedTuple):
    """The largest difference between two samples in the share of some set of values."""

    distance: float
    noise: float  # the distance that sampling alone may give
    change: str


def column_drifts(
    old: SourceStatistics, new: SourceStatistics, source: SourceStatistics
) -> list[ColumnDrift]:
    """No text names a category that tonight's `source` lacks, as it may have been erased."""
    present = {column.name: column.categories.keys() for column in source.columns}
    pairs = shared_columns(old, new)
    rate = _rate_per_test(len(pairs))
    sizes = Sizes(old.sampled_rows, new.sampled_rows)
    drifts = []
    for before, now in pairs:
        shifts = list(_shifts(before, now, sizes, rate, present[now.name]))
        distance = max(shift.distance for shift in shifts)
        changes = [
            shift.change
            for shift in shifts
            if shift.distance > max(PRACTICAL_DISTANCE, shift.noise)
        ]
        drifts.append(_drift(now.name, distance, changes))
    return drifts


def column_distance(old: ColumnStatistics, new: ColumnStatistics) -> float:
    # The sizes and the rate bear only on a shift's noise and its text, which are not wanted here.
    shifts = _shifts(old, new, Sizes(1, 1), FALSE_ALARM_RATE, nameable=())
    return max(shift.distance for shift in shifts)


def class_drift(target: str, old: SourceStatistics, new: SourceStatistics) -> ColumnDrift:
    """The total variation distance of the class shares, and the classes that moved most."""
    old_shares = old.class_shares
    new_shares = new.class_shares
    labels = list(old_shares | new_shares)
    rate = _rate_per_test(len(new.columns)) / len(labels)
    if not old_shares or not new_shares:
        return _drift(target, 0.0, [])

    sizes = Sizes(sum(old.classes.values()), sum(new.classes.values()))
    moves = []
    distance = 0.0
    for label in labels:
        before = old_shares.get(label, 0.0)
        now = new_shares.get(label, 0.0)
        low = min(before, now)
        high = max(before, now)
        distance += (high - low) / 2
        matters = high - low > PRACTICAL_DISTANCE or high >= PRACTICAL_CLASS_FACTOR * low
        if matters and _log_likelihood_ratio(before, now, sizes) > math.log(2 / rate):
            moves.append((low / high, _moved(f"class {label!r}", before, now)))
    moves.sort()  # the class that changed by the largest factor comes first
    return _drift(target, distance, [text for _, text in moves[:MOST_NAMED_CLASSES]])


def _rate_per_test(columns: int) -> float:
    """The table's false alarm rate, shared among its columns' tests and the one of its target."""
    return FALSE_ALARM_RATE / (TESTS_PER_COLUMN * columns + 1)


def _drift(name: str, distance: float, changes: list[str]) -> ColumnDrift:
    return ColumnDrift(
        column=name, distance=round(distance, 4), drifted=bool(changes), change="; ".join(changes)
    )


def _shifts(
    old: ColumnStatistics,
    new: ColumnStatistics,
    sizes: Sizes,
    rate: float,
    nameable: Collection[str],
) -> Iterator[Shift]:
    """The shift of the nulls, and that of the other values if they can be compared."""
    yield Shift(
        distance=abs(old.null_share - new.null_share),
        noise=_noise(sizes, rate),
        change=_moved("nulls", old.null_share, new.null_share),
    )
    sizes = Sizes(sizes.old * (1 - old.null_share), sizes.new * (1 - new.null_share))
    if old.categories and new.categories:
        yield _category_shift(old.categories, new.categories, sizes, rate, nameable)
    elif earlier := comparable_quantiles(old, new):
        yield _quantile_shift(earlier, new.quantiles, not new.is_amount, _noise(sizes, rate))


def comparable_quantiles(old: ColumnStatistics, new: ColumnStatistics) -> list[float]:
    """The earlier quantiles in the later column's unit, or none if the two cannot be compared."""
    if len(old.quantiles) < 2 or len(new.quantiles) < 2:
        return []
    if old.kind == new.kind == "number":
        return old.quantiles
    if old.kind == new.kind == "time":
        return [value * old.seconds_per_unit / new.seconds_per_unit for value in old.quantiles]
    return []


def advances(old: ColumnStatistics, added: ColumnStatistics, growth: float) -> bool:
    """Whether added rows carry on a date or a counter, whose higher values are no news.

    `growth` is their number over that of the earlier rows.
    """
    earlier = comparable_quantiles(old, added)
    if not earlier:
        return False
    if added.is_date:
        return all(now >= before for before, now in zip(earlier, added.quantiles, strict=True))

    # A counter starts where it stopped, and grows about as fast as the table.
    starts_at_top = added.quantiles[0] >= earlier[-2]
    rise = added.quantiles[-1] - earlier[-1]
    reach = (earlier[-1] - earlier[0]) * (0.2 + 2 * growth)
    return starts_at_top and 0 < rise <= max(reach, 1)


def share_up_to(value: float, quantiles: list[float]) -> float:
    return max(bisect_right(quantiles, value) - 1, 0) / (len(quantiles) - 1)


def _shares_up_to(values: Floats, quantiles: list[float]) -> Floats:
    """`share_up_to` for many values at once."""
    steps = np.searchsorted(quantiles, values, "right") - 1
    return np.asarray(steps.clip(0) / (len(quantiles) - 1))


def _quantile_shift(old: list[float], new: list[float], are_times: bool, noise: float) -> Shift:
    """The Kolmogorov-Smirnov distance between two lists of quantiles."""

    def gap(value: float) -> float:
        return share_up_to(value, old) - share_up_to(value, new)

    values = np.concatenate([old, new])
    gaps = _shares_up_to(values, old) - _shares_up_to(values, new)
    widest_at = float(values[np.abs(gaps).argmax()])
    distance = abs(gap(widest_at))

    old_median = old[len(old) // 2]
    new_median = new[len(new) // 2]
    if are_times:
        change = f"values moved {'later' if gap(widest_at) > 0 else 'earlier'}"
    elif old_median != new_median and abs(gap(min(old_median, new_median))) >= distance / 2:
        change = _moved("the median", old_median, new_median, style=",.6g")
    else:  # the spread changed, or one tail
        old_above = 1 - share_up_to(widest_at, old)
        new_above = 1 - share_up_to(widest_at, new)
        change = _moved(f"the share above {widest_at:,.6g}", old_above, new_above, style=".0%")

    # Quantiles give a share only to within one of their steps.
    step = 1 / (min(len(old), len(new)) - 1)
    return Shift(distance, noise + step, change)


def _category_shift(
    old: dict[str, float],
    new: dict[str, float],
    sizes: Sizes,
    rate: float,
    nameable: Collection[str],
) -> Shift:
    """The total variation distance between two sets of category shares."""
    moves = {name: new.get(name, 0.0) - old.get(name, 0.0) for name in old | new}
    distance = max(_excess(old, new), _excess(new, old))
    # Among many categories chance finds a large total, but no large move of a single one.
    largest_move = max(abs(move) for move in moves.values())
    one_moved = largest_move > _noise(sizes, rate / len(moves))
    noise = 0.0 if one_moved else _noise(sizes, rate, len(moves))

    # The text tells of categories that came or went, if they make up most of the distance.
    changes = []
    directions = ((new, old, "new categories hold"), (old, new, "lost categories held"))
    for shares, others, text in directions:
        unmatched = [share for name, share in shares.items() if name not in others]
        others_list_all = math.isclose(sum(others.values()), 1)
        if len(unmatched) > 1 and sum(unmatched) > distance / 2 and others_list_all:
            changes.append(f"{len(unmatched):,} {text} {sum(unmatched):.1%} of the rows")

    # It also tells of the category that rose most, and of the one that fell most.
    ranked = sorted(moves, key=moves.__getitem__)
    for name in (ranked[-1], ranked[0]):
        before = old.get(name, 0.0)
        now = new.get(name, 0.0)
        if max(before * sizes.old, now * sizes.new) >= NAMED_CATEGORY_ROWS:
            subject = repr(name) if name in nameable else "a category"
            changes.append(_moved(subject, before, now))
    return Shift(distance, noise, ", ".join(changes) or "rare categories changed")


def _excess(shares: dict[str, float], others: dict[str, float]) -> float:
    """How much of `shares` the `others` cannot match: the total variation, if both list all.

    A category that `others` does not list may be among its rarer ones, so only the certain part
    counts.
    """
    remainder = max(0.0, 1 - sum(others.values()))
    rarest = min(others.values())
    unlisted = [share for name, share in shares.items() if name not in others]
    hidden = min(remainder, sum(min(share, rarest) for share in unlisted))
    differences = [share - others[name] for name, share in shares.items() if name in others]
    listed_excess = sum(max(0.0, difference) for difference in differences)
    return listed_excess + sum(unlisted) - hidden


def _noise(sizes: Sizes, rate: float, categories: int = 1) -> float:
    """Hoeffding's bound over the 2**categories sets. With 1, it is also the KS test's bound."""
    exponent = categories * math.log(2) - math.log(rate)
    return math.sqrt(exponent / 2 * sum(1 / max(size, 1) for size in sizes))


def _log_likelihood_ratio(old_share: float, new_share: float, sizes: Sizes) -> float:
    """Test two shares against a pooled one. Unlike Hoeffding's bound, it is sharp for rare ones."""
    pooled = (old_share * sizes.old + new_share * sizes.new) / sum(sizes)
    terms = []
    for share, size in ((old_share, sizes.old), (new_share, sizes.new)):
        for seen, expected in ((share, pooled), (1 - share, 1 - pooled)):
            if seen:
                terms.append(size * seen * math.log(seen / expected))
    return sum(terms)


def _moved(what: str, old: float, new: float, style: str = ".1%") -> str:
    return f"{what} {'rose' if new > old else 'fell'} from {old:{style}} to {new:{style}}"
