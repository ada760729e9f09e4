"""Which columns and classes the report plots, so that it stays small and singles out no row."""

from collections.abc import Mapping
from typing import NamedTuple

from lvqfro.records.manifest import ClassCount
from lvqfro.records.profile import ColumnProfile, Histogram
from lvqfro.report import column_plots
from lvqfro.report.rules import LEAST_SHARED_ROWS
from lvqfro.report.units import Units
from lvqfro.wording import short_names

# Over all plotted classes:
MOST_CLASSES, MOST_SHAPES, MOST_TERM_CARDS, MOST_TERMS = 3, 36, 9, 200
MOST_CATEGORIES = 5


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
    contrast: float  # of the class with the whole source
    overlap: float  # of its real and new rows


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
    found = [_cards(columns, units, count.label, len(shown)) for count in shown]
    return [cards for cards in found if cards.shapes]


def _cards(
    columns: list[ColumnProfile], units: Mapping[str, Units], label: str, classes: int
) -> ClassCards:
    shapes = [
        card for c in columns if (card := c.histogram and _shape(c, c.histogram, label, units))
    ]
    telling = sorted(shapes, key=lambda card: -card.contrast)
    # The least faithful columns take turns with the most telling, so that no flaw is left out.
    turns = zip(telling, sorted(shapes, key=lambda card: card.overlap), strict=True)
    names = list(dict.fromkeys(card.column for pair in turns for card in pair))
    shown = [card for card in telling if card.column in names[: MOST_SHAPES // classes]]

    with_terms = {column.name: column for column in columns if column.terms.get(label)}
    drawn = [with_terms[card.column] for card in telling if card.column in with_terms]
    per_column = max((len(column.terms[label]) for column in drawn), default=1)
    drawn = drawn[: min(MOST_TERM_CARDS, MOST_TERMS // per_column) // classes]
    terms = [_term_card(column, label, units[column.name]) for column in drawn]
    return ClassCards(label, shown, terms, len(shapes))


def _shape(
    column: ColumnProfile, bins: Histogram, label: str, units: Mapping[str, Units]
) -> ShapeCard | None:
    if bins.real_rows.get(label, 0) < LEAST_SHARED_ROWS or label not in bins.new:
        return None
    own = units[column.name]
    figures = bins.contrast(label), _overlap(bins.real[label], bins.new[label])
    if not bins.edges:
        shares = _category_shares(bins, label)
        return ShapeCard(column.name, [], "", shares, *figures) if shares else None
    remarks = [own.note, "log scale" * bins.logarithmic]
    return ShapeCard(column.name, remarks, column_plots.histogram(bins, label, own), [], *figures)


def _overlap(a: list[float], b: list[float]) -> float:
    """1 for equal shares, 0 for none in common. What the bins leave out is one more bin."""
    gap = sum(abs(x - y) for x, y in zip(a, b, strict=True)) + abs(sum(a) - sum(b))
    return max(1 - gap / 2, 0)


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
