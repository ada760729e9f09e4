"""The whole chain in one Python call, without Prefect."""

import logging
import os
from typing import Any

from lvqfro.errors import InputError
from lvqfro.settings import Settings, parse
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.state import Progress, RebalanceResult, Request

logger = logging.getLogger("lvqfro")


class _LoggedProgress(Progress):
    def stage(self, name: str) -> None:
        logger.info(name)

    def warning(self, text: str) -> None:
        logger.warning(text)


def run(
    source: Any, target: str, output: str | os.PathLike[str], **settings: Any
) -> RebalanceResult:
    """Rebalance a table, and publish it as a new version of `output`.

    Parameters
    ----------
    source : str, path or table
        A file, folder, glob, `s3://` address or database URL. Or a pandas or Polars DataFrame,
        a Polars LazyFrame, an Arrow table or a DuckDB relation.
    target : str
        The name of the column to predict: classes, or a number (see the setting `rare`).
    output : str or path
        The folder or `s3://bucket/key` address that holds the versions.
    **settings : dict
        The options of `lvqfro run`, with underscores, such as `holdout=0.2`.

    Returns
    -------
    RebalanceResult
        The new version or, if nothing has changed, the one that still stands.

    Raises
    ------
    InputError
        For bad data or settings.
    CheckFailed
        If a check stopped the publication.

    Examples
    --------
    >>> result = lvqfro.run("churn.csv", "churned", "out", holdout=0.2)  # doctest: +SKIP
    >>> table = lvqfro.read(result.output, result.version)  # doctest: +SKIP
    """
    if not isinstance(target, str):
        raise InputError(f"The target must be a column's name, not {type(target).__name__}.")
    if not isinstance(output, str | os.PathLike):
        raise InputError(f"The output must be a path or address, not {type(output).__name__}.")
    parsed = parse(Settings, {name: _path_as_text(value) for name, value in settings.items()})
    request = Request(_path_as_text(source), target, os.fspath(output), parsed)
    return run_directly(request, _LoggedProgress())


def run_directly(request: Request, progress: Progress) -> RebalanceResult:
    refuse_secret_block(request)
    return run_chain(request, progress=progress)


def refuse_secret_block(request: Request) -> None:
    if request.settings.secret_block:
        raise InputError(
            "A run without Prefect cannot read a secret_block. Use environment variables."
        )


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
