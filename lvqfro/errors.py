"""Errors whose message is meant for the user: it names the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Self


class LvqfroError(Exception):
    """Base of the errors that the command line prints without a traceback."""

    exit_status = 2


class InputError(LvqfroError, ValueError):
    """Bad data or settings. Trying again cannot help."""


class InfiniteValue(InputError):
    """A column holds infinity. Its name is kept, so that the source can look up the row."""

    column: str

    @classmethod
    def in_column(cls, name: str) -> Self:
        error = cls(
            f"Column {name!r} holds an infinite value. Replace it or empty the cell, "
            "or give the column the role parent."
        )
        error.column = name
        return error

    @classmethod
    def in_target(cls, name: str) -> Self:
        error = cls(f"The target {name!r} holds an infinite value. Replace it or empty the cell.")
        error.column = name
        return error


class TransientError(LvqfroError, OSError):
    """A fault of a disk, network or server that may pass, so it is worth a retry."""


class Overtaken(LvqfroError):
    """Another run published first, so this one must decide its rows' sides again."""


class CheckFailed(LvqfroError):
    """A check stopped the publication, or a stored version is damaged."""

    exit_status = 1


class FeatureWarning(UserWarning):
    """A column of the rows to score is unlike that of the training rows, as when a feed breaks."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This needs the '{extra}' extra. In the lvqfro folder, run: pip install '.[{extra}]'"
        ) from None


def find_column(wanted: str, names: Iterable[str]) -> str:
    """The column that a user means: the exact name, or the only one that differs in case."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    alike = [name for name in names if name.strip().casefold() == folded]
    if len(alike) == 1:
        return alike[0]
    nearest = alike or difflib.get_close_matches(wanted, names, n=5, cutoff=0.5) or names[:10]
    raise InputError(f"There is no column {wanted!r}. The nearest names are {quoted(nearest)}.")


def quoted(values: Iterable[object]) -> str:
    """Values as a list for a message."""
    return ", ".join(repr(value) for value in values)
