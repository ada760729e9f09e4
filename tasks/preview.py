"""What a run would make of a source, without making anything."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from lvqfro.errors import InfiniteValue, find_column
from lvqfro.monitoring.leaks import column_aucs, with_findings
from lvqfro.monitoring.splits.splitting import SplitSource, split_source
from lvqfro.outputs.catalog import Catalog
from lvqfro.records.evidence import Split
from lvqfro.records.profile import ColumnProfile
from lvqfro.records.rare import RareValues
from lvqfro.report.profile import profile_source
from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.sources.raw import dropped_columns
from lvqfro.storage import LocalLocation
from lvqfro.synthesis.methods import first_choice
from lvqfro.synthesis.planning import count_target, make_plan, normalize_columns, survey_source
from lvqfro.table.arrays import Ints
from lvqfro.table.mappers import thread_map
from lvqfro.table.numeric import rare_values
from lvqfro.tasks.openable import refuse_unopenable


class Preview(BaseModel):
    rows: int
    reading: dict[str, Any]
    classes: dict[str, int]
    kept_rows: dict[str, int]  # by class: the real rows of the balanced table
    new_rows: dict[str, int]
    inherited_columns: list[str]  # of role drawn, yet copied from a real row for a relation
    rare: RareValues | None  # for a numeric target
    columns: list[ColumnProfile]
    relations: list[str]
    split: Split
    notes: list[str]


def preview(address: str, target: str, settings: Settings, output: str = "") -> Preview:
    """With `output`, the decisions follow its latest version, as those of a run would."""
    settings.check_models()
    threads = thread_map(settings.n_jobs)
    catalog = Catalog(output) if output else None
    with TemporaryDirectory(prefix="lvqfro-") as staging:
        scratch = LocalLocation(Path(staging))
        source = open_source(address, target, settings, scratch / "source", {})
        table = source.table
        refuse_unopenable(table, threads, dropped_columns(table.schema, settings))
        column = find_column(target, table.schema.names) if target else ""
        latest = catalog.latest() if catalog else None
        previous = latest.manifest if latest else None
        try:
            counted = count_target(table, column, settings, threads, previous)
            survey, roles, _ = survey_source(table, counted, settings, threads)
            training = SplitSource(table, survey, roles, Split())
            aucs = {}
            if target:
                rest = scratch / "rest"
                parts = scratch / "parts"
                training = split_source(
                    table, survey, roles, settings, catalog, rest, parts, threads
                )
                aucs = column_aucs(survey, roles, settings, previous)
            columns = normalize_columns(training.survey, training.roles, settings)
            plan = make_plan(
                training.table, training.survey, columns, training.record, settings, threads
            )
        except InfiniteValue as error:
            raise source.with_row(error) from None
    # Guided rows take what is no feature from a donor, and with it all that is related to that.
    is_guided = bool(target) and first_choice(settings.method, plan.survey) == "guided"
    inherited = replace(plan, has_donors=is_guided).repair.inherited

    def by_class(counts: Ints) -> dict[str, int]:
        """The split may have left a class out of the training rows."""
        trained = dict(zip(plan.survey.target.names, counts.tolist(), strict=True))
        return {name: trained.get(name, 0) for name in counted.names}

    return Preview(
        rows=source.table.rows,
        reading=source.reading,
        classes=dict(zip(counted.names, counted.counts.tolist(), strict=True)),
        kept_rows=by_class(plan.kept),
        new_rows=by_class(plan.missing),
        inherited_columns=[name for name in plan.drawn if name in inherited],
        rare=rare_values(counted),
        columns=profile_source(plan, settings.n_jobs),
        relations=[str(relation) for relation in plan.all_relations],
        split=with_findings(training.record, aucs),
        notes=training.notes,
    )
