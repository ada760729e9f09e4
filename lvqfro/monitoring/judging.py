"""Whether tonight's source may be published, given the output's versions and what it remembers."""

import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from lvqfro.errors import CheckFailed
from lvqfro.monitoring.comparison import compare_whole
from lvqfro.monitoring.exemptions import Exemption, apply_acceptances, is_ignored
from lvqfro.monitoring.inspection import Inspection
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.stored import Observed
from lvqfro.monitoring.table_names import table_name, undated
from lvqfro.monitoring.usual import REMEMBERED_NIGHTS
from lvqfro.records.manifest import Comparison, Manifest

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
    exemptions: list[str]  # the entries of `ignore_checks` that would let the run pass

    def stop(self) -> CheckFailed:
        if self.other_table:
            cause = f"this output holds another table. {self.other_table}"
            return _stopped(f"{cause} Give each table its own output.")
        found = self.comparison
        cause = f"the source looks broken beside version {found.previous}. {' '.join(found.breaks)}"
        return _stopped(cause, how_to_ignore(self.exemptions))


def how_to_ignore(exemptions: Sequence[str]) -> str:
    if not exemptions:
        return ""
    options = " ".join(f"--ignore-checks {shlex.quote(entry)}" for entry in exemptions)
    setting = json.dumps(list(exemptions), ensure_ascii=False)
    return (
        f" If it is normal for this table, add {options}, "
        f"or in a jobs file ignore_checks: {setting}"
    )


def _stopped(cause: str, more: str = "") -> CheckFailed:
    return CheckFailed(
        f"Nothing was published, because {cause} If the change is intended, {HOW_TO_ACCEPT}{more}"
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
    ignored: Sequence[str] = (),
) -> Judgement:
    """Compare with the latest version, or with an earlier one if tonight undoes a fault.

    `before_faults` gives the versions that a repaired source would resemble.
    """
    judgement = _judge(tonight, latest, stopped_rows, ignored)
    if judgement.comparison.breaks:
        # The latest version's rows are a batch, or they would dilute tonight's.
        batches = [*stopped_rows, *filter(None, [latest.sample])]
        for earlier in before_faults():
            if not (repaired := _judge(tonight, earlier, batches, ignored)).comparison.breaks:
                return repaired
    return judgement


def _judge(
    tonight: Observed, earlier: Observed, batches: Sequence[RowSample], ignored: Sequence[str]
) -> Judgement:
    old = earlier.statistics
    inspection = Inspection(earlier, tonight, batches)
    comparison = compare_whole(earlier, tonight)
    found = [f for f in inspection.breaks() if not is_ignored(ignored, f.column, f.check)]
    found, acceptances = apply_acceptances(found, old, tonight.target)
    # One fault often shows in the added rows and in the whole source. The first tells it best.
    texts: dict[Exemption, str] = {}
    for finding in found:
        kind = Exemption(finding.column, finding.check)
        if finding.check == "classes" and kind in texts:
            texts[kind] += f" {finding.text}"
        texts.setdefault(kind, finding.text)
    other = _other_table(earlier, tonight, comparison, inspection)
    breaks = [*filter(None, [other]), *texts.values()]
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
        [str(kind) for kind in texts if kind.column][:MOST_BREAKS_SHOWN],
    )


def _other_table(
    earlier: Observed, tonight: Observed, comparison: Comparison, inspection: Inspection
) -> str:
    old_rows, rows = comparison.rows
    changes = inspection.changes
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
