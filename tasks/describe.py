"""Profile the real and the new rows, and find the main rules, for people to read."""

from lvqfro.outputs.profile import write_profile
from lvqfro.report.covering import RuleSearch
from lvqfro.report.profile import add_new_rows, profile_source, profile_target
from lvqfro.report.rules import write_rules
from lvqfro.report.units import column_units
from lvqfro.table.parquet import parquet_table
from lvqfro.tasks.state import RunState


def describe(state: RunState) -> None:
    folder = state.run.folder
    source = state.source
    state.profile = profile_source(state.plan, state.settings.n_jobs)
    columns = add_new_rows(state.profile, state.model, state.examples)
    write_profile(folder, columns)
    state.distribution = profile_target(state.plan, state.examples)

    rules = []
    if new_files := [folder / "data" / part.name for part in state.parts if part.new]:
        units = column_units(source.table.schema, source.reading)
        # Conditions are chosen on the training rows, but counted on the whole source.
        search = RuleSearch(state.survey, columns, units, state.source_survey.ranges)
        labels = [state.survey.target.names[fitted.label] for fitted in state.model.classes]
        rules = search.main_rules(labels, source.table, parquet_table(new_files), state.map)
    write_rules(folder, rules)
