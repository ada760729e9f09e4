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
# Sizes are left out, since a season or a trend may carry them far from the usual ones.
WHAT_LASTS = {"nulls": "has been mostly null", "constant": "has been stuck at one value"}

# Finds the breaks of one column, given its levels in some rows and its earlier levels.
ColumnCheck = Callable[[Levels, Sequence[Levels]], Iterator[Finding]]


class Timeline(NamedTuple):
    steps: list[Levels]  # one column's past in equal steps, the latest last
    steps_per_night: float  # how many such steps tonight's rows would fill


def lasting_breaks(check: ColumnCheck, tonight: Levels, past: Timeline) -> Iterator[Finding]:
    if not past.steps:
        return
    typical = [_median_levels(past.steps)]
    for finding in check(tonight, typical):
        if finding.check not in WHAT_LASTS:
            continue

        # A spell is a run of steps that would each fail this check beside a typical one.
        fails = []
        for step in past.steps:
            failed_checks = {step_finding.check for step_finding in check(step, typical)}
            fails.append(finding.check in failed_checks)
        if not fails[-1]:
            continue  # it began tonight, and the other checks have judged that

        spell_lengths = [len(list(steps)) for failed, steps in groupby(fails) if failed]
        current = spell_lengths[-1] + past.steps_per_night
        # One step is added, as those at a spell's ends mix broken rows with sound ones.
        longest_before = max(spell_lengths[:-1], default=past.steps_per_night) + 1
        if current > LONGER_FACTOR * longest_before:
            text = f"column {finding.column!r} {WHAT_LASTS[finding.check]}"
            yield finding._replace(text=f"{text}, for far longer than ever before")


def _median_levels(steps: Sequence[Levels]) -> Levels:
    medians = {}
    for name in Levels.model_fields:
        values = [getattr(step, name) for step in steps]
        known = [value for value in values if value is not None]
        if known:
            medians[name] = median(known)
    return Levels(**medians)
