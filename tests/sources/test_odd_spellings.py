"""Values and sources that were easy to misread."""

from datetime import date, datetime, time, timedelta

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from deltalake import write_deltalake

from lvqfro.errors import InputError
from lvqfro.storage import locate
from lvqfro.storage.connections import _add_md5


@pytest.mark.parametrize(
    ("suffix", "stored_format", "number", "value"),
    [
        (".sav", "DTIME12", 346 * 3600, timedelta(hours=346)),
        (".sav", "TIME11.2", 90_000.25, timedelta(hours=25, seconds=0.25)),
        (".sav", "DATETIME20", 13_928_976_001, datetime(2024, 3, 5, 0, 0, 1)),
        (".sav", "MOYR8", 13_928_630_400, date(2024, 3, 1)),
        (".xpt", "HHMM5", 346 * 3600, timedelta(hours=346)),
        (".xpt", "MONYY7", 23_436, date(2024, 3, 1)),
        (".xpt", "YYMMN6", 23_436, date(2024, 3, 1)),
        (".xpt", "WORDDATE18", -1, date(1959, 12, 31)),
        (".xpt", "DOLLAR12.2", 23_436, 23_436),
        (".dta", "%tdDD/NN/CCYY", 23_436, date(2024, 3, 1)),
        (".dta", "%tc", 86_400_500, datetime(1960, 1, 2, 0, 0, 0, 500_000)),
        (".dta", "%tq", 257, date(2024, 4, 1)),
    ],
)
def test_times_of_statistics_packages(opened, tmp_path, suffix, stored_format, number, value):
    writers = {".dta": "write_dta", ".sav": "write_sav", ".xpt": "write_xport"}
    table = pd.DataFrame({"at": [float(number), None], "y": [0, 1]})
    path = tmp_path / f"table{suffix}"
    getattr(pyreadstat, writers[suffix])(table, path, variable_format={"at": stored_format})
    assert opened(path).table.to_arrow()["at"].to_pylist() == [value, None]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["611", "240-", "7-"], [611, -240, -7]),
        (["1", "2-", "3+"], ["1", "2-", "3+"]),
        (["10-", "20-", "30-"], ["10-", "20-", "30-"]),
        (["2019-", "2020-", "2018"], ["2019-", "2020-", "2018"]),
        (["10.71.11", "10.51.40", "01.11.12"], ["10.71.11", "10.51.40", "01.11.12"]),
        (["18.00.00", "09.30.15"], [time(18), time(9, 30, 15)]),
        (["1.10.12", "12.11.14"], ["1.10.12", "12.11.14"]),
    ],
)
def test_a_trailing_minus_and_times_with_dots(read, cells, values):
    text = "x;y\n" + "".join(f"{cell};a\n" for cell in cells)
    assert read(text)["x"].to_pylist() == values


def test_dates_with_dots_are_not_taken_for_times(read):
    found = read("x;y\n18.03.21;a\n19.03.21;b\n", date_format="%d.%m.%y")
    assert found["x"].to_pylist() == [date(2021, 3, 18), date(2021, 3, 19)]


@pytest.mark.parametrize("first", ["plot", "", "rain"])
def test_a_second_header_is_named(read, first):
    table = f"{first},rain,y\n1,2.5,a\n2,3.5,b\n"
    with pytest.raises(InputError, match="row 6 repeats the header"):
        read(f"Upper field,,\n{table}Lower field,,\n{table}")


@pytest.mark.parametrize("library", [pl.from_arrow, duckdb.from_arrow])
def test_the_order_of_a_grouping_is_no_change(opened, library):
    table = pa.table(
        {"x": [1.5, 2.5, None], "day": [date(2024, 1, 1), None, None], "y": ["a", "b", "a"]}
    )
    swapped = table.set_column(2, "y", pa.array(["b", "a", "a"]))
    first, reordered, changed = (
        opened(library(rows)).fingerprint for rows in (table, table.take([2, 0, 1]), swapped)
    )
    assert first == reordered != changed


def test_an_old_polars_is_named(opened, monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(InputError, match=r"Polars 1\.34"):
        opened(pl.LazyFrame({"y": [0, 1]}))


def test_a_delta_table_with_a_space_and_an_umlaut(opened, tmp_path_factory, output):
    written = tmp_path_factory.mktemp("delta")
    write_deltalake(written, pa.table({"x": [1, 2], "y": ["a b", "ü%"]}), partition_by=["y"])
    folder = locate(output) / "Käufe 2024"
    for file in locate(written).files():
        (folder / file.path).write_bytes((written / file.path).read_bytes())
    assert opened(str(folder)).table.to_arrow().sort_by("x")["y"].to_pylist() == ["a b", "ü%"]


def test_a_link_loop_in_another_folder_is_no_fault(opened, tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n1,a\n2,b\n")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "loop").symlink_to("loop")
    assert opened(f"{tmp_path}/*.csv").table.rows == 2


@pytest.mark.parametrize(("backend", "has_md5"), [("S3Express", False), (None, True)])
def test_directory_buckets_get_no_md5(backend, has_md5):
    request = {"body": b"rows", "headers": {}}
    _add_md5(request, {"endpoint_properties": {"backend": backend}})
    assert ("Content-MD5" in request["headers"]) == has_md5
