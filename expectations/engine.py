"""Running expectations quietly, and without disturbing a host program's own context."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context import AbstractDataContext, project_manager, set_context
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import DataContextRequiredError
from great_expectations.expectations.expectation import Expectation

# Counts only: failing values are users' data, and stay out of the results.
RESULT_FORMAT = {"result_format": "BASIC", "partial_unexpected_count": 0}

_context_in_use = threading.RLock()


@contextmanager
def private_context() -> Iterator[AbstractDataContext]:
    """Great Expectations keeps one context per process, so put the host's back afterwards."""
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    with _context_in_use:
        try:
            host = project_manager.get_current_project()
        except DataContextRequiredError:
            host = None
        try:
            context = gx.get_context(project_config=config, mode="ephemeral")
            if host:  # ours works without being the current one, as long as there is one
                set_context(host)
            yield context
        finally:
            set_context(host)


def run_expectations(
    context: AbstractDataContext, frame: pd.DataFrame, expectations: Sequence[Expectation]
) -> list[dict[str, Any]]:
    """Each expectation's result, in order."""
    asset = context.data_sources.add_or_update_pandas("lvqfro").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    with warnings.catch_warnings(action="ignore"):
        return [
            dict(batch.validate(expectation, result_format=RESULT_FORMAT).to_json_dict())
            for expectation in expectations
        ]


def error_in(result: dict[str, Any]) -> str:
    """The message of an error that a check raised, or "". It is given directly or by metric."""
    info = result.get("exception_info") or {}
    by_metric = [value for value in info.values() if isinstance(value, dict)]
    for report in [info, *by_metric]:
        if report.get("raised_exception"):
            return str(report["exception_message"])
    return ""
