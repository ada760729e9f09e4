"""Footers and totals."""

import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro.errors import InputError

ROWS = [
    (f"site {n % 3}", n % 2, 10 + n * 7 % 13, round(n * 1.37 + 5, 2), n % 5 // 4, "ok")
    for n in range(60)
]
TEXT = "site,alarm,units,cost,y,state\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
ALARMS, UNITS, COST = (sum(row[column] for row in ROWS) for column in (1, 2, 3))


@pytest.mark.parametrize(
    ("footer", "message"),
    [
        ("\n\nLent under A: 7654300\nLent under B: 0\n", "row 64, .*footer of notes"),
        ("Lent under A: 7654300,,,,,\nLent under B: 0,,,,,", "row 62, .*footer of notes"),
        ("Source: the bank, 2024\n", "footer of notes"),
        ("(60 rows)", "footer of notes"),
        (",,END,,,\n", "footer of notes"),
        (f"Total,,{UNITS},,,\n\nConfidential\n", "row 62, .*row of totals"),
        (f"\n,{ALARMS},{UNITS},{COST:.2f},,\n", "row 63, .*the sum of the rows above"),
        (f",,,{COST:.1f},,\n", "column 'cost'.*the sum"),
        (f"All sites,0.5,{UNITS},{COST / 60},12,-\n", "column 'units'.*the sum"),
    ],
)
def test_a_footer_is_named_and_can_be_skipped(read, footer, message):
    with pytest.raises(InputError, match=f"{message}.*skip_footer"):
        read(TEXT + footer)
    assert [
        tuple(row.values()) for row in read(TEXT + footer, skip_footer=True).to_pylist()
    ] == ROWS


@pytest.mark.parametrize("last", ["", "site 1,,,,,\n", ",,12,,,\n", f"site 1,0,{UNITS},5.5,1,ok\n"])
def test_skipping_loses_no_real_row(read, last):
    assert len(read(TEXT + last, skip_footer=True)) == len(ROWS) + bool(last)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("site 1,0,1", "row 62 ends before column 'cost'"),
        ("A note\nsite 1,0,1,2.5,1,ok\n", "row 62 ends before column 'alarm'"),
        (f",,{UNITS},,,\nsite 1,0,1,2.5,1,ok\n", r"row 62.*totals. Remove it\."),
    ],
)
def test_only_a_footer_is_skipped(read, end, message):
    with pytest.raises(InputError, match=message):
        read(TEXT + end, skip_footer=True)


def test_the_sums_of_a_sheet_are_refused_unless_they_are_kept(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [TEXT.split()[0].split(","), *ROWS, [], [None, ALARMS, UNITS, COST]]:
        book.active.append(row)
    book.save(file)
    with pytest.raises(InputError, match=r"row 63, column 'alarm' holds '30', the sum"):
        read(file.getvalue(), ".xlsx")
    assert len(read(file.getvalue(), ".xlsx", keep_last_rows=True)) == 61


def test_each_file_has_its_own_sums_however_many_batches_it_has(opened, saved, monkeypatch):
    monkeypatch.setattr("lvqfro.sources.files.BLOCK_BYTES", 200)
    saved(TEXT)
    folder = saved(f"{TEXT},,{UNITS},,,\nA note below the table\n").parent
    assert opened(folder, skip_footer=True).table.rows == 2 * len(ROWS)


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.02, 0.3, 5]), st.integers(1, 40))
def test_counts_are_not_taken_for_sums(read, seed, rate, width):
    counts = np.random.default_rng(seed).poisson(rate, (30, width + 1))
    lines = [[*(f"c{n}" for n in range(width)), "y"], *counts]
    assert len(read("".join(",".join(map(str, line)) + "\n" for line in lines))) == 30
