"""Reading and writing a version's profile.json."""

from pydantic import TypeAdapter

from lvqfro.outputs.errors import reading
from lvqfro.records.profile import ColumnProfile
from lvqfro.storage import Location

PROFILE_FILE = "profile.json"
_PROFILE = TypeAdapter(list[ColumnProfile])


def write_profile(folder: Location, columns: list[ColumnProfile]) -> None:
    (folder / PROFILE_FILE).write_bytes(_PROFILE.dump_json(columns))


def read_profile(folder: Location, inline: list[ColumnProfile]) -> list[ColumnProfile]:
    """A version's whole profile, given its manifest's. Older manifests hold it all themselves."""
    is_whole = any(column.histogram for column in inline)
    has_details = any(in_rules(column) for column in inline)
    if is_whole or not has_details:
        return inline
    with reading(folder / PROFILE_FILE):
        return _PROFILE.validate_json((folder / PROFILE_FILE).read_bytes())


def in_rules(column: ColumnProfile) -> bool:
    return column.role in ("drawn", "category")
