"""Whether tonight's source may be published, given the output's versions and what it remembers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from lvqfro.errors import CheckFailed
from lvqfro.monitoring.breaks import ColumnCheck
from lvqfro.monitoring.comparison import compare_whole
from lvqfro.monitoring.inspection import Break, Inspection
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.stored import Observed
from lvqfro.monitoring.table_names import table_name, undated
from lvqfro.monitoring.usual import REMEMBERED_NIGHTS, Usual
from lvqfro.records.manifest import Comparison, Manifest
from lvqfro.records.statistics import Acceptance, SourceStatistics

MOST_BREAKS_SHOWN = 10
FAR_DISTANCE = 0.5  # most columns of another table lie further from this one's
HOW_TO_ACCEPT = (
    "run once with --accept-source-change, or in the Prefect UI start a custom run with "
    "accept_source_change switched on."
)


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison  # its breaks stop the run, unless the user accepts them
    tonight: Observed  # with the memory that it has if it is published
    other_table: str  # why the source is not this output's table, or ""
    suspects: RowSample | None  # the rows to remember if the run stops

    def stop(self) -> CheckFailed:
        if self.other_table:
            cause = f"this output holds another table. {self.other_table}"
            return _stopped(f"{cause} Give each table its own output.")
        found = self.comparison
        return _stopped(
            f"the source looks broken beside version {found.previous}. {' '.join(found.breaks)}"
        )


def _stopped(cause: str) -> CheckFailed:
    return CheckFailed(
        f"Nothing was published, because {cause} If the change is intended, {HOW_TO_ACCEPT}"
    )


def refuse_other_target(earlier: Manifest, target: str) -> None:
    if earlier.target != target:
        raise _stopped(
            f"the target is {target!r}, and version {earlier.version} of this output was made "
            f"for another. Its target was {earlier.target!r}. Give each target its own output."
        )


def judge(
    tonight: Observed,
    latest: Observed,
    stopped_rows: Sequence[RowSample] = (),
    before_faults: Callable[[], Iterable[Observed]] = tuple,
) -> Judgement:
    """Compare with the latest version, or with an earlier one if tonight undoes a fault.

    `before_faults` gives the versions that a repaired source would resemble.
    """
    judgement = _judge(tonight, latest, stopped_rows)
    if judgement.comparison.breaks:
        # The latest version's rows are a batch, or they would dilute tonight's.
        batches = [*stopped_rows, *filter(None, [latest.sample])]
        for earlier in before_faults():
            if not (repaired := _judge(tonight, earlier, batches)).comparison.breaks:
                return repaired
    return judgement


def _judge(tonight: Observed, earlier: Observed, batches: Sequence[RowSample]) -> Judgement:
    old, inspection = earlier.statistics, Inspection(earlier, tonight, batches)
    comparison = compare_whole(earlier, tonight)
    found, acceptances = _unaccepted(inspection.breaks(), old)
    # One fault often shows in the added rows and in the whole source. The first tells it best.
    texts = {(each.finding.check, each.column): each.text for each in reversed(found)}
    other = _other_table(earlier, tonight, comparison, inspection)
    breaks = [*filter(None, [other]), *comparison.breaks, *reversed(texts.values())]
    if hidden := len(breaks[MOST_BREAKS_SHOWN:]):
        breaks[MOST_BREAKS_SHOWN:] = [f"There are {hidden:,} more breaks."]

    night = inspection.night({column.column: column.distance for column in comparison.drift})
    memory = {"nights": [*old.nights, night][-REMEMBERED_NIGHTS:], "acceptances": acceptances}
    if not other:  # another table starts with no memory
        tonight = replace(tonight, statistics=tonight.statistics.model_copy(update=memory))
    suspects = inspection.unbatched_rows()
    return Judgement(
        comparison.model_copy(update={"added_rows": inspection.added_rows(), "breaks": breaks}),
        tonight,
        other,
        tonight.sample.take(suspects) if tonight.sample and len(suspects) else None,
    )


def _unaccepted(found: list[Break], old: SourceStatistics) -> tuple[list[Break], list[Acceptance]]:
    """The breaks that no acceptance covers, and the acceptances if these are accepted too."""
    earlier = [*old.acceptances, *_released_acceptances(old)]
    breaks = [each for each in found if not any(_covers(a, each, old) for a in earlier)]
    kept = []
    for acceptance in earlier:
        needed = any(_covers(acceptance, each, old) for each in found)
        idle_nights = 0 if needed else acceptance.idle_nights + 1
        if idle_nights <= REMEMBERED_NIGHTS:
            kept.append(acceptance.model_copy(update={"idle_nights": idle_nights}))
    # A change in the whole source needs none, as tomorrow is compared with tonight.
    return breaks, kept + [
        Acceptance(
            scope=b.scope, check=b.finding.check, column=b.column, statistics=b.finding.column
        )
        for b in breaks
        if b.scope != "whole"
    ]


def _covers(acceptance: Acceptance, found: Break, old: SourceStatistics) -> bool:
    kind = found.scope, found.finding.check, found.column
    if (acceptance.scope, acceptance.check, acceptance.column) != kind:
        return False
    accepted, column = acceptance.statistics, found.finding.column
    if not (accepted and column):
        return True
    # Values that are broken even beside the accepted ones are a fault of their own.
    check = ColumnCheck(accepted, column, found.rows, found.rows, "added", Usual.nothing(old))
    return not any(check.findings())


def _released_acceptances(old: SourceStatistics) -> Iterator[Acceptance]:
    """Those that release 0.2 stored as text."""
    for check, _, name in (key.partition(": ") for key in old.accepted_breaks):
        if check == "no class":
            check, name = f"class {name}", ""
        yield Acceptance(scope="added", check=check, column=name)


def _other_table(
    earlier: Observed, tonight: Observed, comparison: Comparison, inspection: Inspection
) -> str:
    (old_rows, rows), changes = comparison.rows, inspection.changes
    shares_rows = changes and 2 * (rows - changes.added_count) >= min(old_rows, rows)
    if shares_rows or tonight.fingerprint == earlier.fingerprint:
        return ""
    old, new = (table_name(each.address, each.settings) for each in (earlier, tonight))
    if undated(old) != undated(new):
        return f"Version {earlier.version} was made from {old}, and this source is {new}."
    far = sum(column.drifted and column.distance > FAR_DISTANCE for column in comparison.drift)
    if far > max(2, len(comparison.drift) / 2):
        return (
            f"The source has few of version {earlier.version}'s rows, "
            f"and {far} of its columns hold quite different values."
        )
    return ""
