"""The commands that read or manage an output's versions."""

import os
import sys
from typing import Annotated, Any

from cyclopts import Parameter, validators

from lvqfro import versions as stored
from lvqfro.cli.terminal import AsJson, say, say_json, say_lines, say_table
from lvqfro.errors import CheckFailed, InputError
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.store import Store
from lvqfro.records.evidence import Evidence
from lvqfro.records.manifest import Comparison, VersionSummary
from lvqfro.records.stopped import StoppedRun
from lvqfro.report.summary import NO_RULES, advice_changes
from lvqfro.wording import some

Output = Annotated[str, Parameter(help="The folder or s3:// address that holds the versions.")]
Number = Annotated[int | None, Parameter(help="The version's number. By default, the latest.")]
_AT_LEAST_ONE = validators.Number(gte=1)
_VERSION_HEADER = (
    "version",
    "created (UTC)",
    "method",
    "real rows",
    "new rows",
    "evidence",
    "score (baseline -> balanced)",
    "drift",
    "",
)
_SHOWN_STOPS = 5


def path(output: Output, /, *, version: Number = None, as_json: AsJson = False) -> None:
    chosen = Store(output).get(version)
    if as_json:
        say_json({"version": chosen.number, "folder": str(chosen.folder)})
    else:
        # Unescaped, and as the file system's own bytes even on a Latin-1 terminal: a shell uses it.
        print(os.fsencode(str(chosen.folder)).decode(sys.stdout.encoding or "utf-8"))


def versions(
    output: Output,
    /,
    *,
    stopped: Annotated[
        bool, Parameter(help="List only the stopped runs, all that are kept.", negative=())
    ] = False,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    summaries = store.summaries()
    stops = store.stopped_runs.read()
    can_list_stops = stopped or not as_json  # the JSON of the versions leaves them out
    if not summaries and not (stops and can_list_stops):
        store.get()  # raises the error that says there are no versions
    if as_json and stopped:
        say_json([record.model_dump(mode="json") for record in stops])
    elif as_json:
        say_json([_version_json(store, summary) for summary in summaries])
    elif stopped:
        say_lines([_stop_line(record) for record in stops] or ["No run has stopped."])
    else:
        if summaries:
            say_table(_VERSION_HEADER, map(_version_row, summaries))
        if len(stops) > _SHOWN_STOPS:
            say(f"{len(stops) - _SHOWN_STOPS} earlier runs stopped. --stopped lists them.")
        say_lines(map(_stop_line, stops[-_SHOWN_STOPS:]))


def _version_row(summary: VersionSummary) -> tuple[object, ...]:
    scores = _scores(summary.evidence)
    real_rows = sum(count.real_rows for count in summary.classes)
    new_rows = sum(count.new_rows for count in summary.classes)
    drift = ""
    if summary.drifted_columns is not None:
        drift = some(summary.drifted_columns, 3) or "none"
    return (
        summary.version,
        f"{summary.created:%Y-%m-%d %H:%M}",
        summary.method,
        f"{real_rows:,}",
        f"{new_rows:,}",
        _outcome(summary),
        "{metric} {baseline:.1f} -> {balanced:.1f}".format(**scores) if scores else "",
        drift,
        f"rollback to {summary.rollback_of}" if summary.rollback_of else "",
    )


def _outcome(summary: VersionSummary) -> str:
    return summary.evidence.outcome if summary.evidence else "not measured"


def _scores(evidence: Evidence | None) -> dict[str, Any] | None:
    """The cross-validated metric of the baseline and of the published table, in percent."""
    if not evidence:
        return None
    means = {
        trial.name: trial.metrics[evidence.metric].mean
        for trial in evidence.trials
        if evidence.metric in trial.metrics
    }
    if evidence.baseline not in means or evidence.chosen not in means:
        return None
    return {
        "metric": evidence.metric,
        "baseline": means[evidence.baseline],
        "balanced": means[evidence.chosen],
    }


def _version_json(store: Store, summary: VersionSummary) -> dict[str, object]:
    return summary.model_dump(mode="json", exclude={"settings", "evidence", "paths"}) | {
        "folder": str(store.root / summary.folder),
        "outcome": _outcome(summary),
        "scores": _scores(summary.evidence),
    }


def _stop_line(record: StoppedRun) -> str:
    reason = " ".join(record.reason.splitlines())
    passed = f" A run on {record.passed:%Y-%m-%d %H:%M} passed." if record.passed else ""
    return f"Stopped {record.created:%Y-%m-%d %H:%M} in {record.stage}: {reason}{passed}"


def history(output: Output, /, *, as_json: AsJson = False) -> None:
    from lvqfro.report.history import write_history

    store = Store(output)
    if not store.stopped_runs.read():
        store.get()  # refuses a folder that is no output
    with writing_to(store.root):
        write_history(store)
    if as_json:
        say_json({"history": str(store.history)})
    else:
        say(str(store.history))


def rules(
    output: Output,
    /,
    *,
    version: Number = None,
    limit: Annotated[int, Parameter(help="How many to print.", validator=_AT_LEAST_ONE)] = 10,
    label: Annotated[str | None, Parameter(name="--class", help="Only this class's rules.")] = None,
    all_columns: Annotated[bool, Parameter(help="Do not shorten the rules.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    from lvqfro.report.rules import main_rules

    shown = main_rules(Store(output).get(version), limit, label, all_columns)
    if as_json:
        say_json([rule.model_dump(mode="json") for rule in shown])
    else:
        say_lines([str(rule) for rule in shown] or [NO_RULES])


def verify(
    output: Output,
    /,
    *,
    version: Number = None,
    every: Annotated[bool, Parameter(name="--all", help="Every version.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    numbers = store.numbers() if every else []
    if not numbers:
        numbers = [store.get(version).number]  # which raises an error if there are no versions

    results = []
    damage = []
    for number in numbers:
        chosen = store.get(number)
        faults = stored.verify(chosen)
        results.append({"version": chosen.number, "sound": not faults, "faults": faults})
        damage += [f"Version {chosen.number}: {fault}." for fault in faults]
        if not as_json and not faults:
            say(f"Version {chosen.number} is sound: all {len(chosen.manifest.files)} files match.")
    if as_json:
        say_json(results)
    if damage:
        raise CheckFailed("\n".join(damage))


def diff(
    output: Output,
    earlier: Annotated[
        int | None, Parameter(help="By default, the one that LATER was compared with.")
    ] = None,
    later: Number = None,
    /,
    *,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    new = store.get(later)
    old = store.get(_number_before(store, new) if earlier is None else earlier)
    changes = stored.compare(old, new)
    settings = changes.settings
    if old.manifest.method != new.manifest.method:
        settings = {"chosen method": (old.manifest.method, new.manifest.method), **settings}
    if as_json:
        advice = [_advice_json(old), _advice_json(new)]
        more = {"version": new.number, "settings": settings, "advice": advice}
        say_json(changes.model_dump(mode="json") | more)
    else:
        say_lines(_diff_lines(old, new, changes, settings))


def _number_before(store: Store, version: Version) -> int:
    """The version that this one was compared with, if it still exists, or else the one before."""
    older = [number for number in store.numbers() if number < version.number]
    if not older:
        raise InputError(f"There is no version before {version.number} to compare it with.")
    comparison = version.manifest.comparison
    if comparison and not version.manifest.rollback_of and comparison.previous in older:
        return comparison.previous
    return older[-1]


def _advice_json(version: Version) -> dict[str, Any] | None:
    advice = version.manifest.advice
    return advice.model_dump(mode="json") if advice else None


def _diff_lines(
    old: Version, new: Version, changes: Comparison, settings: dict[str, tuple[Any, Any]]
) -> list[str]:
    title = f"Version {old.number} -> {new.number}"
    if old.manifest.source.fingerprint == new.manifest.source.fingerprint:
        title += ", from the same data"
    old_rows, new_rows = changes.rows
    lines = [title, f"Source rows: {old_rows:,} -> {new_rows:,}"]
    for label, (before, after) in changes.class_shares.items():
        lines.append(f"Class {label}: {before:.1%} -> {after:.1%}")
    lines += [f"New column: {name}" for name in changes.added_columns]
    lines += [f"Lost column: {name}" for name in changes.lost_columns]
    for name, (old_type, new_type) in changes.changed_types.items():
        lines.append(f"Type of {name}: {old_type} -> {new_type}")
    for name, (old_value, new_value) in settings.items():
        lines.append(f"Setting {name}: {old_value!r} -> {new_value!r}")
    lines += advice_changes(old.manifest, new.manifest)
    if changes.added_rows:
        lines.append(f"Added rows: {changes.added_rows.rows:,}")
    lines += [f"Break: {sentence}" for sentence in changes.breaks]
    lines += [f"Drift: {sentence}" for sentence in changes.drift_sentences or ["none"]]
    return lines


def rollback(
    output: Output,
    /,
    version: Annotated[
        int | None, Parameter(name=["--version", "--to"], help="By default, the one before.")
    ] = None,
    *,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    latest = stored.rollback(store, version)
    if as_json:
        say_json(_version_json(store, VersionSummary.of(latest.manifest)))
    else:
        say(f"Version {latest.number} holds version {latest.manifest.rollback_of}'s table again.")


def prune(
    output: Output,
    /,
    *,
    keep: Annotated[int, Parameter(help="How many versions to keep.", validator=_AT_LEAST_ONE)],
    dry_run: Annotated[bool, Parameter(help="Only say what would go.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    pruned = stored.prune(Store(output), keep, dry_run)
    if as_json:
        say_json({"pruned": pruned, "dry_run": dry_run})
    elif pruned:
        say(f"{'Would prune' if dry_run else 'Pruned'} versions: {', '.join(map(str, pruned))}.")
    else:
        say("Nothing to prune.")
