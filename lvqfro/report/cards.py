"""Which columns and classes the report plots, so that it stays small and singles out no row."""

import math
from collections.abc import Mapping
from itertools import chain, groupby
from typing import NamedTuple

from lvqfro.records.manifest import ClassCount
from lvqfro.records.profile import ColumnProfile, Histogram
from lvqfro.report import column_plots
from lvqfro.report.rules import LEAST_SHARED_ROWS
from lvqfro.report.units import Units
from lvqfro.wording import percent, short_names

MOST_CLASSES = 3
MOST_CATEGORIES = 5  # on one card
# Over all plotted classes, to keep the page small:
MOST_SHAPES = 36
MOST_TERM_CARDS = 9
MOST_TERMS = 200


class CategoryShares(NamedTuple):
    name: str
    source: float
    real: float
    new: float


class ShapeCard(NamedTuple):
    column: str
    remarks: list[str]
    svg: str  # for numbers
    categories: list[CategoryShares]
    nulls: tuple[str, str] | None  # the shares of empty cells in real and in new rows, if any
    overlap: float  # of the class's real and new rows


class TermLine(NamedTuple):
    name: str
    colour: str
    low: str
    high: str


class TermCard(NamedTuple):
    column: str
    remarks: list[str]
    svg: str
    terms: list[TermLine]


class ClassCards(NamedTuple):
    label: str
    shapes: list[ShapeCard]  # those that best set the class apart come first
    terms: list[TermCard]
    columns: int  # how many there were to choose from


def class_cards(
    classes: list[ClassCount], columns: list[ColumnProfile], units: Mapping[str, Units]
) -> list[ClassCards]:
    """For the rarest raised classes."""
    raised = [c for c in classes if c.new_rows and c.before >= LEAST_SHARED_ROWS]
    shown = sorted(raised, key=lambda count: count.before)[:MOST_CLASSES]
    rows = sum(count.before for count in classes)
    found = [_cards(columns, units, count.label, len(shown), rows) for count in shown]
    return [cards for cards in found if cards.shapes]


def _cards(
    columns: list[ColumnProfile], units: Mapping[str, Units], label: str, classes: int, rows: int
) -> ClassCards:
    plottable = {c.name: bins for c in columns if (bins := c.histogram) and _can_plot(bins, label)}
    telling = sorted(plottable, key=lambda name: -plottable[name].contrast(label))
    unfaithful = sorted(plottable, key=lambda name: _overlap(plottable[name], label))
    # The least faithful columns take turns with the most telling, so that no flaw is left out.
    turns = dict.fromkeys(chain.from_iterable(zip(telling, unfaithful, strict=True)))
    shown = list(turns)[: MOST_SHAPES // classes]
    by_name = {column.name: column for column in columns}
    shapes = [_shape(by_name[name], label, units[name], rows) for name in telling if name in shown]

    drawn = [by_name[name] for name in telling if by_name[name].terms.get(label)]
    per_column = max((len(column.terms[label]) for column in drawn), default=1)
    drawn = drawn[: min(MOST_TERM_CARDS, MOST_TERMS // per_column) // classes]
    terms = [_term_card(column, label, units[column.name]) for column in drawn]
    return ClassCards(label, shapes, terms, len(plottable))


def _can_plot(bins: Histogram, label: str) -> bool:
    has_rows = bins.real_rows.get(label, 0) >= LEAST_SHARED_ROWS and label in bins.new
    return has_rows and bool(bins.edges or _category_shares(bins, label))


def _shape(column: ColumnProfile, label: str, units: Units, table_rows: int) -> ShapeCard:
    bins = column.histogram
    assert bins
    figures = _nulls(bins, label), _overlap(bins, label)
    if not bins.edges:
        return ShapeCard(column.name, [], "", _category_shares(bins, label), *figures)
    real = bins.real[label]
    source_rows = table_rows * (1 - column.empty_share)
    groups = pool_bins(real, bins.real_rows[label])
    # New rows lie near real ones, so their steps would give the same rows away.
    steps = (
        levelled(bins.source, source_rows, pool_bins(bins.source, source_rows)),
        levelled(real, bins.real_rows[label], groups),
        levelled(bins.new[label], math.inf, groups),
    )
    remarks = [units.note, "log scale" * bins.logarithmic]
    return ShapeCard(
        column.name, remarks, column_plots.histogram(bins, *steps, units), [], *figures
    )


def pool_bins(shares: list[float], rows: float) -> list[list[int]]:
    """Neighbouring bins in groups that hold enough rows, or all that lie between full bins."""
    counts = [round(share * rows) for share in shares]
    pooled = []
    for is_full, run in groupby(range(len(counts)), lambda at: counts[at] >= LEAST_SHARED_ROWS):
        places = list(run)
        if is_full or not any(counts[at] for at in places):
            pooled += [[at] for at in places]
            continue
        groups = [list[int]()]
        held = 0
        for at in places:
            if held >= LEAST_SHARED_ROWS:
                groups = [*groups, []]
                held = 0
            groups[-1].append(at)
            held += counts[at]
        if held < LEAST_SHARED_ROWS and groups[1:]:
            groups[-2:] = [groups[-2] + groups[-1]]
        pooled += groups
    return pooled


def levelled(shares: list[float], rows: float, groups: list[list[int]]) -> list[float]:
    """Each group's bins at their mean share, or at 0 if they hold too few rows."""
    steps = []
    for group in groups:
        total = sum(shares[at] for at in group)
        is_shown = total and total * rows > LEAST_SHARED_ROWS - 0.5
        steps += [total / len(group) if is_shown else 0.0] * len(group)
    return steps


def _nulls(bins: Histogram, label: str) -> tuple[str, str] | None:
    real = bins.real_nulls.get(label, 0)
    new = bins.new_nulls.get(label, 0)
    if not real and not new:
        return None
    is_few = 0 < round(bins.real_rows[label] * real / (1 - real)) < LEAST_SHARED_ROWS
    return f"under {LEAST_SHARED_ROWS} rows" if is_few else percent(real), percent(new)


def _overlap(bins: Histogram, label: str) -> float:
    """1 for equal shares, 0 for none in common. Nulls are a bin, and so is what is not listed."""
    sides = []
    for shares, nulls in ((bins.real, bins.real_nulls), (bins.new, bins.new_nulls)):
        null = nulls.get(label, 0)
        listed = [share * (1 - null) for share in shares[label]]
        sides.append([*listed, null, max(1 - null - sum(listed), 0)])
    return float(sum(map(min, *sides)))


def _category_shares(bins: Histogram, label: str) -> list[CategoryShares]:
    """The class's main categories, then all others. No line stands for only a few of its rows."""

    def rows(share: float) -> int:
        return round(share * bins.real_rows[label])

    listed = map(CategoryShares, bins.categories, bins.source, bins.real[label], bins.new[label])
    common = [each for each in listed if rows(each.real) >= LEAST_SHARED_ROWS]
    shown = sorted(common, key=lambda each: -each.real)[:MOST_CATEGORIES]
    # "99.3% are not pregnant" would give away the one who is.
    if 0 < rows(1 - sum(each.real for each in shown)) < LEAST_SHARED_ROWS:
        shown = shown[:-1]
    names = short_names((each.name for each in shown), 80)
    shown = [each._replace(name=names[each.name]) for each in shown]
    sides = CategoryShares._fields[1:]
    rest = [round(abs(1 - sum(getattr(each, side) for each in shown)), 5) for side in sides]
    return [*shown, CategoryShares("(others)", *rest)] if shown and any(rest) else shown


def _term_card(column: ColumnProfile, label: str, units: Units) -> TermCard:
    terms = column.terms[label]
    lines = [
        TermLine(
            term.name,
            column_plots.term_colour(place, len(terms)),
            *(bound.text for bound in units.bounds(term.low, term.high)),
        )
        for place, term in enumerate(terms)
        if term.low <= term.high  # otherwise no value of the column's grid lies in it
    ]
    remarks = [units.note, "log scale" * column.log_scale]
    return TermCard(column.name, remarks, column_plots.terms(terms, units), lines)
