"""Learn the chosen method's rules, and share the missing rows among them."""

from lvqfro.records.evidence import TEACHER
from lvqfro.report.scores import find_trial
from lvqfro.synthesis.methods import find_method
from lvqfro.synthesis.model import AllRows
from lvqfro.synthesis.rules.records import RULES_SCHEMA, rule_batches
from lvqfro.table.parquet import write_parquet
from lvqfro.tasks.state import RunState


def learn_rules(state: RunState) -> None:
    all_rows = AllRows(state.table, state.map, state.progress.blocks)
    fit = find_method(state.method)
    state.model = fit(state.plan, state.options, all_rows)
    _store_teacher(state, all_rows)
    asked = state.settings.method
    state.method = state.model.stand_in or state.method
    if asked not in ("auto", state.method):
        state.notes["learn rules"] = [
            f"The sample has too few rows for {asked}, so {state.method} made the rows."
        ]
    write_parquet(state.run.folder / "rules.parquet", RULES_SCHEMA, rule_batches(state.model))


def _store_teacher(state: RunState, all_rows: AllRows) -> None:
    """A verdict that names the teacher comes with one, even if another method made the rows."""
    teacher = state.model.teacher
    is_named = find_trial(state.evidence, TEACHER)
    if state.options.teacher is not None:  # a user's own teacher is not stored
        return
    if not teacher and not is_named:
        return
    # These load scikit-learn, which other methods need not wait for.
    from lvqfro.outputs.teacher import write_teacher
    from lvqfro.synthesis.guided.method import fit_teacher

    if not teacher:
        teacher = fit_teacher(state.plan, state.options, all_rows)
    if teacher:
        write_teacher(state.run.folder, teacher)
