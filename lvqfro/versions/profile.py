"""Reading and writing a version's profile.json."""

from typing import TypeVar

from pydantic import TypeAdapter

from lvqfro.errors import CheckFailed, LvqfroError
from lvqfro.records.profile import ColumnProfile
from lvqfro.records.record import Record
from lvqfro.storage import Location

PROFILE_FILE = "profile.json"

AnyRecord = TypeVar("AnyRecord", bound=Record)


_PROFILE = TypeAdapter(list[ColumnProfile])


def write_profile(folder: Location, columns: list[ColumnProfile]) -> None:
    (folder / PROFILE_FILE).write_bytes(_PROFILE.dump_json(columns))


def read_profile(folder: Location, inline: list[ColumnProfile]) -> list[ColumnProfile]:
    """A version's whole profile, given its manifest's. Older manifests hold it all themselves."""
    if any(column.histogram for column in inline) or not any(map(in_rules, inline)):
        return inline
    return read_records(folder / PROFILE_FILE, _PROFILE)


def in_rules(column: ColumnProfile) -> bool:
    return column.role in ("drawn", "category")


def read_records(file: Location, adapter: TypeAdapter[list[AnyRecord]]) -> list[AnyRecord]:
    try:
        return adapter.validate_json(file.read_bytes())
    except LvqfroError:
        raise
    except (OSError, ValueError):
        raise CheckFailed(f"Cannot read {file}. `lvqfro verify` shows what is damaged.") from None
