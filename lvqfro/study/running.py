"""The study from start to end, for the command and the flow alike."""

import os
from collections.abc import Callable, Sequence

import pandas as pd

from lvqfro.storage import Secrets, locate
from lvqfro.study.keel import STUDY_TABLES
from lvqfro.study.output import Output
from lvqfro.study.protocol import score_table
from lvqfro.study.results import Results
from lvqfro.study.settings import StudySettings
from lvqfro.study.tables import StudyTable, load_tables

Address = str | os.PathLike[str]


def run_study(
    output: Address,
    sources: Address | Sequence[Address] = (),
    settings: StudySettings | None = None,
    *,
    secrets: Secrets | None = None,
    score: Callable[[StudyTable, StudySettings], pd.DataFrame] = score_table,
) -> Results:
    """Compare the samplers on the sources, or on twelve KEEL tables, and write the results.

    `score` lets a caller wrap each table's work, to show progress or to make it a task.
    """
    settings = settings or StudySettings()
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    addresses = [os.fspath(source) for source in listed]
    tables = load_tables(addresses or STUDY_TABLES, settings, secrets or {})
    destination = Output(locate(output, secrets), settings)
    destination.refuse_unless_usable()
    folds = pd.concat([score(table, settings) for table in tables], ignore_index=True)
    results = Results(settings, tables, folds)
    destination.write(results)
    return results
