"""The `study` flow."""

import base64
from typing import Any, cast

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from lvqfro.errors import LvqfroError
from lvqfro.flows.form import FormAddress
from lvqfro.flows.guards import check_deployed
from lvqfro.flows.parameters import Text
from lvqfro.flows.redacted import RedactedFlow, failed
from lvqfro.flows.secret_blocks import read_secrets
from lvqfro.settings import Section, parse
from lvqfro.sources.address import without_password
from lvqfro.study.plot import critical_differences
from lvqfro.study.protocol import score_table
from lvqfro.study.results import Results
from lvqfro.study.running import run_study
from lvqfro.study.settings import StudySettings
from lvqfro.study.summary import summarize


class _Parameters(Section):
    output: Text
    sources: list[Text]
    settings: StudySettings
    secret_block: str


class _StudyFlow(RedactedFlow[Results]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        try:
            record = parse(_Parameters, parameters).model_dump(mode="json")
        except LvqfroError:
            return {}
        sources = [without_password(source) for source in record["sources"]]
        return record | {"sources": sources, "output": without_password(record["output"])}


_as_task = task(task_run_name="{table.name}", cache_policy=NO_CACHE, persist_result=False)
_score = _as_task(score_table)


@_StudyFlow.define()
def study(
    output: FormAddress,
    sources: list[FormAddress] = [],  # noqa: B006 (never changed)
    settings: StudySettings = StudySettings(),  # noqa: B008 (frozen)
    secret_block: str = "",
) -> Results:
    """Run the paper's comparison of samplers, with a task for each table.

    Args:
        output: The folder for the results: an absolute path or an s3:// address.
        sources: The tables: absolute paths, s3:// addresses, keel:NAME, or env:NAME for an address
            in that environment variable. Never type a password here. Empty: twelve KEEL tables.
        settings: How to run the study. The defaults are the paper's.
        secret_block: A Prefect Secret block that maps environment variable names to credentials.
    """
    try:
        values = {"output": output, "sources": sources, "settings": settings}
        given = parse(_Parameters, values | {"secret_block": secret_block})
        for source in given.sources or [""]:  # the output is checked even without sources
            check_deployed(source, given.output)
        secrets = read_secrets(given.secret_block)
        results = run_study(
            given.output, given.sources, given.settings, secrets=secrets, score=_score
        )
    except LvqfroError as error:
        return cast(Results, failed(error))
    _show(results)
    return results


def _show(results: Results) -> None:
    picture = base64.b64encode(critical_differences(results)).decode() if results.rankings else ""
    create_markdown_artifact(
        summarize(results, f"data:image/png;base64,{picture}"),
        key="leaky-study" if results.settings.leaky else "study",
        description=f"Sampler study, {results.protocol}",
    )
