"""A PostgreSQL table or query, streamed through ADBC in a read-only transaction."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from lvqfro.errors import InputError, import_extra
from lvqfro.sources.address import without_password
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Holds, Origin, RawBatch, ReadRequest
from lvqfro.sources.readers.database import (
    driver_errors,
    fetch,
    identifier,
    qualified_name,
    query_record,
    stream,
    subquery,
)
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

_NATIVE = r"boolean|smallint|integer|bigint|real|double precision|text|character|character varying"
_READ_AS_IT_IS = re.compile(rf"({_NATIVE})(\[\])?|bytea|date|time without .*|timestamp .*zone")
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
    name, rows = without_password(request.address), subquery(request.settings, qualified_name)
    login = _connection_string(request.address, request.secrets)
    with (
        driver_errors(name, driver, _TRANSIENT),
        driver.connect(login, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("BEGIN READ ONLY")
        names = unique_names(
            fetch(cursor, f"SELECT * FROM {rows} AS source LIMIT 0").column_names, request.target
        )
        rows += f" AS source ({', '.join(map(identifier, names))})"
        # An outer join gives one row to ask about, and COALESCE sees through a domain.
        asked = ", ".join(f"pg_typeof(COALESCE({identifier(n)}, NULL))::text" for n in names)
        nothing = f"(SELECT * FROM {rows} LIMIT 0) AS nothing"
        found = fetch(cursor, f"SELECT {asked} FROM (SELECT) AS one LEFT JOIN {nothing} ON true")
        kinds = dict(zip(names, (column[0].as_py() for column in found), strict=True))
        query = f"SELECT {', '.join(map(_selected, names, kinds.values()))} FROM {rows}"
        schema = pa.schema(
            (field.name, pa.duration("us") if kinds[field.name] == "interval" else field.type)
            for field in fetch(cursor, f"{query} LIMIT 0").schema
        )
        undecided = {n: Holds.DECIMALS for n, kind in kinds.items() if kind in ("numeric", "money")}
        origin = Origin(name, {"format": "postgresql", **query_record(request.settings)}, undecided)
        # The server returns rows in any order, and the order decides which rows are sampled.
        order = ", ".join(map(_sort_key, schema))
        query = f"SELECT * FROM ({query}) AS selected ORDER BY {order}"
        yield from origin.batches(schema, (table.cast(schema) for table in stream(cursor, query)))


def _selected(name: str, kind: str) -> str:
    """The column in a type that both the driver and Parquet know."""
    column = identifier(name)
    if _READ_AS_IT_IS.fullmatch(kind):
        return column
    if kind == "interval":
        return f"(extract(epoch FROM {column}) * 1000000)::bigint AS {column}"
    return f"{column}{'::numeric' if kind == 'money' else ''}::text AS {column}"


def _sort_key(field: pa.Field) -> str:
    """Text sorts by its bytes, which is quick and the same on every server."""
    is_text = field.type in (pa.string(), pa.list_(pa.string()))
    return identifier(field.name) + (' COLLATE "C"' if is_text else "")


def _connection_string(address: str, secrets: Secrets) -> str:
    """libpq's key=value form. Given a URL that it cannot parse, it repeats the password."""
    given = _parse_url(address.strip())
    if given is None:
        raise InputError(
            "Write a PostgreSQL address as postgresql://user:password@host:port/database. "
            "In the password, write @ as %40, / as %2F, ? as %3F and # as %23, "
            "or leave it out and set PGPASSWORD."
        )
    held = {key: secrets[variable] for variable, key in VARIABLES.items() if variable in secrets}
    values = {"connect_timeout": CONNECT_SECONDS} | held | given
    escaped = {key: re.sub(r"(['\\])", r"\\\1", value) for key, value in values.items()}
    return " ".join(f"{key}='{value}'" for key, value in escaped.items())


def _parse_url(address: str) -> dict[str, str] | None:
    with suppress(ValueError):
        url = urlsplit(address)
        pairs = [pair.split("=", 1) for pair in url.query.split("&") if pair]
        parts = {
            "user": url.username,
            "password": url.password,
            "host": url.hostname,
            "port": url.port and str(url.port),
            "dbname": url.path[1:],
        } | dict(pairs)
        # After an unescaped / ? or # in a password, its parts would pass for a host and a path.
        whole = "@" not in url.path + url.query and "#" not in address and "://" in address
        if whole and all(re.fullmatch(r"[a-z_]+", key) for key in parts):
            return {key: unquote(value) for key, value in parts.items() if value}
    return None
