"""Compare the source with the last version's, and stop if it looks broken or is another table."""

from lvqfro.errors import CheckFailed
from lvqfro.monitoring.breaks import added_row_breaks
from lvqfro.monitoring.comparison import added_row_drift, compare_statistics
from lvqfro.monitoring.measuring import measure_added_rows, measure_source
from lvqfro.monitoring.row_filter import RowFilter, UnseenRows, choose_key, scan_rows
from lvqfro.monitoring.statistics import STATISTICS_FILE, read_statistics
from lvqfro.monitoring.table_names import table_name, undated
from lvqfro.records.manifest import AddedRows, Comparison
from lvqfro.records.statistics import SourceStatistics
from lvqfro.table.blocks import thread_map
from lvqfro.tasks.identity import INCIDENTAL_SETTINGS
from lvqfro.tasks.state import RunState
from lvqfro.versions import Manifest

MOST_BREAKS_SHOWN = 10
MOST_HIDDEN_SHARE = 0.5  # of the added rows; beyond it, those that are found say too little


def compare(state: RunState) -> None:
    previous, survey, roles = state.previous, state.source_survey, state.source_roles
    new = measure_source(survey, roles, thread_map(state.settings.n_jobs))
    old = read_statistics(previous) if previous else None
    earlier_rows = RowFilter.read(previous.folder, old) if previous and old else None
    key = choose_key(survey, roles, new)
    rows, unseen = scan_rows(state.source.table, key, earlier_rows, state.map)
    accepted = _judge(state, previous.manifest, old, new, unseen) if previous and old else []
    stored = new.model_copy(update={"row_key": key, "accepted_breaks": accepted})
    (state.run.folder / STATISTICS_FILE).write_bytes(stored.model_dump_json().encode())
    rows.write(state.run.folder)


def refuse_other_target(state: RunState, target: str) -> None:
    if state.previous and (earlier := state.previous.manifest).target != target:
        _stop_unless_accepted(
            state,
            f"the target is {target!r}, and version {earlier.version} of this output was made "
            f"for another. Its target was {earlier.target!r}. Give each target its own output.",
        )


def _judge(
    state: RunState,
    earlier: Manifest,
    old: SourceStatistics,
    new: SourceStatistics,
    unseen: UnseenRows | None,
) -> list[str]:
    """Set the state's comparison or stop the run. Gives the keys of the breaks now accepted."""
    target = state.source_survey.classes.target
    settings = state.settings.model_dump(mode="json", exclude=INCIDENTAL_SETTINGS)
    comparison = compare_statistics(earlier, old, new, target, settings)
    breaks, accepted = list(comparison.breaks), old.accepted_breaks
    added_rows = None
    if unseen and (added := _added_statistics(state, new, unseen)):
        # If the whole source is new, its drift has been told already.
        drift = [] if added is new else added_row_drift(target, old, added, unseen.hidden_share)
        added_rows = AddedRows(rows=unseen.count, drift=drift)
        found = added_row_breaks(old, added)
        breaks += [text for key, text in found.items() if key not in accepted]
        accepted = list(found)
    if other := _other_table(state, earlier, comparison, unseen):
        _stop_unless_accepted(
            state, f"this output holds another table. {other} Give each table its own output."
        )
        breaks.insert(0, other)
    if breaks:
        hidden = len(breaks) - MOST_BREAKS_SHOWN
        breaks[MOST_BREAKS_SHOWN:] = [f"There are {hidden:,} more breaks."] if hidden > 0 else []
        _stop_unless_accepted(
            state, f"the source looks broken beside version {earlier.version}. {' '.join(breaks)}"
        )
    state.comparison = comparison.model_copy(update={"added_rows": added_rows, "breaks": breaks})
    return accepted


def _added_statistics(
    state: RunState, new: SourceStatistics, unseen: UnseenRows
) -> SourceStatistics | None:
    if not len(unseen.sampled) or unseen.hidden_share > MOST_HIDDEN_SHARE:
        return None
    if unseen.count >= 0.98 * new.rows:  # not worth another pass
        return new
    table, classes = state.source.table, state.source_survey.classes
    return measure_added_rows(
        table, classes, state.source_roles, unseen.count, unseen.sampled, state.map
    )


def _other_table(
    state: RunState, earlier: Manifest, comparison: Comparison, unseen: UnseenRows | None
) -> str:
    """Why the source is not the earlier version's table, or "" if it may be."""
    old_rows, rows = comparison.rows
    shares_rows = unseen and 2 * (rows - unseen.count) >= min(old_rows, rows)
    if shares_rows or state.source.fingerprint == earlier.source.fingerprint:
        return ""
    old = table_name(earlier.source.address, earlier.settings)
    new = table_name(state.source.address, state.settings.model_dump())
    if undated(old) != undated(new):
        return f"Version {earlier.version} was made from {old}, and this source is {new}."
    far = sum(column.drifted and column.distance > 0.5 for column in comparison.drift)
    if far > max(2, len(comparison.drift) / 2):
        return (
            f"The source has few of version {earlier.version}'s rows, "
            f"and {far} of its columns hold quite different values."
        )
    return ""


def _stop_unless_accepted(state: RunState, cause: str) -> None:
    if not state.settings.accept_source_change:
        raise CheckFailed(
            f"Nothing was published, because {cause} If the change is intended, run once with "
            "--accept-source-change (the setting accept_source_change)."
        )
