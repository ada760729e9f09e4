"""What makes two runs the same."""

import hashlib
import json
from contextlib import suppress

from lvqfro import __version__
from lvqfro.outputs.store import Store
from lvqfro.settings import Limits, RunSettings, Settings
from lvqfro.sources.finding import FoundSource
from lvqfro.storage import Location

# These decide whether and how fast a run publishes, but not what. The limit on classes is not among
# them, since it also decides whether a target is a number.
INCIDENTAL_SETTINGS = {*RunSettings.model_fields, *Limits.model_fields, "allow_worse"}
INCIDENTAL_SETTINGS.discard("max_classes")


def run_key(fingerprint: str, target: str, settings: Settings, suites: list[str]) -> str:
    return _digest(fingerprint, target, settings.model_dump(exclude=INCIDENTAL_SETTINGS), suites)


def files_key(found: FoundSource, suites: list[str]) -> str:
    """A digest of all that decides the run's key, so an equal one spares parsing the files.

    It is empty for a database or a frame, whose rows must be read to be known.
    """
    request = found.request
    if not request.files:
        return ""
    settings = request.settings.model_dump(exclude=set(RunSettings.model_fields))
    names = [str(file) for file in request.files]  # they tell the format and the compression
    return _digest(found.files_fingerprint, names, request.target, settings, suites)


def _digest(*parts: object) -> str:
    text = json.dumps([*parts, __version__], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def remember_run_key(store: Store, files_key: str, run_key: str) -> None:
    """The pair stays true whichever version is the latest, so nothing needs to clear it."""
    if files_key and remembered_run_key(store, files_key) != run_key:
        _last_keys(store).write_bytes(f"{files_key} {run_key}".encode())


def remembered_run_key(store: Store, files_key: str) -> str:
    """The key of the last good run if it had these files and settings, else an empty text."""
    with suppress(OSError, ValueError):  # without the record, the files are parsed
        last_files_key, run_key = _last_keys(store).read_bytes().decode().split()
        if last_files_key == files_key:
            return run_key
    return ""


def _last_keys(store: Store) -> Location:
    return store.work / "last-keys"
