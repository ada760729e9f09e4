"""Which columns and classes the report plots, so that it stays small and exposes no row."""

from dataclasses import dataclass
from typing import NamedTuple

from lvqfro.report import column_plots
from lvqfro.report.column_plots import CategoryShares
from lvqfro.report.rules import LEAST_SHARED_ROWS
from lvqfro.report.units import show_bounds
from lvqfro.versions.comparison import PROFILED_ROWS
from lvqfro.versions.manifest import Manifest
from lvqfro.versions.profile import ColumnProfile, Histogram

# Over all plotted classes:
MOST_CLASSES, MOST_SHAPES, MOST_TERM_CARDS, MOST_TERMS = 3, 36, 9, 200
MOST_CATEGORIES = 5


class ShapeCard(NamedTuple):
    column: ColumnProfile
    svg: str
    overlap: float  # of the real and the new rows' shares


class TermLine(NamedTuple):
    name: str
    colour: str
    low: str
    high: str


class TermCard(NamedTuple):
    column: ColumnProfile
    svg: str
    terms: list[TermLine]


@dataclass(frozen=True)
class ClassCards:
    label: str
    numbers: list[ShapeCard]
    categories: list[ShapeCard]
    terms: list[TermCard]
    compared: int  # how many columns there were to choose from
    drawn: int


class _Compared(NamedTuple):
    column: ColumnProfile
    bins: Histogram
    like_source: float
    like_new: float


def class_cards(manifest: Manifest) -> list[ClassCards]:
    """For the rarest raised classes. The plots of a tiny class would spell out its rows."""
    raised = [c for c in manifest.classes if c.after > c.before >= LEAST_SHARED_ROWS]
    shown = sorted(raised, key=lambda count: count.before)[:MOST_CLASSES]
    return [_cards(manifest, count.label, len(shown)) for count in shown]


def _cards(manifest: Manifest, label: str, classes: int) -> ClassCards:
    compared = [
        _Compared(column, bins, _overlap(real, bins.source), _overlap(real, bins.new[label]))
        for column in manifest.source.profile
        if (bins := column.histogram) and label in bins.new and any(real := bins.real[label])
    ]
    telling = sorted(compared, key=lambda each: each.like_source)
    # The least faithful columns take turns with the most telling, so that no fault is left out.
    turns = zip(telling, sorted(compared, key=lambda each: each.like_new), strict=True)
    names = list(dict.fromkeys(each.column.name for pair in turns for each in pair))
    shown = [each for each in telling if each.column.name in names[: MOST_SHAPES // classes]]

    drawn = [each.column for each in telling if each.column.terms.get(label)]
    per_column = max((len(column.terms[label]) for column in drawn), default=1)
    with_terms = drawn[: min(MOST_TERM_CARDS, MOST_TERMS // per_column) // classes]
    rows = min(manifest.source.rows, PROFILED_ROWS)
    return ClassCards(
        label=label,
        numbers=[
            ShapeCard(column, column_plots.histogram(column, bins, label), overlap)
            for column, bins, _, overlap in shown
            if bins.edges
        ],
        categories=[
            ShapeCard(
                column, column_plots.categories(column, _shares(column, bins, label, rows)), overlap
            )
            for column, bins, _, overlap in shown
            if bins.categories
        ],
        terms=[_term_card(column, label) for column in with_terms],
        compared=len(compared),
        drawn=len(drawn),
    )


def _overlap(a: list[float], b: list[float]) -> float:
    """1 for equal shares, 0 for none in common. What the bins leave out is one more bin."""
    gap = sum(abs(x - y) for x, y in zip(a, b, strict=True)) + abs(sum(a) - sum(b))
    return max(1 - gap / 2, 0)


def _shares(column: ColumnProfile, bins: Histogram, label: str, rows: int) -> list[CategoryShares]:
    """The class's main categories, then all others. A rare one could name a person."""
    listed = map(CategoryShares, bins.categories, bins.source, bins.real[label], bins.new[label])
    filled = rows * (1 - column.empty_share)
    common = [each for each in listed if round(each.source * filled) >= LEAST_SHARED_ROWS]
    shown = sorted(common, key=lambda each: -each.real)[:MOST_CATEGORIES]
    sides = CategoryShares._fields[1:]
    rest = [round(abs(1 - sum(getattr(each, side) for each in shown)), 4) for side in sides]
    return [*shown, CategoryShares("(others)", *rest)] if any(rest) else shown


def _term_card(column: ColumnProfile, label: str) -> TermCard:
    terms = column.terms[label]
    lines = [
        TermLine(
            term.name,
            column_plots.term_colour(place, len(terms)),
            *show_bounds(column, term.low, term.high),
        )
        for place, term in enumerate(terms)
        if term.low <= term.high  # otherwise no value of the column's grid lies in it
    ]
    return TermCard(column, column_plots.terms(column, terms), lines)
