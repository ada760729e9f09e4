"""A file, folder, bucket or query as blocks of rows."""

import importlib
from typing import TYPE_CHECKING, Any

from lvqfro.sources.address import is_database, without_password

if TYPE_CHECKING:
    from lvqfro.sources.opening import open_source
    from lvqfro.sources.source import Source

__all__ = ["Source", "is_database", "open_source", "without_password"]

# These load Arrow, which commands that only show an address should not wait for.
_LAZY = {"Source": "source", "open_source": "opening"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
