"""What an address names, and how to show it without its password. This is quick to import."""

import os
import re
import sys
from collections.abc import Mapping

from lvqfro.errors import InputError

FRAMES = {
    ("pandas", "DataFrame"): "a pandas DataFrame",
    ("polars", "DataFrame"): "a Polars DataFrame",
    ("polars", "LazyFrame"): "a Polars LazyFrame",
    ("duckdb", "DuckDBPyRelation"): "a DuckDB relation",
    ("pyarrow", "Table"): "an Arrow table",
    ("pyarrow", "RecordBatch"): "an Arrow table",
}
SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db")

_POSTGRES = re.compile(r"\s*postgres(ql)?(\+\w+)?:", re.IGNORECASE)
_SQLITE = re.compile(r"^\s*sqlite(\+\w+)?:", re.IGNORECASE)
_PASSWORD_SETTING = re.compile(r"(^|[?&;\s])(\w*password|pwd)\s*=.*", re.IGNORECASE | re.DOTALL)
_SCHEME_AND_USER = r"((?:[\w+.-]*:?//|[\w+.-]+:/)?+(?:[^:/\[]|\[.*?\])*+):"
# A login runs to the last @, because a password that was not percent-encoded may hold @, / or ?.
_LOGIN = re.compile(_SCHEME_AND_USER + ".*@", re.DOTALL)
# What stands in the place of a port and is no number is a password whose host was forgotten.
_LOGIN_WITHOUT_HOST = re.compile(_SCHEME_AND_USER + r"(?!\d{1,5}([/?,]|$)).*", re.DOTALL)


def _frame_name(source: object) -> str | None:
    # Whoever holds a frame has imported its library already.
    for (module, class_name), shown in FRAMES.items():
        frame_class = getattr(sys.modules.get(module), class_name, None)
        if frame_class is not None and isinstance(source, frame_class):
            return shown
    return None


def is_frame(source: object) -> bool:
    """Whether it is a table of pandas, Polars, Arrow or DuckDB."""
    return _frame_name(source) is not None


def describe(source: object) -> str:
    """An address without its password, or the kind of a frame."""
    if isinstance(source, str | os.PathLike):
        return without_password(os.fspath(source))
    if name := _frame_name(source):
        return name
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, an address, a pandas or Polars "
        "frame, an Arrow table or a DuckDB relation."
    )


def is_postgres(address: str) -> bool:
    return bool(_POSTGRES.match(address))


def is_sqlite(address: str) -> bool:
    return bool(_SQLITE.match(address)) or address.lower().endswith(SQLITE_SUFFIXES)


def sqlite_path(address: str) -> str:
    """As in SQLAlchemy, sqlite:///a.db is relative and sqlite:////a.db is absolute."""
    return re.sub(_SQLITE.pattern + "/{0,3}", "", address, count=1, flags=re.IGNORECASE)


def is_database(address: str) -> bool:
    """Whether the address names a database, by its own text: `env:NAME` is not looked up."""
    return is_postgres(address) or is_sqlite(address)


def without_password(address: str) -> str:
    """The address, safe to log or store. A malformed one may lose more than its password."""
    address = _PASSWORD_SETTING.sub("", address.strip())
    if login := _LOGIN.match(address):
        return f"{login[1]}@{address[login.end() :]}"
    if "//" in address and (login := _LOGIN_WITHOUT_HOST.match(address)):
        return login[1]
    return address


def resolve(address: str, secrets: Mapping[str, str]) -> str:
    """The address itself, or for `env:NAME` the one that this variable holds."""
    if not address.startswith("env:"):
        return address
    name = address.removeprefix("env:")
    if value := secrets.get(name) or os.environ.get(name):
        return value.strip()
    raise InputError(f"The environment variable {without_password(name)!r} is not set.")
