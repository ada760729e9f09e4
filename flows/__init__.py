"""Prefect flows. Each is loaded on first use, so importing this does not import Prefect."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily

if TYPE_CHECKING:
    from lvqfro.flows.rebalance import rebalance
    from lvqfro.flows.study import study

__all__ = ["rebalance", "study"]

export_lazily(__name__, rebalance="flows.rebalance", study="flows.study")
