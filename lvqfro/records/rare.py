"""Which values of a numeric target are rare, as the setting `rare` says and a manifest records."""

import math
import re

from lvqfro.records.record import Record

# With these, the bounds are the boxplot's fences. Auto takes the side with more rows beyond it.
SIDES = ("auto", "high", "low", "both")
# The strata of a numeric target.
LOW = "low"
ORDINARY = "ordinary"
HIGH = "high"
HOW_TO_WRITE = "write high, low, both, auto, or a bound such as '> 10000' or '< 0 or >= 50'"
_BOUND = re.compile(r"([<>])(=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")


class Bound(Record):
    value: float
    inclusive: bool = False  # whether the value itself is rare


class RareValues(Record):
    low: Bound | None = None
    high: Bound | None = None
    # The word of SIDES by which we chose the bounds. Empty if the user gave them.
    side: str = ""

    @classmethod
    def parse(cls, text: str) -> "RareValues":
        """From bounds such as `< 0 or >= 50`."""
        bounds: dict[str, Bound] = {}
        for part in re.split(r"\bor\b", text):
            found = _BOUND.fullmatch(part.strip())
            if not found or found[1] in bounds or not math.isfinite(float(found[3])):
                raise ValueError(HOW_TO_WRITE)
            bounds[found[1]] = Bound(value=float(found[3]), inclusive=bool(found[2]))
        if len(bounds) == 2 and bounds["<"].value > bounds[">"].value:
            raise ValueError("the low bound must not lie above the high one")
        return cls(low=bounds.get("<"), high=bounds.get(">"))

    @property
    def bounds(self) -> dict[str, Bound]:
        """By stratum."""
        return {name: bound for name, bound in ((LOW, self.low), (HIGH, self.high)) if bound}

    def condition(self, stratum: str) -> str:
        bound = self.bounds[stratum]
        number = repr(bound.value).removesuffix(".0")
        return f"{'>' if stratum == HIGH else '<'}{'=' * bound.inclusive} {number}"

    def __str__(self) -> str:
        return " or ".join(map(self.condition, self.bounds))

    @property
    def description(self) -> str:
        classes = " and ".join(f"{self.condition(n)} form the class {n!r}" for n in self.bounds)
        chosen = " That is the boxplot's fence, which later runs keep. Set rare to change it."
        chosen += " If the values are classes, set max_classes." * (self.side == "auto")
        return f"The target is taken as a number. Values {classes}.{chosen * bool(self.side)}"
