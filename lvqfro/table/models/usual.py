"""What each feature was like in the training rows, to notice a feed that has broken since."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from lvqfro.errors import FeatureWarning
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.wording import percent

SIGNIFICANCE = 1e-3  # that chance alone gives so many odd cells
# By how much a share of the rows must exceed the usual one. Feeds drift a little all the time.
BLANK_MARGIN = 0.2
UNKNOWN_MARGIN = 0.05
OUTSIDE_MARGIN = 0.5
MEDIAN_ROWS = 5_000  # enough for a typical value


class Usual(NamedTuple):
    """Each array has one entry per feature."""

    blank_share: Floats
    unknown_share: Floats  # of fresh rows, that are expected to bring a new category
    low: Floats  # the range of a number; infinite for a category
    high: Floats
    median: Floats  # NaN for a category
    rows: int
    category_shares: dict[int, Floats]  # by a categorical feature's place, and then by code

    @classmethod
    def of(cls, matrix: Floats, categorical: Flags) -> "Usual":
        """From the training rows' matrix, which is (rows, features)."""
        rows = len(matrix)
        blank_share = np.isnan(matrix).mean(axis=0)
        is_number = ~categorical & (blank_share < 1)

        # Fresh rows bring new categories about as often as a training row's category is unique.
        unknown_share = np.zeros(len(categorical))
        category_shares: dict[int, Floats] = {}
        for place in np.flatnonzero(categorical).tolist():
            codes = matrix[:, place]
            counts = np.bincount(codes[codes >= 0].astype(np.int64))
            unknown_share[place] = (np.count_nonzero(counts == 1) + 1) / (rows + 1)
            category_shares[place] = counts / rows

        # A column with blanks needs no median, as a model has learned what to do with them.
        median = np.median(matrix[:: rows // MEDIAN_ROWS + 1], axis=0)
        return cls(
            blank_share=blank_share,
            unknown_share=unknown_share,
            low=np.where(is_number, np.fmin.reduce(matrix), -np.inf),
            high=np.where(is_number, np.fmax.reduce(matrix), np.inf),
            median=np.where(is_number, median, np.nan),
            rows=rows,
            category_shares=category_shares,
        )

    def could_be_category(self, place: int, code: int, count: int, rows: int) -> bool:
        """Whether so many of the rows could well have that category."""
        shares = self.category_shares[place]
        share = shares[code] if code < len(shares) else 1 / self.rows
        return not _unusual(np.array([count]), rows, np.array([share]), BLANK_MARGIN)

    def filled(self, matrix: Floats) -> Floats:
        """Put the median in blanks where training had none, since LightGBM would read 0 there."""
        return np.where(np.isnan(matrix) & (self.blank_share == 0), self.median, matrix)

    def warn_of_breaks(self, matrix: Floats, unknown: Ints, names: Sequence[str]) -> None:
        """`unknown` counts each feature's new categories, which the matrix holds as NaN."""
        rows = len(matrix)
        blank = np.isnan(matrix).sum(axis=0) - unknown
        outside = ((matrix < self.low) | (matrix > self.high)).sum(axis=0)
        outside_share = np.full(len(names), min(2 / self.rows, 1))

        def warn(place: int, counts: Ints, finding: str, detail: str) -> None:
            message = f"Column {names[place]!r} {finding} in {counts[place]:,} of {rows:,} rows"
            warnings.warn(f"{message}, {detail}. Check its feed.", FeatureWarning, stacklevel=5)

        blank_margin = np.where(self.blank_share > 0, BLANK_MARGIN, 0)
        for place in _unusual(blank, rows, self.blank_share, blank_margin):
            usual = percent(self.blank_share[place])
            warn(place, blank, "is blank", f"against {usual} of the training rows")
        for place in _unusual(unknown, rows, self.unknown_share, UNKNOWN_MARGIN):
            warn(place, unknown, "has an unknown category", "which counts as blank")
        for place in _unusual(outside, rows, outside_share, OUTSIDE_MARGIN):
            warn(place, outside, "is outside its training range", "as after a change of unit")


def _unusual(counts: Ints, rows: int, usual_share: Floats, margin: Floats | float) -> list[int]:
    """The features whose count of odd cells is far above the usual share, and beyond chance."""
    places = np.flatnonzero(counts > rows * (usual_share + margin))
    chance = bdtrc(counts[places] - 1, rows, usual_share[places])
    return list(places[chance < SIGNIFICANCE].tolist())
