"""Users' own suites, for the source and for the output."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from lvqfro.errors import InputError
from lvqfro.expectations.engine import error_in, private_context, run_expectations
from lvqfro.expectations.result import SuiteResult
from lvqfro.table.blocks import BlockTable
from lvqfro.versions.manifest import CheckRecord


def run_suite(suite: str, side: str, table: BlockTable) -> SuiteResult:
    """`suite` is what `read_suite` gives, and `side` says what the table is."""
    with private_context() as context:
        # One by one, because loading a whole suite silently drops types that it does not know.
        expectations = [_expectation(entry, side) for entry in json.loads(suite)]
        results = run_expectations(context, _frame(table, suite), expectations)
    checks, blocking = [], []
    for expectation, result in zip(expectations, results, strict=True):
        column = getattr(expectation, "column", None)
        name = f"{side} suite: {expectation.expectation_type}" + (
            f" on {column!r}" if column else ""
        )
        checks.append(
            CheckRecord(name=name, passed=bool(result["success"]), detail=_detail(result))
        )
        if error_in(result) or (not result["success"] and expectation.severity.value == "critical"):
            blocking.append(checks[-1])
    return SuiteResult(checks, results, blocking)


def _expectation(entry: Any, side: str) -> Any:
    try:
        wanted = {key: entry[key] for key in ("type", "kwargs", "severity", "meta") if key in entry}
        return ExpectationConfiguration(**wanted).to_domain_obj()
    except (GreatExpectationsError, ValueError, TypeError) as error:
        raise InputError(
            f"The {side} suite has an expectation that cannot be used: {error}"
        ) from None


def _frame(table: BlockTable, suite: str) -> pd.DataFrame:
    """Means and uniqueness need whole columns, so load just those that the suite names."""
    names = table.schema.names
    named = [name for name in names if json.dumps(name, ensure_ascii=False)[1:-1] in suite]
    batches = [batch for block in table.blocks for batch in block.batches(named)] if named else []
    loaded = pa.concat_tables(batches).to_pandas(ignore_metadata=True) if named else {}
    blank = np.broadcast_to(np.nan, table.rows)
    return pd.DataFrame({name: loaded.get(name, blank) for name in names}, copy=False)


def _detail(result: dict[str, Any]) -> str:
    if error := error_in(result):
        return f"It could not be run: {error}"
    if result["success"]:
        return ""
    if count := result["result"].get("unexpected_count"):
        return f"Unexpected rows: {count:,}."
    observed = result["result"].get("observed_value")
    return f"The observed value is {observed:g}." if isinstance(observed, int | float) else ""
