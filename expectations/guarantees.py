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
from lvqfro.expectations.inspection import Check, Inspection, Violation
from lvqfro.expectations.result import SuiteResult
from lvqfro.records.manifest import CheckRecord
from lvqfro.synthesis.parts import Part
from lvqfro.table.mappers import Mapper

METRIC = "table.lvqfro_violations"
VIOLATIONS_SHOWN = 5


class _WrittenRows:
    """The batch: a reference to the files, since they may not fit in memory."""

    def __init__(self, read: Callable[[], tuple[int, list[Violation]]]) -> None:
        self.read = read
        self.found: tuple[int, list[Violation]] | None = None
        self.error: Exception | None = None

    def inspect(self) -> tuple[int, list[Violation]]:
        if self.error:
            raise self.error
        try:
            self.found = self.found or self.read()
        except Exception as error:  # Great Expectations would swallow it, and its kind matters
            self.error = error
            raise
        return self.found


class WrittenRowViolations(TableMetricProvider):
    metric_name = METRIC

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: PandasExecutionEngine, metric_domain_kwargs: dict[str, Any], **_: Any
    ) -> tuple[int, list[Violation]]:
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
        rows, violations = metrics[METRIC]
        own = [violation for violation in violations if violation.check == self.guarantee]
        result = {
            "element_count": rows,
            "unexpected_count": sum(violation.rows for violation in own),
            "details": {"violations": [str(violation) for violation in own]},
        }
        return {"success": not own, "result": result}


def check_guarantees(
    inspection: Inspection,
    parts: Sequence[Part],
    mapper: Mapper,
    set_aside: Callable[[], list[str]] | None = None,
) -> SuiteResult:
    """`set_aside` checks the rows set aside, if there are any."""

    def read() -> tuple[int, list[Violation]]:
        count, violations = inspection.of_all(parts, mapper)
        others = set_aside() if set_aside else []
        return count, violations + [Violation(Check.SET_ASIDE, text) for text in others]

    rows = _WrittenRows(read)
    due = [check for check in Check if set_aside or check is not Check.SET_ASIDE]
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
    return SuiteResult(checks, results, [check for check in checks if not check.passed])
