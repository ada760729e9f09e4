"""Our guarantees as expectations. One metric streams every written row for all of them.

The stock expectations do not serve here: "between" passes NaN and misjudges large integers and
32-bit floats, a row condition per rule is too slow, and they need the table in memory.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import pandas as pd
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from lvqfro.expectations.engine import error_in, private_context, run_expectations
from lvqfro.expectations.inspection import Check, Inspected, Inspection, Violation
from lvqfro.expectations.result import SuiteResult
from lvqfro.records.manifest import CheckRecord
from lvqfro.synthesis.parts import Part
from lvqfro.table.mappers import Mapper

METRIC = "table.lvqfro_violations"
VIOLATIONS_SHOWN = 5


class _WrittenRows:
    """The batch: a reference to the files, since they may not fit in memory."""

    def __init__(self, read: Callable[[], Inspected]) -> None:
        self.read = read
        self.inspected: Inspected | None = None
        self.error: Exception | None = None

    def inspect(self) -> Inspected:
        """Every expectation asks for this, but the files are read only once."""
        if self.error:
            raise self.error
        try:
            if self.inspected is None:
                self.inspected = self.read()
        except Exception as error:  # Great Expectations would swallow it, and its kind matters
            self.error = error
            raise
        return self.inspected


class WrittenRowViolations(TableMetricProvider):
    metric_name = METRIC

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: PandasExecutionEngine, metric_domain_kwargs: dict[str, Any], **_: Any
    ) -> Inspected:
        frame, *_rest = execution_engine.get_compute_domain(
            metric_domain_kwargs, MetricDomainTypes.TABLE
        )
        rows: _WrittenRows = frame["rows"].iloc[0]
        return rows.inspect()


class ExpectWrittenRowsToKeepGuarantee(BatchExpectation):
    """No written row breaks the named guarantee."""

    guarantee: str
    metric_dependencies: ClassVar[tuple[str, ...]] = (METRIC,)
    success_keys: ClassVar[tuple[str, ...]] = ("guarantee",)

    def _validate(self, metrics: Any, *_: Any, **__: Any) -> dict[str, Any]:
        inspected: Inspected = metrics[METRIC]
        violations = [v for v in inspected.violations if v.check == self.guarantee]
        result = {
            "element_count": inspected.rows,
            "unexpected_count": sum(violation.rows for violation in violations),
            "details": {"violations": [str(violation) for violation in violations]},
        }
        return {"success": not violations, "result": result}


def check_guarantees(
    inspection: Inspection,
    parts: Sequence[Part],
    mapper: Mapper,
    set_aside: Callable[[], list[str]] | None = None,
) -> SuiteResult:
    """`set_aside` checks the rows set aside, if there are any."""

    def read() -> Inspected:
        inspected = inspection.of_all(parts, mapper)
        if set_aside:
            inspected.violations.extend(Violation(Check.SET_ASIDE, text) for text in set_aside())
        return inspected

    rows = _WrittenRows(read)
    due = list(Check)
    if not set_aside:
        due.remove(Check.SET_ASIDE)
    with private_context() as context:
        expectations = [ExpectWrittenRowsToKeepGuarantee(guarantee=check.value) for check in due]
        results = run_expectations(context, pd.DataFrame({"rows": [rows]}), expectations)
    if rows.error:
        raise rows.error

    checks = []
    for check, result in zip(due, results, strict=True):
        violations = result["result"].get("details", {}).get("violations", [])
        detail = error_in(result) or " ".join(violations[:VIOLATIONS_SHOWN])
        checks.append(CheckRecord(name=check.value, passed=bool(result["success"]), detail=detail))
    failed = [check for check in checks if not check.passed]
    return SuiteResult(checks, results, blocking=failed)
