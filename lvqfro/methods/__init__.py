"""The registry of methods. It names their modules, so the settings can list them quickly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from lvqfro.engine.model import Method

DEFAULT_TERMS = 6


class Registered(NamedTuple):
    path: str  # of a function that follows the Method protocol, as module:name
    summary: str
    terms: int = DEFAULT_TERMS


METHODS = {
    "joint": Registered("lvqfro.methods.joint:fit", "draws near the rare rows"),
    "lvqfro": Registered("lvqfro.methods.lvqfro:fit", "is the published method"),
    "fro": Registered("lvqfro.methods.fro:fit", "is its forerunner", terms=7),
}


def find_method(name: str) -> "Method":
    method: Method = resolve_name(METHODS[name].path)
    return method


def default_terms(name: str) -> int:
    return DEFAULT_TERMS if name == "auto" else METHODS[name].terms


def first_choice(name: str) -> str:
    """The method that a setting means before any evidence."""
    return "joint" if name == "auto" else name
