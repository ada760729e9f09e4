"""Modules that users have stored by name: in a saved pipeline, or in the code of a report."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# From the stored name to today's. A package is listed so that the modules in it can be found.
MOVED = {
    "lvqfro.samplers": "lvqfro.estimators.samplers",
    "lvqfro.evaluation.priors": "lvqfro.estimators.priors",
    "lvqfro.engine": "lvqfro.synthesis",
    "lvqfro.engine.generate": "lvqfro.synthesis.generate",
    "lvqfro.engine.lineage": "lvqfro.synthesis.lineage",
    "lvqfro.methods": "lvqfro.synthesis",
    "lvqfro.methods.teacher": "lvqfro.table.models.trees",
    "lvqfro.methods.teacher_classifier": "lvqfro.synthesis.guided.teacher_classifier",
    "lvqfro.models": "lvqfro.table.models",
    "lvqfro.models.adapter": "lvqfro.table.models.adapter",
    "lvqfro.models.frames": "lvqfro.table.models.frames",
}


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        current = importlib.import_module(MOVED[module.__name__])
        vars(module)["__getattr__"] = lambda name: getattr(current, name)


def serve_moved_modules() -> None:
    # It comes last, so no other import pays for it.
    sys.meta_path.append(_MovedModules())
