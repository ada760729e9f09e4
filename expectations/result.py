"""The outcome of one suite of expectations."""

from dataclasses import dataclass
from typing import Any

from lvqfro.errors import CheckFailed
from lvqfro.records.manifest import CheckRecord


@dataclass(frozen=True)
class SuiteResult:
    checks: list[CheckRecord]
    results: list[dict[str, Any]]  # as Great Expectations gives them
    blocking: list[CheckRecord]  # the failures that are more than a warning

    def stop_if_failed(self) -> None:
        if self.blocking:
            violations = (f"Failed check: {check.name}. {check.detail}" for check in self.blocking)
            raise CheckFailed("\n".join(["Nothing was published.", *violations]))
