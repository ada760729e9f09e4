from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro.errors import InputError


@pytest.fixture
def column(read):
    """The column that these cells give."""

    def read_cells(cells, mark="\t", **settings):
        return read(f"x{mark}y\n" + "".join(f"{cell}{mark}a\n" for cell in cells), **settings)["x"]

    return read_cells


MARCH = [date(2024, 3, 25), date(2024, 3, 4)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3", "0", ""], [1, -2, 3, 0, None]),
        (["1", "NA", "n/a", "?", "NULL", "NaN", "-", "#N/A"], [1, *[None] * 7]),
        (["1", ".5", "1e-3", "2.E+05", "-inf"], [1.0, 0.5, 0.001, 2e5, -float("inf")]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234.5", "12,000", "1,23,456"], [1234.5, 12000.0, 123456.0]),
        (["1.234,5", "12.000", "0,125"], [1234.5, 12000.0, 0.125]),
        (["950", "1 200", "1 000 000"], [950, 1200, 1_000_000]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000.0]),
        (["$1.50", "-$2", "$-3", "($4.25)", "$+5", "6"], [1.5, -2.0, -3.0, -4.25, 5.0, 6.0]),
        (["12,5 €", "3 €"], [12.5, 3.0]),
        (["12.5%", "-3 %"], [12.5, -3.0]),
        (["12 kg", "3kg"], [12, 3]),
        (["−7.25", "(1.5)", "2.5-"], [-7.25, -1.5, -2.5]),
        ([2**63 - 1, -(2**63)], [2**63 - 1, -(2**63)]),
        ([2**64 - 1, 1], [2**64 - 1, 1]),
        ([2**64 + 1, -1], [Decimal(2**64 + 1), Decimal(-1)]),
        ([2**60 + 1, 0.5], [Decimal(2**60 + 1), Decimal("0.5")]),
        (["TRUE", "FALSE", "NA"], [True, False, None]),
        (["2024-03-25", "2024-03-04", "NULL"], [*MARCH, None]),
        (["25/03/2024", "4/3/2024"], MARCH),
        (["3/25/2024", "3/4/2024"], MARCH),
        (["25.03.2024", "04.03.2024"], MARCH),
        (["2024/03/25", "2024/3/4"], MARCH),
        (["25 Mar 2024", "04-MAR-2024"], MARCH),
        (["March 25, 2024", "Mar 4, 2024"], MARCH),
        (["9999-12-31"], [date.max]),
        (["31.12.9999", "25.03.2024", "01.01.0001"], [date.max, MARCH[0], date.min]),
        (["3/25/2024 1:05 PM", "3/4/2024"], [datetime(2024, 3, 25, 13, 5), datetime(2024, 3, 4)]),
        (
            ["2024-03-25T10:00:00.25", "2024-03-25"],
            [datetime(2024, 3, 25, 10, 0, 0, 250_000), datetime(2024, 3, 25)],
        ),
        (
            ["2024-03-25T10:00Z", "2024-03-25 12:00:00+02", "2024-03-25 10:00:00 UTC"],
            [datetime(2024, 3, 25, 10, tzinfo=UTC)] * 3,
        ),
        (["9:30", "23:59:01"], [time(9, 30), time(23, 59, 1)]),
    ],
)
def test_values(column, cells, values):
    found = column(cells).to_pylist()
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    "cells",
    [
        ["DE", "NA", "US"],
        ["t", "f"],
        ["yes", "no"],
        ["True", "true", "False"],
        ["007", "12"],
        ["+41791234567", "+41797654321"],
        ["0x1F", "0x20"],
        [str(10**40), "1"],
        ["10.0.0.1", "192.168.100.200", "172.16.4.1"],
        ["192.168.100.100", "172.116.254.101"],
        ["192.168.100.100"] * 30 + ["10.0.0.1"],
        ["1.2.3", "1.10.2"],
        ["12-34-56", "40-47-84"],
        ["75:10", "12:30"],
        ["2", "4", "more"] * 20,
        [f"A{n}" if n % 3 == 0 else str(n) for n in range(100)],
    ],
)
def test_text_stays_text(column, cells):
    assert column(cells).to_pylist() == cells


def test_types_are_decided_over_all_rows(read):
    padding = "text that makes the file span several chunks"
    table = read("a,b,y\n" + f"7,7,{padding}\n" * 120_000 + "007,2.75,z\n")
    assert table.slice(119_999).select(["a", "b"]).to_pydict() == {
        "a": ["7", "007"],
        "b": [7, 2.75],
    }


def test_nanoseconds_are_kept(column):
    assert column(["1970-01-01 00:00:00.000000001"]).cast(pa.int64()).to_pylist() == [1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "approx 3", "4"], "row 4, column 'x' holds 'approx 3'"),
        (["1.5", "#DIV/0!", "2"], "row 3, column 'x' holds '#DIV/0!'"),
        ([*range(40), *["unknown"] * 40], "row 42, column 'x' holds 'unknown'"),
        (["1,234", "12"], "row 2, column 'x' holds '1,234'.*Set decimal"),
        (["600 100 200", "601 200 300"], "row 2, column 'x'.*a number or a code"),
        (["600 100 200", "48 601 200 300", "602300400"], "a number or a code"),
        (["600 100", "560 101"], "a number or a code"),
        (["1.234.567", "100.200.300"], "a number or a code"),
        (["1.5", "2,5"], "row 3, column 'x' holds '2,5'.*one decimal mark"),
        (["$1", "€2"], "row 3, column 'x'.*one unit"),
        (["12%", "0.5"], "row 3, column 'x'.*one unit"),
        (["03/04/2024", "01/12/2024"], "row 2, column 'x'.*Set date_format"),
        (["25/03/65", "31/12/70"], "century"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "row 3, column 'x' holds '2024-02-30'"),
        (["25/03/2024", "26/03/2024", "03/27/2024"], "row 4, column 'x'"),
        (["25/03/2024", "03/27/2024"], "row 3, column 'x'"),
        (["2024-01-01", "soon", "2024-03-01"], "row 3, column 'x' holds 'soon'"),
        (["2024-01-01", "25/03/2024"], "row 3, column 'x'"),
        (["2024-01-01 10:00Z", "2024-01-01 10:00"], "row 3, column 'x'"),
    ],
)
def test_refusals_and_their_remedy(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)
    assert column(cells, text_columns=["X"]).to_pylist() == list(map(str, cells))


def test_the_decimal_mark_holds_for_the_whole_table(read, column):
    assert read("a;b;y\n1.234;0,5;z\n").to_pylist() == [{"a": 1234, "b": 0.5, "y": "z"}]
    with pytest.raises(InputError, match="Set decimal"):
        column(["1.234"], ";")
    assert column(["1.234"], ";", decimal=".").to_pylist() == [1.234]
    assert column(["1,234"], decimal=",").to_pylist() == [1.234]
    with pytest.raises(InputError, match=r"row 2.*decimal mark ','"):
        column(["1.5"], decimal=",")


def test_grouped_digits_beside_decimals(read, column):
    assert read("ip,x,y\n192.168.100.100,1.234,a\n").to_pylist() == [
        {"ip": "192.168.100.100", "x": 1.234, "y": "a"}
    ]
    assert read("a;b;x;y\n45 000;1.234.567;0,5;z\n").to_pylist() == [
        {"a": 45_000, "b": 1_234_567, "x": 0.5, "y": "z"}
    ]
    with pytest.raises(InputError, match="a number or a code"):
        read("phone,x,y\n600 100 200,0.5,a\n")
    assert column(["600 100 200"], decimal=",").to_pylist() == [600_100_200]


def test_the_date_format_can_be_given(read, column):
    table = read("a,b,c,y\n03/04/2024,03/04/2024 10:00,2024-01-02,z\n", date_format="%d/%m/%Y")
    values = [date(2024, 4, 3), datetime(2024, 4, 3, 10), date(2024, 1, 2), "z"]
    assert list(table.to_pylist()[0].values()) == values
    assert column(["20240325", "20240304"], date_format="%Y%m%d").to_pylist() == MARCH
    assert column(["25/03/24", "04/03/24"], date_format="%d/%m/%y").to_pylist() == MARCH
    with pytest.raises(InputError, match="row 2, column 'x' holds '03/25/2024'"):
        column(["03/25/2024", "03/04/2024", "03/05/2024"], date_format="%d/%m/%Y")
    with pytest.raises(InputError, match="such as %d/%m/%Y"):
        column(["03/04/2024"], date_format="dd/mm/yyyy")


@given(
    st.lists(st.integers(-(10**37), 10**37), min_size=1)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1)
    | st.lists(st.dates(date(1700, 1, 1), date(2200, 1, 1)), min_size=1)
)
def test_values_survive(column, values):
    assert [
        type(values[0])(v) if isinstance(v, Decimal) else v for v in column(values).to_pylist()
    ] == values


@pytest.mark.parametrize("form", ["%b-%Y", "%b %Y", "%B %Y", "%Y-%m", "%Y/%m", "%m/%Y"])
def test_a_month_is_its_first_day(column, form):
    months = [date(1985 + 3 * month, month, 1) for month in range(1, 13)]
    assert column([month.strftime(form) for month in months]).to_pylist() == months


@pytest.mark.parametrize(
    "cells",
    [
        ["2008-09", "2009-10", "2010-11"],
        ["4711-01", "4712-02", "2011-03"],
        ["11/2023", "12/2023", "13/2023"],
        ["Marathon 2023", "Junior 2024"],
    ],
)
def test_codes_and_school_years_are_no_months(column, cells):
    assert column(cells).to_pylist() == cells


@pytest.mark.parametrize("form", ["%m/%d/", "%d.%m.", "%d-%b-"])
def test_full_years_give_short_ones_their_century(column, form):
    days = [date(year, 8, 23) for year in (1961, 1963, 1989, 1996, 1974, 2001)]
    cells = [day.strftime(form + ("%y" if n % 2 else "%Y")) for n, day in enumerate(days)]
    assert column(cells).to_pylist() == days


def test_a_century_that_the_full_years_leave_open_is_not_guessed(column):
    with pytest.raises(InputError, match=r"row 4.*century"):
        column(["08/23/1925", "08/23/2020", "08/23/22"])


def test_a_percentage_does_not_settle_the_points_of_a_file_with_semicolons(read):
    text = "rate;amount;y\n13.74%;17.800;a\n8.70%;13.400;b\n"
    with pytest.raises(InputError, match=r"'17\.800'.*decimals or thousands"):
        read(text)
    assert read(text, decimal=".")["amount"].to_pylist() == [17.8, 13.4]
