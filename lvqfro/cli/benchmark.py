"""`lvqfro benchmark`."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lvqfro.cli.terminal import AsJson, say, say_json, say_table
from lvqfro.study.settings import StudySettings

if TYPE_CHECKING:
    import pandas as pd

    from lvqfro.study.tables import StudyTable


def benchmark(
    *sources: str,
    output: str = "study",
    as_json: AsJson = False,
    settings: Annotated[StudySettings, Parameter(name="*")] = StudySettings(),  # noqa: B008 (frozen)
) -> None:
    """Run the paper's comparison of samplers, on KEEL tables or your own.

    Parameters
    ----------
    sources
        Anything that `lvqfro run` reads, or keel:NAME. Without any, twelve KEEL tables.
    output
        The folder for the summary, the CSV files and the plot.
    """
    from lvqfro.storage import locate
    from lvqfro.study.metrics import METRICS
    from lvqfro.study.output import SUMMARY, Output
    from lvqfro.study.running import run_study

    results = run_study(output, sources, settings, score=_score_with_progress)
    summary = str(Output(locate(output), settings).file(SUMMARY))
    if as_json:
        say_json({"summary": summary, **results.as_dict()})
        return
    say(f"Means in percent, {settings.classifier.upper()}, {results.protocol}")
    say("")
    means = results.means.map("{:6.2f}".format)
    say_table(["Sampler", *METRICS.values()], list(means.itertuples()))
    say("")
    say(f"Summary: {summary}")


def _score_with_progress(table: "StudyTable", settings: StudySettings) -> "pd.DataFrame":
    from lvqfro.study.protocol import score_table

    say(f"Scoring {table.name} ({len(table.y):,} rows)", sys.stderr)
    return score_table(table, settings)
