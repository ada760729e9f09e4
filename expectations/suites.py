"""Users' own suites, for the source and for the output."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.exceptions import GreatExpectationsError, SuiteParameterError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from lvqfro.errors import InputError
from lvqfro.expectations.engine import error_in, private_context, run_expectations
from lvqfro.expectations.result import SuiteResult
from lvqfro.records.manifest import CheckRecord
from lvqfro.table.blocks import BlockTable
from lvqfro.table.values import Values, as_numbers, plain


def run_suite(suite: str, side: str, table: BlockTable) -> SuiteResult:
    """`suite` is what `read_suite` gives, and `side` says what the table is."""
    parsed = json.loads(suite)
    with private_context() as context:
        # One by one, because loading a whole suite silently drops types that it does not know.
        expectations = [
            _expectation(entry, parsed["parameters"], side) for entry in parsed["expectations"]
        ]
        exact, numeric = _frames(table, suite)
        results = []
        for expectation in expectations:
            frame = exact if "unique" in expectation.expectation_type else numeric
            results += run_expectations(context, frame, [expectation])

    checks = []
    blocking = []
    for expectation, result in zip(expectations, results, strict=True):
        name = f"{side} suite: {expectation.expectation_type}"
        if column := getattr(expectation, "column", None):
            name += f" on {column!r}"
        check = CheckRecord(name=name, passed=bool(result["success"]), detail=_detail(result))
        checks.append(check)
        # A check that could not be run blocks, whatever its severity.
        if error_in(result) or (not check.passed and expectation.severity.value == "critical"):
            blocking.append(check)
    return SuiteResult(checks, results, blocking)


def _expectation(entry: Any, parameters: dict[str, Any], side: str) -> Any:
    if not isinstance(entry, dict) or not entry.get("type") or "kwargs" not in entry:
        raise InputError(
            f"The {side} suite has an expectation that cannot be used: it needs a type and kwargs."
        )
    try:
        wanted = {key: entry[key] for key in ("type", "kwargs", "severity", "meta") if key in entry}
        configuration = ExpectationConfiguration(**wanted)
        configuration.process_suite_parameters(parameters)
        return configuration.to_domain_obj()
    except SuiteParameterError as error:
        cause = f"{error}. Give its value under suite_parameters in the suite's file."
    except (GreatExpectationsError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
    raise InputError(f"The {side} suite's {entry['type']} cannot be used: {cause}")


def _frames(table: BlockTable, suite: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table twice: with exact decimals, for uniqueness, and with decimals as plain numbers.

    Means and uniqueness need whole columns, so only those that the suite names are loaded.
    """
    names = table.schema.names
    # The suite is JSON, so a name is looked for as JSON escapes it, without the quotes.
    named = [name for name in names if json.dumps(name, ensure_ascii=False)[1:-1] in suite]
    # The other columns are there by name only, and take no memory.
    exact = dict.fromkeys(names, np.broadcast_to(np.nan, table.rows))
    numeric = {}
    if named:
        loaded = pa.concat_tables(table.batches(named))
        for name, column in zip(named, loaded.columns, strict=True):
            exact[name] = _series(column)
            if pa.types.is_decimal(column.type):
                numeric[name] = _series(_decimals_as_numbers(column))
    return pd.DataFrame(exact, copy=False), pd.DataFrame(exact | numeric, copy=False)


def _series(column: Values) -> Any:
    """Integers with nulls stay integers, as floats cannot hold large IDs."""
    if pa.types.is_integer(column.type) and column.null_count:
        sign = "UInt" if pa.types.is_unsigned_integer(column.type) else "Int"
        dtype = pd.api.types.pandas_dtype(f"{sign}{column.type.bit_width}")
        return column.to_pandas(types_mapper={column.type: dtype}.get)
    return column.to_pandas()


def _decimals_as_numbers(column: Values) -> Values:
    """The decimal 0.10 is less than a suite's float 0.1, but its nearest float is not."""
    if column.type.scale == 0:
        with suppress(pa.ArrowInvalid):  # too large
            return plain(column).cast(pa.int64())
    return pa.array(as_numbers(column), from_pandas=True)


def _detail(result: dict[str, Any]) -> str:
    if error := error_in(result):
        return f"It could not be run: {error}"
    if result["success"]:
        return ""
    if count := result["result"].get("unexpected_count"):
        return f"Unexpected rows: {count:,}."
    observed = result["result"].get("observed_value")
    return f"The observed value is {observed:g}." if isinstance(observed, int | float) else ""
