"""The commands that read or manage an output's versions."""

import os
import sys
from typing import Annotated, Any

from cyclopts import Parameter, validators

from lvqfro import versions as stored
from lvqfro.cli.terminal import AsJson, say, say_json, say_lines, say_table
from lvqfro.errors import CheckFailed, InputError
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.store import Store
from lvqfro.records.evidence import Evidence
from lvqfro.records.manifest import VersionSummary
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
    if not summaries and (not stops or (as_json and not stopped)):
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
        if hidden := len(stops[:-_SHOWN_STOPS]):
            say(f"{hidden} earlier runs stopped. --stopped lists them.")
        say_lines(map(_stop_line, stops[-_SHOWN_STOPS:]))


def _version_row(summary: VersionSummary) -> tuple[object, ...]:
    scores = _scores(summary.evidence)
    drifted = summary.drifted_columns
    return (
        summary.version,
        f"{summary.created:%Y-%m-%d %H:%M}",
        summary.method,
        f"{sum(count.real_rows for count in summary.classes):,}",
        f"{sum(count.new_rows for count in summary.classes):,}",
        summary.evidence.outcome if summary.evidence else "not measured",
        "{metric} {baseline:.1f} -> {balanced:.1f}".format(**scores) if scores else "",
        "" if drifted is None else some(drifted, 3) or "none",
        f"rollback to {summary.rollback_of}" if summary.rollback_of else "",
    )


def _scores(evidence: Evidence | None) -> dict[str, Any] | None:
    """The cross-validated metric of the baseline and of the published table, in percent."""
    if not evidence:
        return None
    means = {
        t.name: t.metrics[evidence.metric].mean
        for t in evidence.trials
        if evidence.metric in t.metrics
    }
    if not {evidence.baseline, evidence.chosen} <= means.keys():
        return None
    return {
        "metric": evidence.metric,
        "baseline": means[evidence.baseline],
        "balanced": means[evidence.chosen],
    }


def _version_json(store: Store, summary: VersionSummary) -> dict[str, object]:
    return summary.model_dump(mode="json", exclude={"settings", "evidence", "paths"}) | {
        "folder": str(store.root / summary.folder),
        "outcome": summary.evidence.outcome if summary.evidence else "not measured",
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

    found = main_rules(Store(output).get(version), limit, label, all_columns)
    if as_json:
        say_json([rule.model_dump(mode="json") for rule in found])
    else:
        say_lines([str(rule) for rule in found] or [NO_RULES])


def verify(
    output: Output,
    /,
    *,
    version: Number = None,
    every: Annotated[bool, Parameter(name="--all", help="Every version.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    problems = {}
    numbers = store.numbers() if every else []
    for number in numbers or [store.get(version).number]:
        chosen = store.get(number)
        problems[chosen.number] = stored.verify(chosen)
        if not as_json and not problems[chosen.number]:
            say(f"Version {chosen.number} is sound: all {len(chosen.manifest.files)} files match.")
    if as_json:
        say_json(
            [{"version": n, "sound": not found, "faults": found} for n, found in problems.items()]
        )
    if damaged := [f"Version {n}: {text}." for n, found in problems.items() for text in found]:
        raise CheckFailed("\n".join(damaged))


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
    before = [number for number in store.numbers() if number < new.number]
    if earlier is None and not before:
        raise InputError(f"There is no version before {new.number} to compare it with.")
    if earlier is None:
        made = None if new.manifest.rollback_of else new.manifest.comparison
        earlier = made.previous if made and made.previous in before else before[-1]
    old = store.get(earlier)
    changes = stored.compare(old, new)
    methods = old.manifest.method, new.manifest.method
    settings = ({"chosen method": methods} if methods[0] != methods[1] else {}) | changes.settings
    if as_json:
        found = (version.manifest.evidence for version in (old, new))
        advice = [e.advice.model_dump(mode="json") if e and e.advice else None for e in found]
        more = {"version": new.number, "settings": settings, "advice": advice}
        say_json(changes.model_dump(mode="json") | more)
        return
    same = old.manifest.source.fingerprint == new.manifest.source.fingerprint
    lines = [
        f"Version {old.number} -> {new.number}" + (", from the same data" if same else ""),
        "Source rows: {:,} -> {:,}".format(*changes.rows),
        *(f"Class {name}: {a:.1%} -> {b:.1%}" for name, (a, b) in changes.class_shares.items()),
        *(f"New column: {name}" for name in changes.added_columns),
        *(f"Lost column: {name}" for name in changes.lost_columns),
        *(f"Type of {name}: {a} -> {b}" for name, (a, b) in changes.changed_types.items()),
        *(f"Setting {name}: {a!r} -> {b!r}" for name, (a, b) in settings.items()),
        *advice_changes(old.manifest, new.manifest),
        *([f"Added rows: {changes.added_rows.rows:,}"] if changes.added_rows else []),
        *(f"Break: {sentence}" for sentence in changes.breaks),
        *(f"Drift: {sentence}" for sentence in changes.drift_sentences or ["none"]),
    ]
    say_lines(lines)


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
    made = stored.rollback(store, version)
    if as_json:
        say_json(_version_json(store, VersionSummary.of(made.manifest)))
    else:
        say(f"Version {made.number} holds version {made.manifest.rollback_of}'s table again.")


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
