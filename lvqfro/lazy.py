"""Names that a package imports on first use, so that the command line starts quickly."""

import sys
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


def export_lazily(package: str, /, **modules: str) -> None:
    """Each keyword is a name to export, and its value is the module of lvqfro that defines it."""

    class LazyPackage(ModuleType):
        # A module-level __getattr__ would lose to an imported submodule of the same name.
        def __getattribute__(self, name: str) -> Any:
            if name in modules:
                is_unset = name not in vars(self)
                if is_unset or isinstance(vars(self)[name], ModuleType):
                    return resolve_name(f"lvqfro.{modules[name]}:{name}")
            return super().__getattribute__(name)

        def __dir__(self) -> list[str]:
            return sorted({*super().__dir__(), *modules})

    sys.modules[package].__class__ = LazyPackage
