"""Which columns and classes the report plots, so that it stays small and singles out no row."""

import math
from collections.abc import Iterable, Mapping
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
    """A category's share of the source's rows, and of one class's real and new rows."""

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
    """The cards of the rarest classes that got new rows."""
    raised = [count for count in classes if count.new_rows and count.before >= LEAST_SHARED_ROWS]
    shown = sorted(raised, key=lambda count: count.before)[:MOST_CLASSES]
    table_rows = sum(count.before for count in classes)
    by_class = [_cards(columns, units, count.label, len(shown), table_rows) for count in shown]
    return [cards for cards in by_class if cards.shapes]


def _cards(
    columns: list[ColumnProfile],
    units: Mapping[str, Units],
    label: str,
    shown_classes: int,
    table_rows: int,
) -> ClassCards:
    by_name = {column.name: column for column in columns}
    plottable = {
        column.name: column.histogram
        for column in columns
        if column.histogram and _can_plot(column.histogram, label)
    }

    # The columns that best set the class apart take turns with those whose new rows match the real
    # ones least, so that no flaw is left out.
    by_contrast = sorted(plottable, key=lambda name: -plottable[name].contrast(label))
    by_overlap = sorted(plottable, key=lambda name: _overlap(plottable[name], label))
    alternating = chain.from_iterable(zip(by_contrast, by_overlap, strict=True))
    shown = list(dict.fromkeys(alternating))[: MOST_SHAPES // shown_classes]
    shapes = [
        _shape_card(by_name[name], label, units[name], table_rows)
        for name in by_contrast
        if name in shown
    ]

    with_terms = [by_name[name] for name in by_contrast if by_name[name].terms.get(label)]
    terms_per_column = max((len(column.terms[label]) for column in with_terms), default=1)
    most_cards = min(MOST_TERM_CARDS, MOST_TERMS // terms_per_column) // shown_classes
    terms = [_term_card(column, label, units[column.name]) for column in with_terms[:most_cards]]
    return ClassCards(label, shapes, terms, len(plottable))


def _can_plot(bins: Histogram, label: str) -> bool:
    has_rows = bins.real_rows.get(label, 0) >= LEAST_SHARED_ROWS and label in bins.new
    return has_rows and bool(bins.edges or _category_shares(bins, label))


def _shape_card(column: ColumnProfile, label: str, units: Units, table_rows: int) -> ShapeCard:
    bins = column.histogram
    assert bins
    nulls = _nulls(bins, label)
    overlap = _overlap(bins, label)
    if not bins.edges:
        return ShapeCard(column.name, [], "", _category_shares(bins, label), nulls, overlap)

    source_rows = table_rows * (1 - column.empty_share)
    source = levelled(bins.source, source_rows, pool_bins(bins.source, source_rows))

    # New rows lie near real ones, and would give the same rows away. So they are pooled alike.
    real_rows = bins.real_rows[label]
    groups = pool_bins(bins.real[label], real_rows)
    real = levelled(bins.real[label], real_rows, groups)
    new = levelled(bins.new[label], math.inf, groups)

    svg = column_plots.histogram(bins, source, real, new, units)
    remarks = [units.note, "log scale" if bins.logarithmic else ""]
    return ShapeCard(column.name, remarks, svg, [], nulls, overlap)


def pool_bins(shares: list[float], rows: float) -> list[list[int]]:
    """The bins' numbers in groups, so that no step of a plot stands for only a few rows.

    A bin with enough rows stays alone. The sparse bins between two such bins are pooled.
    """
    counts = [round(share * rows) for share in shares]
    groups = []
    runs = groupby(range(len(counts)), lambda place: counts[place] >= LEAST_SHARED_ROWS)
    for is_full, run in runs:
        places = list(run)
        is_empty = not any(counts[place] for place in places)
        if is_full or is_empty:
            groups += [[place] for place in places]
        else:
            groups += _pool_sparse_bins(places, counts)
    return groups


def _pool_sparse_bins(places: list[int], counts: list[int]) -> list[list[int]]:
    """Groups of neighbours that hold enough rows, or one group if all together hold too few."""
    groups: list[list[int]] = [[]]
    rows_in_last = 0
    for place in places:
        if rows_in_last >= LEAST_SHARED_ROWS:
            groups.append([])
            rows_in_last = 0
        groups[-1].append(place)
        rows_in_last += counts[place]
    if rows_in_last < LEAST_SHARED_ROWS and len(groups) > 1:
        remainder = groups.pop()
        groups[-1] += remainder
    return groups


def levelled(shares: list[float], rows: float, groups: list[list[int]]) -> list[float]:
    """Each group's bins at their mean share, or at 0 if they hold too few rows."""
    steps = []
    for group in groups:
        total = sum(shares[place] for place in group)
        is_shown = total and total * rows > LEAST_SHARED_ROWS - 0.5
        height = total / len(group) if is_shown else 0.0
        steps += [height] * len(group)
    return steps


def _nulls(bins: Histogram, label: str) -> tuple[str, str] | None:
    real = bins.real_nulls.get(label, 0)
    new = bins.new_nulls.get(label, 0)
    if not real and not new:
        return None
    # `real_rows` counts only the cells that are not null.
    null_rows = round(bins.real_rows[label] * real / (1 - real))
    if 0 < null_rows < LEAST_SHARED_ROWS:
        return f"under {LEAST_SHARED_ROWS} rows", percent(new)
    return percent(real), percent(new)


def _overlap(bins: Histogram, label: str) -> float:
    """How alike the class's real and new rows are: 1 for equal shares, 0 for none in common."""
    real = _shares_of_all_cells(bins.real[label], bins.real_nulls.get(label, 0))
    new = _shares_of_all_cells(bins.new[label], bins.new_nulls.get(label, 0))
    return float(sum(map(min, real, new)))


def _shares_of_all_cells(shares: list[float], null_share: float) -> list[float]:
    """The bins' shares, then that of the nulls, then that of the categories that are not listed."""
    listed = [share * (1 - null_share) for share in shares]
    unlisted = max(1 - null_share - sum(listed), 0)
    return [*listed, null_share, unlisted]


def _category_shares(bins: Histogram, label: str) -> list[CategoryShares]:
    """The class's main categories, then all others. No line stands for only a few of its rows."""

    def rows(share: float) -> int:
        return round(share * bins.real_rows[label])

    listed = map(CategoryShares, bins.categories, bins.source, bins.real[label], bins.new[label])
    common = [category for category in listed if rows(category.real) >= LEAST_SHARED_ROWS]
    shown = sorted(common, key=lambda category: -category.real)[:MOST_CATEGORIES]

    # "99.3% are not pregnant" would give away the one who is.
    other_rows = rows(1 - sum(category.real for category in shown))
    if 0 < other_rows < LEAST_SHARED_ROWS:
        shown = shown[:-1]
    if not shown:
        return []

    names = short_names((category.name for category in shown), 80)
    shown = [category._replace(name=names[category.name]) for category in shown]
    others = CategoryShares(
        "(others)",
        source=_remainder(category.source for category in shown),
        real=_remainder(category.real for category in shown),
        new=_remainder(category.new for category in shown),
    )
    if others.source or others.real or others.new:
        shown.append(others)
    return shown


def _remainder(shares: Iterable[float]) -> float:
    return round(abs(1 - sum(shares)), 5)


def _term_card(column: ColumnProfile, label: str, units: Units) -> TermCard:
    terms = column.terms[label]
    lines = []
    for place, term in enumerate(terms):
        if term.low <= term.high:  # otherwise no value of the column's grid lies in it
            colour = column_plots.term_colour(place, len(terms))
            low, high = units.bounds(term.low, term.high)
            lines.append(TermLine(term.name, colour, low.text, high.text))
    remarks = [units.note, "log scale" if column.log_scale else ""]
    return TermCard(column.name, remarks, column_plots.terms(terms, units), lines)
