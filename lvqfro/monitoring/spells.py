"""Breaks that the table has had before, but never for so long.

A feed that once failed for a day passes for another day. It must not pass for a month.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from lvqfro.monitoring.breaks import SIZE_FACTOR, Finding
from lvqfro.records.statistics import Levels

LONGER_FACTOR = 4
JUMP_STEPS = 4  # on each side of a spell's start, whose sizes are compared
WHAT_LASTS = {
    "nulls": "has been mostly null",
    "constant": "has been stuck at one value",
    "larger": "has had far larger values than usual",
    "smaller": "has had far smaller values than usual",
}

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
        # A spell is a run of steps that would each fail this check beside a typical one.
        fails = []
        for step in past.steps:
            failed_checks = {step_finding.check for step_finding in check(step, typical)}
            fails.append(finding.check in failed_checks)
        if not fails[-1]:
            continue  # it began tonight, and the other checks have judged that

        spell_lengths = [len(list(steps)) for failed, steps in groupby(fails) if failed]
        start = len(fails) - spell_lengths[-1]
        if finding.check in ("larger", "smaller") and not _sizes_jump(past.steps, start):
            continue  # a season or a trend has carried them there

        current = spell_lengths[-1] + past.steps_per_night
        # One step is added, as those at a spell's ends mix broken rows with sound ones.
        longest_before = max(spell_lengths[:-1], default=past.steps_per_night) + 1
        if current > LONGER_FACTOR * longest_before:
            text = f"column {finding.column!r} {WHAT_LASTS[finding.check]}"
            yield finding._replace(text=f"{text}, for far longer than ever before")


def _sizes_jump(steps: list[Levels], start: int) -> bool:
    """Whether the values changed at once at this step, as with another unit."""
    earlier_steps = steps[:start][-JUMP_STEPS:]
    if not earlier_steps:
        return False
    before = _median_levels(earlier_steps).size
    after = _median_levels(steps[start : start + JUMP_STEPS]).size
    return bool(before and after and max(after / before, before / after) > SIZE_FACTOR)


def _median_levels(steps: Sequence[Levels]) -> Levels:
    medians = {}
    for name in Levels.model_fields:
        values = [getattr(step, name) for step in steps]
        known = [value for value in values if value is not None]
        if known:
            medians[name] = median(known)
    return Levels(**medians)
