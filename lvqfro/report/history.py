"""An output's index.html: its versions and stopped runs. Quick to import."""

from typing import NamedTuple

from lvqfro.errors import InputError
from lvqfro.outputs.catalog import Catalog
from lvqfro.records.evidence import Evidence, Trial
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
    redirect = store.root / "runs" / "index.html"
    if store.numbers() and not redirect.is_file():
        redirect.write_bytes(ONE_FOLDER_UP)
    while True:
        versions = store.summaries()
        page = _render(str(store.root), versions, store.stopped_runs.read())
        store.history.write_bytes(page.encode())
        # Another writer may have committed meanwhile, and its newer page was just overwritten.
        if store.numbers() == [version.version for version in versions]:
            return


def _render(output: str, versions: list[VersionSummary], stopped: list[StoppedRun]) -> str:
    # The plot shows the metric of the latest version that was measured.
    metric = ""
    plot = ""
    for version in reversed(versions):
        if version.evidence and version.evidence.trials:
            metric = metric_name(version.evidence.metric)
            plot = plots.score_history(versions, version.evidence.metric)
            break
    return render(
        "history.jinja",
        output=output,
        name=output.rstrip("/").rpartition("/")[2],
        latest=versions[-1] if versions else None,
        events=_newest_first(versions, stopped),
        metric=metric,
        plot=plot,
    )


def _newest_first(
    versions: list[VersionSummary], stopped: list[StoppedRun]
) -> list[HistoryEntry | StoppedRun]:
    """The order is that of the versions' numbers, as the writers' clocks may disagree.

    A stopped run is newer than the version that was the latest when it stopped.
    """
    events: dict[tuple[int, int], HistoryEntry | StoppedRun] = {}
    for place, version in enumerate(versions):
        earlier = versions[place - 1] if place else version
        events[version.version, 0] = _entry(version, earlier)
    for number, run in enumerate(stopped, start=1):
        events[run.latest_version or 0, number] = run
    return [events[key] for key in sorted(events, reverse=True)]


def _entry(version: VersionSummary, earlier: VersionSummary) -> HistoryEntry:
    changes = changed_settings(earlier.settings, version.settings)
    for name in FOR_ONE_RUN:
        changes.pop(name, None)
    method = version.method
    score = ""
    evidence = version.evidence
    if evidence and (chosen := find_trial(evidence, evidence.chosen)):
        method = chosen.name
        score = _score_sentence(evidence, chosen)
    return HistoryEntry(version, method, score, setting_changes(changes))


def _score_sentence(evidence: Evidence, chosen: Trial) -> str:
    baseline = find_trial(evidence, evidence.baseline) or chosen
    metric = evidence.metric
    return (
        f"Its {metric_name(metric)} is {chosen.metrics[metric].mean:.1f}, "
        f"against {baseline.metrics[metric].mean:.1f} without synthetic rows."
    )
