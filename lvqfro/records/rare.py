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
        """Read bounds such as `< 0 or >= 50`."""
        bounds: dict[str, Bound] = {}  # by "<" or ">"
        for part in re.split(r"\bor\b", text):
            match = _BOUND.fullmatch(part.strip())
            if not match:
                raise ValueError(HOW_TO_WRITE)
            direction, or_equal, number = match.groups()
            if direction in bounds or not math.isfinite(float(number)):
                raise ValueError(HOW_TO_WRITE)
            bounds[direction] = Bound(value=float(number), inclusive=bool(or_equal))
        if len(bounds) == 2 and bounds["<"].value > bounds[">"].value:
            raise ValueError("the low bound must not lie above the high one")
        return cls(low=bounds.get("<"), high=bounds.get(">"))

    @property
    def bounds(self) -> dict[str, Bound]:
        """The bounds that are set, by stratum."""
        return {name: bound for name, bound in ((LOW, self.low), (HIGH, self.high)) if bound}

    def condition(self, stratum: str) -> str:
        bound = self.bounds[stratum]
        number = repr(bound.value).removesuffix(".0")
        operator = ">" if stratum == HIGH else "<"
        if bound.inclusive:
            operator += "="
        return f"{operator} {number}"

    def __str__(self) -> str:
        return " or ".join(map(self.condition, self.bounds))

    @property
    def description(self) -> str:
        classes = [f"{self.condition(name)} form the class {name!r}" for name in self.bounds]
        text = f"The target is taken as a number. Values {' and '.join(classes)}."
        if self.side:
            text += " That is the boxplot's fence, which later runs keep. Set rare to change it."
        if self.side == "auto":
            text += " If the values are classes, set max_classes."
        return text
