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
        return (
            f"{self.column}:{self.check}"
            if self.check and self.column
            else self.column or self.check
        )

    def names(self, column: str) -> bool:
        return self.column.casefold() == column.strip().casefold()

    def covers(self, column: str, check: str) -> bool:
        return bool(column) and self.names(column) and self.check in ("", check)


def is_ignored(entries: Iterable[str], column: str, check: str) -> bool:
    return any(Exemption.parse(entry).covers(column, check) for entry in entries)


def apply_acceptances(
    found: Sequence[Finding], old: SourceStatistics, target: str
) -> tuple[list[Finding], list[Acceptance]]:
    """The breaks that no acceptance covers, and the acceptances if these are accepted too."""
    kinds = {(finding.column, finding.check) for finding in found}
    earlier = {(each.column, each.check): each for each in _stored_acceptances(old, target)}
    idle_nights = {kind: each.idle_nights + 1 for kind, each in earlier.items()}
    idle_nights |= dict.fromkeys(sorted(kinds), 0)
    acceptances = [
        Acceptance(column=column, check=check, idle_nights=idle)
        for (column, check), idle in idle_nights.items()
        if idle <= IDLE_NIGHTS and check not in ONE_OFF_CHECKS
    ]
    return [each for each in found if (each.column, each.check) not in earlier], acceptances


def _stored_acceptances(old: SourceStatistics, target: str) -> Iterator[Acceptance]:
    as_text = (key.partition(": ") for key in old.accepted_breaks)  # by release 0.2
    released = [Acceptance(check=check, column=name) for check, _, name in as_text]
    for each in (*old.acceptances, *released):
        check = "no class" if each.check.startswith("class ") else each.check
        if check in RELEASED_NAMES:
            each = each.model_copy(update={"check": RELEASED_NAMES[check], "column": target})
        yield each
