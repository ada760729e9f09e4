"""What a version records about each column: the basics in the manifest, and all in profile.json."""

from itertools import accumulate

from lvqfro.records.record import Record


class Histogram(Record):
    """Shares of the non-null values: between `edges` for numbers, or per entry of `categories`."""

    edges: list[float] = []
    integers: bool = False  # each bin holds one integer, its lower edge
    logarithmic: bool = False
    outliers: tuple[bool, bool] = (False, False)  # whether the first and last bins collect them
    categories: list[str] = []  # the commonest; the shares leave out the rest
    source: list[float]
    # By label, for the raised classes:
    real: dict[str, list[float]] = {}
    real_rows: dict[str, int] = {}  # how many values `real` was counted on
    new: dict[str, list[float]] = {}
    real_nulls: dict[str, float] = {}  # the share of all cells that are null
    new_nulls: dict[str, float] = {}

    def contrast(self, label: str) -> float:
        """The most by which a class's share exceeds the source's, in one range or category."""
        pairs = zip(self.real[label], self.source, strict=True)
        excesses = [of_class - of_source for of_class, of_source in pairs]
        if not self.edges:
            return max(excesses, default=0.0)
        # The excess over a range of bins is the difference of two running totals.
        running = list(accumulate(excesses, initial=0.0))
        return max(running) - min(running)


class Distribution(Record):
    """A numeric target in the training rows, which is the histogram's `source`, and in data/."""

    histogram: Histogram
    after: list[float]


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
    histogram: Histogram | None = None  # none for IDs, free text and nested values
    terms: dict[str, list[Term]] = {}  # by label

    def brief(self) -> "ColumnProfile":
        """A copy without the bulky fields, which would make manifests slow to list."""
        return self.model_copy(update={"histogram": None, "terms": {}})
