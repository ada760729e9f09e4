"""What a manifest records about each column."""

from lvqfro.versions.record import Record


class Histogram(Record):
    """Shares of non-empty cells: between `edges` for numbers, or per entry of `categories`."""

    edges: list[float] = []
    categories: list[str] = []  # the commonest; the shares leave out the rest
    source: list[float]
    real: dict[str, list[float]] = {}  # by label, for the raised classes
    new: dict[str, list[float]] = {}


class Term(Record):
    """A fuzzy term in the source's units. `sigma` and `position` are on the 0 to 1 scale."""

    name: str
    low: float
    centre: float
    high: float
    position: float
    sigma: float


class ColumnProfile(Record):
    name: str
    type: str  # the Arrow type
    role: str
    reason: str
    empty_share: float
    # Numbers are in the source's units; for dates and times, the Arrow type's unit since 1970.
    minimum: float | None = None
    maximum: float | None = None
    log_scale: bool = False
    quantiles: list[float] = []  # evenly spaced, from 0 to 1
    histogram: Histogram | None = None  # none for IDs, free text and nested values
    terms: dict[str, list[Term]] = {}  # by label
