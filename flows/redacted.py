"""A flow that keeps passwords out of Prefect's records, and starts no open server."""

import inspect
import logging
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self, TypeVar, cast

from prefect import Flow, get_run_logger
from prefect.context import AsyncClientContext, FlowRunContext, SyncClientContext
from prefect.settings import get_current_settings
from prefect.states import Failed

from lvqfro.errors import LvqfroError
from lvqfro.flows.serve.server import local_server

Result = TypeVar("Result")


class RedactedFlow(Flow[..., Result]):
    """Subclasses say in `serialize_parameters` what Prefect may store."""

    @classmethod
    def define(cls, **options: Any) -> Callable[[Callable[..., Result]], Self]:
        return lambda function: cls(
            function,
            retries=0,  # the tasks retry transient errors themselves
            persist_result=False,
            validate_parameters=False,  # Prefect would log the values of those that fail
            **options,
        )

    def __call__(self, *arguments: Any, **named: Any) -> Result:  # type: ignore[override]
        # By name, because Prefect quotes positional arguments when a call does not fit.
        given = inspect.signature(self.fn).bind_partial(*arguments).arguments
        with local_server(embedded=True) if _needs_a_server() else nullcontext():
            return cast(Result, super().__call__(**given, **named))

    def with_options(self, **options: Any) -> Self:
        changed = super().with_options(**options)
        changed.__class__ = type(self)  # Prefect makes a plain Flow
        return cast(Self, changed)


def failed(error: LvqfroError) -> Any:
    """A state to return: the caller gets the error raised, and the log has no traceback."""
    get_run_logger().error(str(error))
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        # This process is the run's own, and Prefect would end its log with the raised error.
        logging.getLogger("prefect.flow_runs").addFilter(_is_unexplained)
    return Failed(message=str(error), data=error)


def _is_unexplained(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], LvqfroError))


def _needs_a_server() -> bool:
    """Whether Prefect would start its temporary one, which any local user could run code on."""
    current = get_current_settings()
    has_client = SyncClientContext.get() or AsyncClientContext.get()  # as in a caller's flow
    return current.server.ephemeral.enabled and not (current.api.url or has_client)
