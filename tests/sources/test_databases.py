import socket
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest

from lvqfro.errors import InputError, TransientError
from tests.postgres import PASSWORD, execute


def whole_story(error):
    """The text of an error and of all that led to it."""
    return f"{error!r} {whole_story(error.__cause__ or error.__context__)}" if error else ""


def test_postgres_types(opened, postgres):
    execute(
        postgres,
        "CREATE TYPE mood AS ENUM ('sad', 'glad')",
        "CREATE DOMAIN positive AS integer",
        """CREATE TABLE "Odd ""name""; --" (price numeric(9, 2), big numeric, cash money,
           n positive, at timestamptz, day date, took interval, id uuid, doc jsonb, tags int[],
           "A b" varchar(9), y mood)""",
        """INSERT INTO "Odd ""name""; --" VALUES (1.5, 18446744073709551617, 2.25, 3,
           '2024-03-04 12:00+02', '2024-03-04', '1 day 2 seconds',
           '00000000-0000-0000-0000-000000000001', '{"a": 1}', '{1,2}', '007', 'glad')""",
        """INSERT INTO "Odd ""name""; --" (price) VALUES ('NaN')""",
    )
    address = postgres.replace("postgresql:", "postgresql+psycopg2:")
    source = opened(address, table='public.Odd "name"; --')
    first, second = source.table.to_arrow().to_pylist()
    assert first == {
        "price": Decimal("1.50"),
        "big": Decimal(2**64 + 1),
        "cash": Decimal("2.25"),
        "n": 3,
        "at": datetime(2024, 3, 4, 10, tzinfo=UTC),
        "day": date(2024, 3, 4),
        "took": timedelta(days=1, seconds=2),
        "id": "00000000-0000-0000-0000-000000000001",
        "doc": '{"a": 1}',
        "tags": [1, 2],
        "A b": "007",
        "y": "glad",
    }
    assert set(second.values()) == {None}
    assert PASSWORD not in f"{source.address} {source.reading}"


def test_postgres_rows_in_another_order_give_the_same_table(opened, postgres):
    def source(label, order):
        columns = f"NULLIF(n / 2, 3) n, ARRAY[(n % 3)::text] tags, {label} y"
        query = f"SELECT {columns} FROM generate_series(1, 70000) n ORDER BY {order};"
        return opened(postgres, query=query)

    first, shuffled = source("(n % 2)::text", "1 DESC"), source("(n % 2)::text", "random()")
    assert shuffled.table.to_arrow() == first.table.to_arrow()
    assert shuffled.fingerprint == first.fingerprint
    assert source("((n + 1) % 2)::text", "1").fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("'infinity'::date", "infinity"),
        ("'-infinity'::timestamptz", "infinity"),
        ("ARRAY[[1, 2], [3, 4]]", "an array of arrays"),
        ("'24:00'::time", "24:00"),
    ],
)
def test_postgres_values_that_the_driver_would_change(opened, postgres, value, message):
    query = f"SELECT n AS y, CASE n WHEN 3 THEN {value} END odd FROM generate_series(1, 5) n"
    with pytest.raises(InputError, match=f"column 'odd' holds {message}"):
        opened(postgres, query=query)


def test_a_latin1_database_is_read_as_utf_8(opened, postgres):
    execute(postgres, "CREATE DATABASE western ENCODING 'LATIN1' TEMPLATE template0")
    address = postgres.removesuffix("postgres") + "western"
    table = opened(address, query="SELECT 'Z' || chr(252) || 'rich' AS \"é\", 1 y").table
    assert table.to_arrow().to_pylist() == [{"é": "Zürich", "y": 1}]


def test_a_join_may_repeat_a_name_and_find_nothing(opened, postgres):
    table = opened(postgres, query="SELECT 1 id, 2.5 id, 3 y WHERE false -- none").table
    assert (table.schema.names, table.rows) == (["id", "id_2", "y"], 0)


def test_postgres_is_only_read(opened, postgres):
    execute(postgres, "CREATE SEQUENCE counter")
    with pytest.raises(InputError, match="read-only"):
        opened(postgres, query="SELECT nextval('counter') AS y")


def test_the_password_can_come_from_secrets_or_the_environment(opened, postgres, monkeypatch):
    address, query = postgres.replace(f":{PASSWORD}", ""), "SELECT 1 AS y"
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert opened(address, query=query).table.rows == 1
    monkeypatch.setenv("PGPASSWORD", "outranked")
    assert opened(address, query=query, secrets={"PGPASSWORD": PASSWORD}).table.rows == 1


@pytest.mark.parametrize(
    "password",
    ["FIRST", "FIRST@LAST", "FIRST/LAST", "FIRST#LAST", "FIRST?LAST", "FIRST%zz' LAST", "[FIRST"],
)
def test_a_wrong_or_malformed_password_is_not_repeated(opened, postgres, password):
    with pytest.raises(InputError, match="password") as caught:
        opened(postgres.replace(PASSWORD, password), table="t")
    assert "FIRST" not in whole_story(caught.value) and "LAST" not in whole_story(caught.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "set either table or query"),
        ({"table": "absent"}, '"absent" does not exist'),
        ({"query": "SELEC 1"}, "syntax error"),
        ({"query": "SELECT 1 / (9000 - n) y FROM generate_series(1, 9000) n"}, "division by zero"),
    ],
)
def test_a_wrong_query_is_final(opened, postgres, settings, message):
    with pytest.raises(InputError, match=message):
        opened(postgres, **settings)


def test_a_dropped_connection_may_pass(opened, postgres):
    query = (
        "SELECT CASE n WHEN 9000 THEN pg_terminate_backend(pg_backend_pid()) END AS y "
        "FROM generate_series(1, 90000) n"
    )
    with pytest.raises(TransientError):
        opened(postgres, query=query)


def test_a_server_that_is_down_may_pass(opened):
    with socket.socket() as unheard, pytest.raises(TransientError) as caught:
        unheard.bind(("127.0.0.1", 0))
        opened(f"postgresql://me:{PASSWORD}@127.0.0.1:{unheard.getsockname()[1]}/d", table="t")
    assert PASSWORD not in whole_story(caught.value)


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "my shop?.db"
    rows = [(None, 1, "", "12", "2024-03-04", 2**62 + 1)] * 20_000
    rows.append(("late", 2.75, 0.1 + 0.2, "13", None, 0))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute('CREATE TABLE "order" (note, n, x REAL, zip TEXT, day DATE, y INTEGER)')
        connection.executemany('INSERT INTO "order" VALUES (?, ?, ?, ?, ?, ?)', rows)
    return path


def test_sqlite_types_are_decided_over_all_rows(opened, shop):
    table = opened(shop).table.to_arrow()
    assert table.num_rows == 20_001
    assert table.slice(19_999).to_pydict() == {
        "note": [None, "late"],
        "n": [1.0, 2.75],
        "x": [None, 0.1 + 0.2],
        "zip": ["12", "13"],
        "day": [date(2024, 3, 4), None],
        "y": [2**62 + 1, 0],
    }


def test_a_sqlite_query_keeps_its_order(opened, shop):
    source = opened(f"sqlite:///{shop}", query='SELECT * FROM "order" ORDER BY y; -- rare first')
    assert source.table.to_arrow()["y"][0].as_py() == 0
    assert source.fingerprint != opened(shop, table="order").fingerprint


def test_sqlite_refusals(opened, shop, saved, tmp_path):
    with pytest.raises(InputError, match="no such table"):
        opened(shop, table="orders")
    with pytest.raises(InputError, match="syntax error"):
        opened(shop, query='DELETE FROM "order"')
    with pytest.raises(InputError, match="not a database"):
        opened(saved("x,y\n" * 100, ".sqlite"))
    with pytest.raises(InputError, match="no database file"):
        opened(tmp_path / "absent.db")
    assert not (tmp_path / "absent.db").exists()


def test_a_missing_extra_names_its_install_command(opened, shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite.dbapi", None)
    with pytest.raises(InputError, match=r"pip install '.\[sqlite\]'"):
        opened(shop)


@pytest.fixture
def warehouse(tmp_path):
    with duckdb.connect(path := tmp_path / "warehouse.db") as connection:
        connection.execute(
            """CREATE TABLE "order" AS SELECT 1.50 price, (2 ** 100)::hugeint big,
               '2024-03-04 12:00:00+02'::timestamptz seen, INTERVAL '1 day 2 seconds' took,
               '00000000-0000-0000-0000-000000000001'::uuid id, [1, 2] tags, '007' "A b",
               '09:00:00+02'::timetz opens, 'glad'::ENUM ('sad', 'glad') y"""
        )
    return path


def test_duckdb_types(opened, warehouse):
    source = opened(warehouse)  # told from SQLite by its first bytes
    assert source.table.to_arrow().to_pylist() == [
        {
            "price": Decimal("1.50"),
            "big": Decimal(2**100),
            "seen": datetime(2024, 3, 4, 10, tzinfo=UTC),
            "took": timedelta(days=1, seconds=2),
            "id": "00000000-0000-0000-0000-000000000001",
            "tags": [1, 2],
            "A b": "007",
            "opens": "09:00:00+02",
            "y": "glad",
        }
    ]
    assert source.reading == {"format": "duckdb", "table": "order"}
    assert (
        opened(warehouse, query='SELECT y, y FROM main."order" WHERE false;', target="").table.rows
        == 0
    )


def test_duckdb_refusals(opened, warehouse, saved):
    before, other = warehouse.read_bytes(), saved("x,y\n1,a\n")
    for settings, message in [
        ({"table": "orders"}, "orders does not exist"),
        ({"query": 'DELETE FROM "order"'}, "Cannot read"),
        ({"query": f"FROM '{other}'"}, "disabled"),
        ({"query": "SELECT 'infinity'::date ends, 1 y"}, "column 'ends' holds infinity"),
        ({"query": f"SELECT {2**128 - 1}::uhugeint id, 1 y"}, "column 'id' holds a number of 39"),
    ]:
        with pytest.raises(InputError, match=message):
            opened(warehouse, **settings)
    assert warehouse.read_bytes() == before
    with pytest.raises(InputError, match="not a valid DuckDB"):
        opened(saved("x,y\n" * 9000, ".duckdb"))


def test_postgres_sorts_a_wide_table_of_exact_numbers_by_value(opened, postgres):
    columns = ", ".join(
        f"n::numeric AS c{position}, n::text AS t{position}" for position in range(500)
    )
    query = f"SELECT {columns}, 1 AS y FROM (VALUES (10), (-1), (9), (-2)) AS rows (n)"
    assert opened(postgres, query=query).table.to_arrow()["c0"].to_pylist() == [-2, -1, 9, 10]


def test_postgres_tries_each_host_of_an_address(opened, postgres):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = postgres.replace("@", f"@127.0.0.1:{deaf.getsockname()[1]},")
        source = opened(f"{address}?target_session_attrs=any", query="SELECT 1 AS y")
    assert (source.table.rows, source.address.count("127.0.0.1")) == (1, 2)
    assert PASSWORD not in source.address


def test_an_open_duckdb_file_is_read_through_its_relation(opened, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT range y, to_days(2) took FROM range(5000)")
        with pytest.raises(InputError, match=r"has .*shop.duckdb open.*connection.table"):
            opened(tmp_path / "shop.duckdb")
        source = opened(connection.sql("SELECT y, y + 1 AS y, took FROM t"))
        with pytest.raises(InputError, match="column 'y' holds 24:00"):
            opened(connection.sql("SELECT TIME '24:00' y"))
    rows = source.table.to_arrow().to_pylist()
    assert rows == [{"y": n, "y_2": n + 1, "took": timedelta(2)} for n in range(5000)]
    assert source.address == "a DuckDB relation"
