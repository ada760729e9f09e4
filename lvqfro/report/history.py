"""An output's index.html: its versions and stopped runs. Quick to import."""

from typing import NamedTuple

from lvqfro.errors import InputError
from lvqfro.outputs.catalog import Catalog
from lvqfro.records.manifest import VersionSummary, changed_settings
from lvqfro.records.stopped import StoppedRun
from lvqfro.report import plots
from lvqfro.report.scores import find_trial, metric_name
from lvqfro.report.summary import setting_changes
from lvqfro.report.templates import render

OUR_MARK = b'<meta name="generator" content="lvqfro">'  # as in base.jinja
ONE_FOLDER_UP = (
    b'<!doctype html><meta http-equiv="refresh" content="0; url=../index.html">'
    b'<a href="../index.html">All versions</a>'
)
FOR_ONE_RUN = ("force", "accept_source_change")  # settings that are no change to the table


class HistoryEntry(NamedTuple):
    version: VersionSummary
    method: str
    score: str
    changed_settings: list[str]  # since the version listed before it


def write_history(store: Catalog) -> None:
    """Rebuild the page from the manifests and the records of stopped runs."""
    if store.history.is_file() and OUR_MARK not in store.history.read_bytes():
        raise InputError(f"{store.history} is not lvqfro's page. Remove it to get the history.")
    # A report is opened as runs/ID/report.html or as latest/report.html, and links one folder up.
    if store.numbers() and not (store.root / "runs" / "index.html").is_file():
        (store.root / "runs" / "index.html").write_bytes(ONE_FOLDER_UP)
    while True:
        versions = store.summaries()
        page = _render(str(store.root), versions, store.stopped_runs.read())
        store.history.write_bytes(page.encode())
        # Another writer may have committed meanwhile, and its newer page was just overwritten.
        if store.numbers() == [version.version for version in versions]:
            return


def _render(output: str, versions: list[VersionSummary], stopped: list[StoppedRun]) -> str:
    entries = list(map(_entry, versions, [*versions[:1], *versions]))
    metrics = [v.evidence.metric for v in versions if v.evidence and v.evidence.trials]
    # Versions stay in the order of their numbers, even if the writers' clocks disagree.
    events = [((entry.version.version, 0), entry) for entry in entries]
    stops = [((run.latest_version or 0, 1 + place), run) for place, run in enumerate(stopped)]
    return render(
        "history.jinja",
        output=output,
        name=output.rstrip("/").rpartition("/")[2],
        latest=versions[-1] if versions else None,
        events=[event for _, event in sorted([*events, *stops], key=lambda e: e[0], reverse=True)],
        metric=metric_name(metrics[-1]) if metrics else "",
        plot=plots.score_history(versions, metrics[-1]) if metrics else "",
    )


def _entry(version: VersionSummary, earlier: VersionSummary) -> HistoryEntry:
    changes = changed_settings(earlier.settings, version.settings)
    for name in FOR_ONE_RUN:
        changes.pop(name, None)
    method = version.method
    score = ""
    if (found := version.evidence) and (chosen := find_trial(found, found.chosen)):
        method = chosen.name
        ours, theirs = (
            (find_trial(found, name) or chosen).metrics[found.metric].mean
            for name in (found.chosen, found.baseline)
        )
        score = (
            f"Its {metric_name(found.metric)} is {ours:.1f}, "
            f"against {theirs:.1f} without synthetic rows."
        )
    return HistoryEntry(version, method, score, setting_changes(changes))
