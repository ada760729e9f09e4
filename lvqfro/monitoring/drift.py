"""How far each column's distribution has moved between two sets of rows, and which way."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from lvqfro.monitoring.measuring import shared_columns
from lvqfro.records.manifest import ColumnDrift
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics

PRACTICAL_DISTANCE = 0.1  # a smaller one is not worth a look, however certain it is
PRACTICAL_CLASS_FACTOR = 2.0  # a rare class matters when it doubles or halves
FALSE_ALARM_RATE = 0.01  # for a whole table whose rows come from an unchanged population
NAMED_CATEGORY_ROWS = 5  # a rarer category could point to a person, so no text names it

Sizes = tuple[float, float]  # of the earlier and the later sample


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
    # Each column has up to three tests, and the target has one.
    rate = FALSE_ALARM_RATE / (3 * len(pairs) + 1)
    found = []
    for a, b in pairs:
        shifts = list(_shifts(a, b, (old.sampled_rows, new.sampled_rows), rate, present[b.name]))
        changes = [s.change for s in shifts if s.distance > max(PRACTICAL_DISTANCE, s.noise)]
        found.append(_drift(b.name, max(shift.distance for shift in shifts), changes))
    return found


def column_distance(old: ColumnStatistics, new: ColumnStatistics) -> float:
    return max(shift.distance for shift in _shifts(old, new, (1, 1), FALSE_ALARM_RATE, ()))


def class_drift(target: str, old: SourceStatistics, new: SourceStatistics) -> ColumnDrift:
    a = old.class_shares
    b = new.class_shares
    sizes = sum(old.classes.values()), sum(new.classes.values())
    rate = FALSE_ALARM_RATE / (3 * len(new.columns) + 1) / len(a | b)
    moves = []
    distance = 0.0
    for label in a | b if a and b else ():
        shares = a.get(label, 0.0), b.get(label, 0.0)
        low, high = sorted(shares)
        distance += (high - low) / 2
        matters = high - low > PRACTICAL_DISTANCE or high >= PRACTICAL_CLASS_FACTOR * low
        if matters and _log_likelihood_ratio(shares, sizes) > math.log(2 / rate):
            moves.append((low / high, _moved(f"class {label!r}", *shares)))
    return _drift(target, distance, [text for _, text in sorted(moves)[:3]])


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
    nulls = old.null_share, new.null_share
    yield Shift(abs(nulls[0] - nulls[1]), _noise(sizes, rate), _moved("nulls", *nulls))
    sizes = sizes[0] * (1 - nulls[0]), sizes[1] * (1 - nulls[1])
    if old.categories and new.categories:
        yield _category_shift(old.categories, new.categories, sizes, rate, nameable)
    elif earlier := comparable_quantiles(old, new):
        yield _quantile_shift(earlier, new.quantiles, not new.is_amount, _noise(sizes, rate))


def comparable_quantiles(old: ColumnStatistics, new: ColumnStatistics) -> list[float]:
    """The earlier quantiles in the later column's unit, or none if the two cannot be compared."""
    if not old.quantiles[1:] or not new.quantiles[1:]:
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
    if added.quantiles[0] < earlier[-2] or added.quantiles[-1] <= earlier[-1]:
        return False
    # A counter starts where it stopped, and grows about as fast as the table.
    reach = (earlier[-1] - earlier[0]) * (0.2 + 2 * growth)
    return added.quantiles[-1] - earlier[-1] <= max(reach, 1)


def share_up_to(value: float, quantiles: list[float]) -> float:
    return max(bisect_right(quantiles, value) - 1, 0) / (len(quantiles) - 1)


def _quantile_shift(a: list[float], b: list[float], times: bool, noise: float) -> Shift:
    """The Kolmogorov-Smirnov distance."""
    old = np.array(a)
    new = np.array(b)
    values = np.concatenate([old, new])
    below = [(q.searchsorted(values, "right") - 1).clip(0) / (len(q) - 1) for q in (old, new)]
    widest = float(values[np.abs(below[0] - below[1]).argmax()])

    def gap(value: float) -> float:
        return share_up_to(value, a) - share_up_to(value, b)

    distance = abs(gap(widest))
    medians = (a[len(a) // 2], b[len(b) // 2])
    if times:
        change = f"values moved {'later' if gap(widest) > 0 else 'earlier'}"
    elif medians[0] != medians[1] and abs(gap(min(medians))) >= distance / 2:
        change = _moved("the median", *medians, style=",.6g")
    else:  # the spread changed, or one tail
        above = 1 - share_up_to(widest, a), 1 - share_up_to(widest, b)
        change = _moved(f"the share above {widest:,.6g}", *above, style=".0%")
    return Shift(distance, noise + 1 / (min(len(a), len(b)) - 1), change)


def _category_shift(
    a: dict[str, float], b: dict[str, float], sizes: Sizes, rate: float, nameable: Collection[str]
) -> Shift:
    """The total variation distance."""
    moves = {name: b.get(name, 0.0) - a.get(name, 0.0) for name in a | b}
    distance = max(_excess(a, b), _excess(b, a))
    # Among many categories chance finds a large total, but no large move of a single one.
    one_moved = max(map(abs, moves.values())) > _noise(sizes, rate / len(moves))
    noise = 0.0 if one_moved else _noise(sizes, rate, len(moves))

    changes = []
    for ours, theirs, text in ((b, a, "new categories hold"), (a, b, "lost categories held")):
        only = [share for name, share in ours.items() if name not in theirs]
        if only[1:] and sum(only) > distance / 2 and math.isclose(sum(theirs.values()), 1):
            changes.append(f"{len(only):,} {text} {sum(only):.1%} of the rows")
    ranked = sorted(moves, key=moves.__getitem__)
    for name in (ranked[-1], ranked[0]):
        shares = a.get(name, 0.0), b.get(name, 0.0)
        if max(shares[0] * sizes[0], shares[1] * sizes[1]) >= NAMED_CATEGORY_ROWS:
            changes.append(_moved(repr(name) if name in nameable else "a category", *shares))
    return Shift(distance, noise, ", ".join(changes) or "rare categories changed")


def _excess(a: dict[str, float], b: dict[str, float]) -> float:
    """The share of `a` that `b` cannot match: the total variation, if both list all categories.

    A category that `b` does not list may be among its rarer ones, so only the certain part counts.
    """
    rest = max(0.0, 1 - sum(b.values()))
    rarest = min(b.values())
    unlisted = [share for name, share in a.items() if name not in b]
    hidden = min(rest, sum(min(share, rarest) for share in unlisted))
    common = sum(max(0.0, share - b[name]) for name, share in a.items() if name in b)
    return common + sum(unlisted) - hidden


def _noise(sizes: Sizes, rate: float, categories: int = 1) -> float:
    """Hoeffding's bound over the 2**categories sets. With 1, it is also the KS test's bound."""
    exponent = categories * math.log(2) - math.log(rate)
    return math.sqrt(exponent / 2 * sum(1 / max(size, 1) for size in sizes))


def _log_likelihood_ratio(shares: tuple[float, float], sizes: Sizes) -> float:
    """Of two rates against a common one. Unlike Hoeffding's bound, it is sharp for rare classes."""
    common = (shares[0] * sizes[0] + shares[1] * sizes[1]) / sum(sizes)
    return sum(
        size * seen * math.log(seen / expected)
        for share, size in zip(shares, sizes, strict=True)
        for seen, expected in ((share, common), (1 - share, 1 - common))
        if seen
    )


def _moved(what: str, old: float, new: float, style: str = ".1%") -> str:
    return f"{what} {'rose' if new > old else 'fell'} from {old:{style}} to {new:{style}}"
