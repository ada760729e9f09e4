"""Telling one table's nightly exports from another table, by name."""

import re
from typing import Any

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_DATE_OR_RUN_ID = re.compile(
    rf"""[0-9a-f]{{8}} (?:-?[0-9a-f]{{4}}){{3}} -?[0-9a-f]{{12}}    # a UUID
    | (?:year|month|week|day|night|hour) [=_-]? \d{{1,4}} (?![\d.-]\d)
    | \d{{1,2}} [._-] \d{{1,2}} [._-] (?:(?:19|20)\d\d|\d\d) (?!\d)     # 31.01.2026
    | (?:(?:\d{{1,2}}[ ._-]?)? {_MONTH} [ ._-]?)? (?:19|20)\d\d       # a year, or 31 Jan 2026
      (?: [./_:+ -]? [tqw]? (?:\d+|{_MONTH}) )*                       # and the rest of its date
    | \d{{6,}}                                                      # a Unix time""",
    re.VERBOSE,
)
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]*(\.(gz|bz2|xz|zst|lz4|zip))?$")


def table_name(address: str, settings: dict[str, Any]) -> str:
    """What a source is called, with the part of it that the settings choose."""
    parts = (f"{key} {settings[key]!r}" for key in ("table", "sheet", "query") if settings.get(key))
    return ", ".join([address, *parts])


def undated(name: str) -> str:
    """The name without dates, run IDs and file suffix. One table's nightly exports share it."""
    return _DATE_OR_RUN_ID.sub("#", _SUFFIX.sub("", name.lower()))
