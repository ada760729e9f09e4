"""A PostgreSQL table or query, streamed through ADBC in a read-only transaction."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from lvqfro.errors import InputError, import_extra
from lvqfro.sources.address import without_password
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Holds, Origin, RawBatch
from lvqfro.sources.readers import ReadRequest, database
from lvqfro.sources.readers.database import END_OF_DAY, INFINITE, Selected, fetch, identifier
from lvqfro.storage import Secrets

# libpq reads these from the environment by itself, but not from a secret block.
VARIABLES = {
    "PGHOST": "host",
    "PGPORT": "port",
    "PGDATABASE": "dbname",
    "PGUSER": "user",
    "PGPASSWORD": "password",
    "PGPASSFILE": "passfile",
    "PGSERVICE": "service",
    "PGOPTIONS": "options",
    "PGCONNECT_TIMEOUT": "connect_timeout",
    "PGSSLMODE": "sslmode",
    "PGSSLCERT": "sslcert",
    "PGSSLKEY": "sslkey",
    "PGSSLROOTCERT": "sslrootcert",
}
CONNECT_SECONDS = "30"
EXACT_TYPES = ("numeric", "money")  # these are read as text, so that no digit is lost

_NATIVE = r"boolean|smallint|integer|bigint|real|double precision|text|character|character varying"
_READ_AS_IT_IS = re.compile(rf"({_NATIVE})(\[\])?|bytea|date|time without .*|timestamp .*zone")
_AROUND_HOSTS = re.compile(r"([^/]*://(?:[^/?#]*@)?)([^/?#]*)(.*)", re.DOTALL)
# The server is down, busy or gone. The SQLSTATE classes are connection, rollback and resources.
_TRANSIENT = re.compile(
    r"Connection refused|Connection reset|time(d )?out( expired|\b.*Is the server)|No route to host"
    r"|could not translate host|Is the server running|Network is unreachable|database system is"
    r"|server closed the conn|terminating connection|no connection to|could not receive data"
    r"|SSL SYSCALL|too many (clients|conn)|connection slots|conflict with recovery"
    r"|SQLSTATE: (08|40|53|57P)"
)


def read_postgres(request: ReadRequest) -> Iterator[RawBatch]:
    driver = import_extra("adbc_driver_postgresql.dbapi", "postgres")
    name = without_password(request.address)
    subquery = database.subquery(request.settings, database.qualified_name)
    login = _connection_string(request.address, request.secrets)
    with (
        database.driver_errors(
            name, driver, _TRANSIENT, "the address, the login, and the table or query"
        ),
        driver.connect(login, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("BEGIN READ ONLY")
        # The columns get our own names, since those in a query may repeat.
        stored_names = fetch(cursor, f"SELECT * FROM {subquery} AS source LIMIT 0").column_names
        names = unique_names(stored_names, request.target)
        source = f"{subquery} AS source ({', '.join(map(identifier, names))})"

        kinds = _column_types(cursor, source, names)
        columns = list(map(_selected, names, kinds))
        select = f"SELECT {database.select_list(columns)} FROM"
        driver_schema = fetch(cursor, f"{select} {source} LIMIT 0").schema
        schema = database.result_schema(names, columns, driver_schema)

        cursor.execute(f"{select} {_sorted_rows(source, names, kinds)}")
        decimals = {
            column: Holds.DECIMALS
            for column, kind in zip(names, kinds, strict=True)
            if kind in EXACT_TYPES
        }
        reading = {"format": "postgresql", **database.query_record(request.settings)}
        origin = Origin(name, reading, decimals)
        yield from database.checked_batches(origin, schema, columns, cursor.fetch_record_batch())


def _column_types(cursor: Any, source: str, names: list[str]) -> list[str]:
    """PostgreSQL's name for the type of each column."""
    # An outer join gives one row to ask about, and COALESCE sees through a domain.
    types = ", ".join(f"pg_typeof(COALESCE({identifier(name)}, NULL))::text" for name in names)
    nothing = f"(SELECT * FROM {source} LIMIT 0) AS nothing"
    answer = fetch(cursor, f"SELECT {types} FROM (SELECT) AS one LEFT JOIN {nothing} ON true")
    return [column[0].as_py() for column in answer]


def _sorted_rows(source: str, names: list[str], kinds: list[str]) -> str:
    """The server returns rows in any order, and the order decides which rows are sampled."""
    sortable = ", ".join(map(_sortable, names, kinds))
    # We sort by position, as each expression in ORDER BY would count towards the limit on columns.
    order = ", ".join(str(position + 1) for position in range(len(names)))
    return f"(SELECT {sortable} FROM {source} ORDER BY {order}) AS sorted"


def _sortable(name: str, kind: str) -> str:
    """Text sorts by its bytes, which is quick and the same on every server."""
    column = identifier(name)
    if kind.startswith(("text", "character")):
        return f'{column} COLLATE "C" AS {column}'
    if kind in EXACT_TYPES or kind == "interval" or _READ_AS_IT_IS.fullmatch(kind):
        return column
    return f'{column}::text COLLATE "C" AS {column}'


def _selected(name: str, kind: str) -> Selected:
    column = identifier(name)
    if kind == "interval":
        microseconds = f"(extract(epoch FROM {column}) * 1000000)::bigint"
        return Selected(microseconds, pa.duration("us"), f"NOT isfinite({column})", INFINITE)
    if kind == "money":
        return Selected(f"{column}::numeric::text")
    if not _READ_AS_IT_IS.fullmatch(kind):
        return Selected(f"{column}::text")
    if kind.endswith("[]"):
        return Selected(column, None, f"array_ndims({column}) > 1", "an array of arrays")
    if kind == "date" or kind.startswith("timestamp"):
        return Selected(column, None, f"NOT isfinite({column})", INFINITE)
    if kind.startswith("time"):
        return Selected(column, None, f"{column} = '24:00'", END_OF_DAY)
    return Selected(column)


def _connection_string(address: str, secrets: Secrets) -> str:
    """The login as key=value pairs, because libpq's error about a bad URL repeats the password."""
    from_url = _parse_url(address.strip())
    if from_url is None:
        raise InputError(
            "Write a PostgreSQL address as postgresql://user:password@host:port/database. "
            "In the password, write @ as %40, / as %2F, ? as %3F and # as %23, "
            "or leave it out and set PGPASSWORD."
        )
    values = {"connect_timeout": CONNECT_SECONDS}
    values |= {key: secrets[variable] for variable, key in VARIABLES.items() if variable in secrets}
    values |= from_url
    # The driver labels the server's bytes as UTF-8, whatever the database's encoding.
    values["client_encoding"] = "UTF8"
    escaped = {key: re.sub(r"(['\\])", r"\\\1", value) for key, value in values.items()}
    return " ".join(f"{key}='{value}'" for key, value in escaped.items())


def _parse_url(address: str) -> dict[str, str] | None:
    """libpq's options by their keys, or None if the address is malformed."""
    # Python's parser knows one host, and libpq takes a list, as in db1:5432,db2:5433.
    match = _AROUND_HOSTS.fullmatch(address)
    if not match:
        return None
    before_hosts, host_list, after_hosts = match.groups()
    with suppress(ValueError):
        url = urlsplit(before_hosts + after_hosts)
        hosts = [urlsplit(f"//{host}") for host in host_list.split(",")]
        pairs = [pair.split("=", 1) for pair in url.query.split("&") if pair]
        parts = {
            "user": url.username,
            "password": url.password,
            "host": ",".join(host.hostname or "" for host in hosts),
            "port": ",".join(str(host.port or "") for host in hosts),
            "dbname": url.path[1:],
        }
        parts |= dict(pairs)
        # After an unescaped / ? or # in a password, its parts would pass for a host and a path.
        is_escaped = "@" not in url.path + url.query and "#" not in address
        if is_escaped and all(re.fullmatch(r"[a-z_]+", key) for key in parts):
            return {key: unquote(value) for key, value in parts.items() if value}
    return None
