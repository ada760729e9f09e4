"""A version's real rows are what a reader that shares no code with ours finds in the source.

Each format is written, and read a second time, by other libraries. Polars reads the version.
"""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import asyncpg
import duckdb
import openpyxl
import polars as pl
import pytest
from scipy.io import arff

from lvqfro.tasks.direct import run
from tests.postgres import execute

TABLE = pl.DataFrame(
    {
        "id": [2**50 + n for n in range(40)],
        "amount": [None if n == 3 else round((n * 37 % 41 - 9) / 7, 12) for n in range(40)],
        "city": [("Zürich", 'a "b", c', "NA")[n % 3] for n in range(40)],
        "zip": [f"{n % 4:03}" for n in range(40)],
        "day": [date(2024, 1, 1) + timedelta(n * n) for n in range(40)],
        "y": ["yes" if n % 4 == 1 else "no" for n in range(40)],
    }
)
COLUMNS = "id bigint, amount float8, city text, zip text, day date, y text"


def csv(path, _):
    TABLE.write_csv(path)
    return path, pl.read_csv(path, schema=TABLE.schema).rows()


def jsonl(path, _):
    TABLE.write_ndjson(path)
    return path, pl.read_ndjson(path, schema=TABLE.schema).rows()


def parquet(path, _):
    TABLE.write_parquet(path)
    return path, duckdb.read_parquet(str(path)).fetchall()


def feather(path, _):
    TABLE.write_ipc(path)
    return path, pl.read_ipc(path).rows()


def xlsx(path, _):
    book = openpyxl.Workbook()
    for row in [TABLE.columns, *TABLE.rows()]:
        book.active.append(row)
    book.save(path)
    rows = list(openpyxl.load_workbook(path).active.values)[1:]
    return path, [(*row[:4], row[4].date(), row[5]) for row in rows]


def dat(path, _):
    head = "@relation r\n@attribute id integer\n@attribute x real\n@attribute y {yes,no}\n@data\n"
    rows = TABLE.select("id", "amount", "y").drop_nulls()
    path.write_text(head + rows.write_csv(include_header=False))
    return path, [(number, x, y.decode()) for number, x, y in arff.loadarff(path)[0]]


def sqlite(path, _):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE t ({COLUMNS})")
        rows = TABLE.cast({"day": pl.String}).rows()
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", rows)
        rows = connection.execute("SELECT * FROM t").fetchall()
    return path, [(*row[:4], date.fromisoformat(row[4]), row[5]) for row in rows]


def ddb(path, _):
    with duckdb.connect(path) as connection:
        connection.execute(f"CREATE TABLE t ({COLUMNS})")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", TABLE.rows())
        return path, connection.execute("FROM t").fetchall()  # not through Arrow


def delta(path, _):
    TABLE.reverse().head(7).write_delta(path)
    TABLE.write_delta(path, mode="overwrite")
    last = max((path / "_delta_log").glob("*.json")).read_text().splitlines()
    added = [action["add"]["path"] for action in map(json.loads, last) if "add" in action]
    return path, pl.read_parquet([path / name for name in added]).rows()


def postgresql(_, request):
    async def fill_and_read():
        connection = await asyncpg.connect(address)
        await connection.copy_records_to_table("t", records=TABLE.reverse().rows())
        rows = await connection.fetch("SELECT * FROM t ORDER BY id")
        await connection.close()
        return list(map(tuple, rows))

    execute(
        address := request.getfixturevalue("postgres"),
        "DROP TABLE IF EXISTS t",
        f"CREATE TABLE t ({COLUMNS})",
    )
    return address, asyncio.run(fill_and_read())


@pytest.mark.parametrize(
    "write", [csv, jsonl, parquet, feather, xlsx, dat, sqlite, ddb, delta, postgresql]
)
def test_real_rows(tmp_path, request, write):
    source, expected = write(tmp_path / f"table.{write.__name__}", request)
    table = "t" if write is postgresql else ""
    result = run(source, "y", tmp_path / "out", evaluate=False, method="joint", table=table)
    data, lineage = (
        pl.read_parquet(f"{result.folder}/{part}/*.parquet") for part in ("data", "lineage")
    )
    assert len(expected) >= 39
    assert data.filter(~lineage["synthetic"]).rows() == expected
