"""Plan the training rows: each column's grid and min-max scale, and the relations to keep."""

from lvqfro.planning import make_plan, wanted_counts
from lvqfro.records.manifest import ClassCount, SourceRecord
from lvqfro.report.profile import profile_source
from lvqfro.tasks.state import RunState


def normalize(state: RunState) -> None:
    settings, source, classes = state.settings, state.source, state.survey.classes
    wanted, split = wanted_counts(classes, settings), state.split
    state.plan = make_plan(
        state.table,
        state.survey,
        state.roles,
        wanted,
        settings,
        state.map,
        split.group_column,
        split.time_column,
    )
    state.source_record = SourceRecord(
        address=source.address,
        fingerprint=source.fingerprint,
        rows=source.table.rows,
        unlabelled_rows=classes.unlabelled,
        holdout_rows=split.holdout_rows,
        reading=source.reading,
        profile=profile_source(state.plan, settings.n_jobs),
    )
    state.class_counts = [
        ClassCount(label=label, before=before, after=after, kept=kept if kept < before else None)
        for label, before, kept, after in zip(
            classes.names, classes.counts, state.plan.kept, wanted, strict=True
        )
    ]
