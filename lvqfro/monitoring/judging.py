"""Whether tonight's source may be published, given the output's versions and what it remembers."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lvqfro.errors import CheckFailed
from lvqfro.monitoring.breaks import Finding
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
        breaks = " ".join(self.comparison.breaks)
        cause = f"the source looks broken beside version {self.comparison.previous}. {breaks}"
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
    before_faults: Iterable[Observed] = (),
    ignored: Sequence[str] = (),
) -> Judgement:
    """Compare with the latest version, or with an earlier one if tonight undoes a fault.

    `before_faults` gives the versions that a repaired source would resemble. It may be lazy.
    """
    judgement = _judge(tonight, latest, stopped_rows, ignored)
    if not judgement.comparison.breaks:
        return judgement

    # The latest version's rows are a batch, or they would dilute tonight's.
    batches = list(stopped_rows)
    if latest.sample:
        batches.append(latest.sample)
    for earlier in before_faults:
        as_repair = _judge(tonight, earlier, batches, ignored)
        if not as_repair.comparison.breaks:
            return as_repair
    return judgement


def _judge(
    tonight: Observed, earlier: Observed, batches: Sequence[RowSample], ignored: Sequence[str]
) -> Judgement:
    old = earlier.statistics
    inspection = Inspection(earlier, tonight, batches)
    comparison = compare_whole(earlier, tonight)
    findings = [
        finding
        for finding in inspection.breaks()
        if not is_ignored(ignored, finding.column, finding.check)
    ]
    findings, acceptances = apply_acceptances(findings, old, tonight.target)
    texts = _text_per_check(findings)
    exemptions = [str(exemption) for exemption in texts if exemption.column]

    breaks = list(texts.values())
    other_table = _other_table(earlier, tonight, comparison, inspection)
    if other_table:
        breaks.insert(0, other_table)
    hidden = len(breaks) - MOST_BREAKS_SHOWN
    if hidden > 0:
        breaks = [*breaks[:MOST_BREAKS_SHOWN], f"There are {hidden:,} more breaks."]

    night = inspection.night({column.column: column.distance for column in comparison.drift})
    if not other_table:  # another table starts with no memory
        nights = [*old.nights, night]
        memory = {"nights": nights[-REMEMBERED_NIGHTS:], "acceptances": acceptances}
        tonight = replace(tonight, statistics=tonight.statistics.model_copy(update=memory))

    suspect_rows = inspection.unbatched_rows()
    suspects = None
    if tonight.sample and len(suspect_rows):
        suspects = tonight.sample.take(suspect_rows)
    update = {"added_rows": inspection.added_rows(), "breaks": breaks}
    return Judgement(
        comparison=comparison.model_copy(update=update),
        tonight=tonight,
        other_table=other_table,
        suspects=suspects,
        exemptions=exemptions[:MOST_BREAKS_SHOWN],
    )


def _text_per_check(findings: list[Finding]) -> dict[Exemption, str]:
    """One fault often shows in the added rows and in the whole source. The first tells it best."""
    texts: dict[Exemption, str] = {}
    for finding in findings:
        kind = Exemption(finding.column, finding.check)
        if kind not in texts:
            texts[kind] = finding.text
        elif finding.check == "classes":  # each of these is about another class
            texts[kind] += f" {finding.text}"
    return texts


def _other_table(
    earlier: Observed, tonight: Observed, comparison: Comparison, inspection: Inspection
) -> str:
    """Why tonight's source seems to be another table than the earlier one. Empty if it does not."""
    old_rows, rows = comparison.rows
    changes = inspection.changes
    shares_rows = changes and 2 * (rows - changes.added_count) >= min(old_rows, rows)
    if shares_rows or tonight.fingerprint == earlier.fingerprint:
        return ""
    old = table_name(earlier.address, earlier.settings)
    new = table_name(tonight.address, tonight.settings)
    if undated(old) != undated(new):
        return f"Version {earlier.version} was made from {old}, and this source is {new}."
    far = sum(column.drifted and column.distance > FAR_DISTANCE for column in comparison.drift)
    if far > max(2, len(comparison.drift) / 2):
        return (
            f"The source has few of version {earlier.version}'s rows, "
            f"and {far} of its columns hold quite different values."
        )
    return ""
