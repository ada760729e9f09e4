"""Breaks that the table has had before, but never for so long.

A feed that once failed for a day passes for another day. It must not pass for a month.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from lvqfro.monitoring.breaks import Finding
from lvqfro.records.statistics import Levels

LONGER_FACTOR = 4
WHAT_LASTS = {
    "nulls": "has been mostly null",
    "constant": "has been stuck at one value",
    "larger": "has had far larger values than usual",
    "smaller": "has had far smaller values than usual",
}

# The breaks of one column in some rows, beside these earlier levels.
ColumnCheck = Callable[[Levels, Sequence[Levels]], Iterator[Finding]]


class Timeline(NamedTuple):
    steps: list[Levels]  # one column's past in equal steps, the latest last
    steps_per_night: float  # how many such steps tonight's rows would fill


def lasting_breaks(check: ColumnCheck, tonight: Levels, past: Timeline) -> Iterator[Finding]:
    if not past.steps:
        return
    typical = [_median_levels(past.steps)]
    for finding in check(tonight, typical):
        # A spell is a run of steps that would each fail this check beside a typical one.
        fails = [
            any(found.check == finding.check for found in check(step, typical))
            for step in past.steps
        ]
        if not fails[-1]:
            continue  # it began tonight, and the other checks have judged that
        *earlier, latest = (len(list(steps)) for failed, steps in groupby(fails) if failed)
        longest = max(earlier, default=past.steps_per_night) + 1  # the steps at its ends are mixed
        if latest + past.steps_per_night > LONGER_FACTOR * longest:
            text = f"column {finding.column!r} {WHAT_LASTS[finding.check]}"
            yield finding._replace(text=f"{text}, for far longer than ever before")


def _median_levels(steps: Sequence[Levels]) -> Levels:
    medians = {}
    for name in Levels.model_fields:
        if values := [value for step in steps if (value := getattr(step, name)) is not None]:
            medians[name] = median(values)
    return Levels(**medians)
