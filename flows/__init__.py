"""Prefect flows. Each is loaded on first use, so importing this does not import Prefect."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvqfro.flows.rebalance import rebalance
    from lvqfro.flows.study import study

__all__ = ["rebalance", "study"]


class _Package(ModuleType):
    # Not a module-level __getattr__: importing a flow's module would hide the flow of that name.
    def __getattribute__(self, name: str) -> Any:
        if name in __all__:
            return getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return super().__getattribute__(name)


sys.modules[__name__].__class__ = _Package
