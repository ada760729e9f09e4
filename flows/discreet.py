"""A flow that gives nothing away: no password to Prefect's records, and no telemetry."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Self, cast

from prefect import Flow, get_client
from prefect.settings import get_current_settings, temporary_settings

from lvqfro.flows.parameters import for_the_record
from lvqfro.pipeline.job import RebalanceResult
from lvqfro.settings import Settings


class DiscreetFlow(Flow[..., RebalanceResult]):
    @classmethod
    def named_by(
        cls, run_name: Callable[[], str]
    ) -> Callable[[Callable[..., RebalanceResult]], Self]:
        return lambda function: cls(
            function,
            flow_run_name=run_name,
            retries=0,  # the tasks retry what is worth it
            persist_result=False,
            validate_parameters=False,  # Prefect would log the values of those that fail
        )

    def __call__(  # type: ignore[override]
        self,
        source: str | os.PathLike[str],
        target: str,
        output: str | os.PathLike[str],
        settings: Settings | Mapping[str, Any] = Settings(),  # noqa: B008 (it is frozen)
        **options: Any,
    ) -> RebalanceResult:
        _start_embedded_server()
        # By name, because Prefect quotes positional arguments when a call does not fit.
        named = {"source": source, "target": target, "output": output, "settings": settings}
        return super().__call__(**named, **options)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return for_the_record(parameters)

    def with_options(self, **options: Any) -> Self:
        changed = super().with_options(**options)
        changed.__class__ = type(self)  # Prefect makes a plain Flow
        return cast(Self, changed)


def _start_embedded_server() -> None:
    """If Prefect is about to start its server, have it do so with these settings."""
    current = get_current_settings()
    if current.api.url or not current.server.ephemeral.enabled:
        return
    with temporary_settings(
        updates={"server.analytics_enabled": False},
        set_defaults={
            "server.ephemeral.startup_timeout_seconds": 180,
            "server.logging_level": "CRITICAL",
        },
    ):
        get_client(sync_client=True)
