"""Learn the chosen method's rules, and share the missing rows among them."""

from lvqfro.engine.model import WholeTable
from lvqfro.engine.records import RULES_SCHEMA, rule_batches
from lvqfro.methods import find_method
from lvqfro.table.parquet import write_parquet
from lvqfro.tasks.state import RunState


def learn_rules(state: RunState) -> None:
    fit = find_method(state.method)
    state.model = fit(state.plan, state.options, WholeTable(state.table, state.map))
    asked, state.method = state.settings.method, state.model.stand_in or state.method
    if asked not in ("auto", state.method):
        state.notes["learn rules"] = [
            f"The sample has too few rows for {asked}, so {state.method} made the rows."
        ]
    write_parquet(state.run.folder / "rules.parquet", RULES_SCHEMA, rule_batches(state.model))
