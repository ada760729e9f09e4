"""Min-max normalization and its inverse (Eq. 10)."""

from dataclasses import dataclass

import numpy as np

from lvqfro.table.arrays import Floats, kernel


@dataclass(frozen=True)
class Scale:
    """Maps [low, high] onto [0, 1].

    Departure from the paper: with a `knee`, distances from `low` past it count by their
    logarithm. On a long-tailed column, one linear term would hold nearly every row.
    """

    low: float
    high: float
    knee: float = 0.0

    @property
    def _half_width(self) -> float:
        return self.high / 2 - self.low / 2  # the whole width can overflow

    @property
    def _log_width(self) -> np.float64:
        return np.float64(np.log1p((self.high - self.low) / self.knee))

    def normalize(self, values: Floats) -> Floats:
        if self.knee:
            return np.asarray(np.log1p((values - self.low) / self.knee) / self._log_width)
        return (values / 2 - self.low / 2) / (self._half_width or 1.0)

    def denormalize(self, units: Floats) -> Floats:
        if self.knee:
            return np.asarray(self.low + self.knee * np.expm1(units * self._log_width))
        return _stretch(units, self.low / 2, self._half_width)


@kernel
def _stretch(units: Floats, half_low: float, half_width: float) -> Floats:
    return (half_low + units * half_width) * 2
