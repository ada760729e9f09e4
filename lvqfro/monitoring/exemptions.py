"""The checks that do not stop a run: those that the user ignores, and those accepted before."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lvqfro.monitoring.breaks import Finding
from lvqfro.records.statistics import Acceptance, SourceStatistics
from lvqfro.settings.running import CHECKS

IDLE_NIGHTS = 100  # after so many without a use, an acceptance lapses. That spans a quarter
# These are about one change of the whole table, so accepting one says nothing about the next.
ONE_OFF_CHECKS = ("lost", "classes", "rows", "type", "repeated rows")
# How earlier releases named the checks of the labels, which they stored without a column.
RELEASED_NAMES = {
    "unlabelled": "nulls",
    "swapped labels": "swapped",
    "shuffled labels": "shuffled",
    "no class": "scarce",
}


class Exemption(NamedTuple):
    column: str
    check: str  # empty for all

    @classmethod
    def parse(cls, entry: str) -> "Exemption":
        """A column's name may hold a colon itself."""
        column, _, check = entry.rpartition(":")
        if column and check.strip().lower() in CHECKS:
            return cls(column.strip(), check.strip().lower())
        return cls(entry.strip(), "")

    def __str__(self) -> str:
        if self.column and self.check:
            return f"{self.column}:{self.check}"
        return self.column or self.check

    def names(self, column: str) -> bool:
        return self.column.casefold() == column.strip().casefold()

    def covers(self, column: str, check: str) -> bool:
        return bool(column) and self.names(column) and self.check in ("", check)


def is_ignored(entries: Iterable[str], column: str, check: str) -> bool:
    return any(Exemption.parse(entry).covers(column, check) for entry in entries)


def apply_acceptances(
    findings: Sequence[Finding], old: SourceStatistics, target: str
) -> tuple[list[Finding], list[Acceptance]]:
    """The findings that no acceptance covers, and the acceptances to store if the run publishes."""
    # An acceptance is for one (column, check). It ages by a night, unless tonight needs it again.
    idle_nights = {}
    for stored in _stored_acceptances(old, target):
        idle_nights[stored.column, stored.check] = stored.idle_nights + 1
    uncovered = [
        finding for finding in findings if (finding.column, finding.check) not in idle_nights
    ]
    needed = {(finding.column, finding.check) for finding in findings}
    for kind in sorted(needed):
        idle_nights[kind] = 0

    acceptances = [
        Acceptance(column=column, check=check, idle_nights=idle)
        for (column, check), idle in idle_nights.items()
        if idle <= IDLE_NIGHTS and check not in ONE_OFF_CHECKS
    ]
    return uncovered, acceptances


def _stored_acceptances(old: SourceStatistics, target: str) -> Iterator[Acceptance]:
    """The acceptances of any release, under the checks' present names."""
    acceptances = list(old.acceptances)
    for text in old.accepted_breaks:  # release 0.2 stored "check: column"
        check, _, column = text.partition(": ")
        acceptances.append(Acceptance(check=check, column=column))

    for acceptance in acceptances:
        check = "no class" if acceptance.check.startswith("class ") else acceptance.check
        if check in RELEASED_NAMES:
            yield acceptance.model_copy(update={"check": RELEASED_NAMES[check], "column": target})
        else:
            yield acceptance
