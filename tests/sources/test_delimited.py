import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro.errors import InputError
from lvqfro.sources import files

CLEAN = "city,amount,count,y\nZürich,1.5,1,yes\nBern,-2.25,,no\nGenève,30.0,3,no\n"
TABLE = pa.table(
    {
        "city": ["Zürich", "Bern", "Genève"],
        "amount": [1.5, -2.25, 30.0],
        "count": [1, None, 3],
        "y": ["yes", "no", "no"],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Sales; by city\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "title that is the target": "Y,,,\n" + CLEAN,
    "notes that name the target": "Exported,2024-01-01\nTarget,y\n" + CLEAN,
    "group names": "place,money,money,label\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": CLEAN.replace("yes\n", "yes\n,,,\n,\n") + ",,,\n,,,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separators in the header": f"{HEADER},,\n{BODY}",
    "trailing separator in some rows": CLEAN.replace("no\n", "no,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "padding with NUL": CLEAN.replace("Bern", "Bern\0\0"),
    "row of dashes": f"{HEADER}\n,-,-,\n{BODY}",
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces before quotes": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_gives_the_same_table_and_fingerprint(opened, saved, name):
    source = opened(saved(VARIANTS[name]))
    assert source.table.to_arrow() == TABLE
    assert source.fingerprint == opened(saved(CLEAN)).fingerprint


def test_a_changed_cell_changes_the_fingerprint(opened, saved):
    changed = CLEAN.replace("1.5", "1.6")
    assert opened(saved(CLEAN)).fingerprint != opened(saved(changed)).fingerprint


def test_the_decisions_are_recorded(opened, saved):
    path = saved("Titel\nOrt;x;y\nZürich;1,5;a\nBern;NA;b\n".encode("cp1252"))
    assert opened(path, encoding="windows-1252").reading == {
        "format": "csv",
        "encoding": "cp1252",
        "separator": ";",
        "header_row": 2,
        "decimal": ",",
        "columns": {"x": {"missing": ["NA"]}},
        "files": 1,
    }


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", content)
        archive.writestr("__MACOSX/._table.csv", "")
    return file.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".zip": zipped,
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(read, suffix):
    packed = PACKERS[suffix](CLEAN.encode())
    assert read(packed, ".csv" + suffix) == TABLE
    with pytest.raises(InputError, match="is damaged"):
        read(packed[:-12], ".csv" + suffix)


@pytest.mark.parametrize(
    ("encoding", "city"),
    [("cp1252", "Zürich"), ("cp1251", "Москва"), ("cp1254", "Eskişehir"), ("gbk", "北京")],
)
def test_other_encodings_need_the_setting(read, monkeypatch, encoding, city):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4099)
    content = ("city,y\r\n" + "Bern,a\r\n" * 3000 + f"{city},b\r\n").encode(encoding)
    with pytest.raises(InputError, match=r"row 3002 is not utf-8 text.*set encoding.*cp1252"):
        read(content)
    assert read(content, encoding=encoding)["city"][-1].as_py() == city


def test_utf_16_without_a_byte_order_mark_needs_the_setting(read):
    with pytest.raises(InputError, match="set encoding to utf-16-le"):
        read("city,y\nBern,a\n".encode("utf-16-le"))
    assert read(CLEAN.encode("utf-16-le"), encoding="utf-16-le") == TABLE


@pytest.mark.parametrize(("mark", "setting"), [(":", ":"), (" ", "space"), ("\t", "\\t")])
def test_the_separator_can_be_given(read, mark, setting):
    assert read(f"x{mark}y\n1{mark}a\n", separator=setting).to_pylist() == [{"x": 1, "y": "a"}]


def test_a_column_of_lists_does_not_set_the_separator(read):
    assert read("tags,y\n" + "a|b|c|d,1\n" * 40).column_names == ["tags", "y"]


@pytest.mark.parametrize("target", ["", "Y"])
def test_the_header_is_found_without_the_exact_target(read, target):
    assert read("Sales,,,\nExported,today\n" + CLEAN, target=target) == TABLE


@pytest.mark.parametrize("target", ["amuont", "yes", "no"])
def test_a_wrong_target_gets_the_real_names(read, target):
    with pytest.raises(InputError, match=r"nearest names are .*'(amount|y)'"):
        read("Sales\n" + CLEAN, target=target)


def test_a_header_of_numbers(read):
    assert read("Title\n0,1,y\n1.5,2.5,a\n").column_names == ["0", "1", "y"]


@pytest.mark.parametrize(
    ("rows", "target"),
    [
        ("43,-1.34,46,1\n79,0.43,26,1\n86,-0.74,53,0\n", "label"),
        ("43,-1.34,46,1\n79,0.43,26,1\n86,-0.74,53,0\n", "1"),
        ("43,-1.34,46,1\n79,0.43,26,1\n86,-0.74,53,0\n", ""),
        ("1,5,yes\n2,3,no\n4,1,yes\n", "yes"),
        ("2024-01-05,,3.5,1\n2024-01-06,2,1.5,0\n2024-01-07,3,2.5,0\n", "1"),
        ("red,big,yes\nred,small,no\nblue,big,yes\n", "yes"),
    ],
)
def test_a_file_without_a_header(read, rows, target):
    with pytest.raises(InputError, match=r"no header: row 1.*header to 'absent'"):
        read(rows, target=target)
    table = read(rows, target="column_3", header="absent")
    assert table.num_rows == 3
    assert str(table["column_1"][0]) == rows.split(",")[0]


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0,1,2\n5,1,0\n7,2,1\n", "2"),
        ("city,2019,2020,y\nBern,5,6,a\nChur,7,8,b\n", "y"),
        ("400.5,401.0,y\n0.1,0.2,a\n0.3,0.4,b\n", "y"),
        ("smokes,y\nn,y\ny,n\n", "y"),
    ],
)
def test_names_that_resemble_data(read, content, target):
    assert read(content, target=target).num_rows == 2


def test_a_header_can_be_declared(read):
    assert read("9,3,1\n5,1,0\n", target="1", header="present").column_names == ["9", "3", "1"]


@pytest.mark.parametrize(
    ("cells", "whole"),
    [
        (["yes", "no"] * 10, "yes"),
        (["10", "20"] * 10, "10"),
        ([f"{n * 1.37:.2f}" for n in range(20)], "125.75"),
        ([f"2024-03-{day:02}" for day in range(1, 21)], "2024-03-25"),
        ([f"AB{n:04}" for n in range(20)], "AB7777"),
    ],
)
def test_a_file_that_is_cut_inside_its_last_cell(read, cells, whole):
    content = "y,x\n" + "".join(f"a,{cell}\n" for cell in cells) + f"a,{whole}"
    assert read(content).num_rows == 21
    for lost in range(1, len(whole) + 1):
        with pytest.raises(InputError, match=r"row 22, column 'x'.*looks cut off"):
            read(content[:-lost])


def test_last_rows_can_be_kept(read):
    rows = "x,y\n" + "1,yes\n2,no\n" * 10
    assert read(rows + "3,ye\n").num_rows == read(rows + "3,maybe").num_rows == 21
    for last in ("ye", "average"):
        with pytest.raises(InputError, match="set keep_last_rows"):
            read(f"{rows}3,{last}")
        assert read(f"{rows}3,{last}", keep_last_rows=True)["y"][-1].as_py() == last


def test_empty_and_repeated_names(opened, saved):
    source = opened(saved(",a,a,a_2,y\n0,1,2,3,b\n"))
    assert source.table.schema.names == ["column_1", "a", "a_3", "a_2", "y"]
    assert source.reading["renamed"] == {"column_1": "", "a_3": "a"}


def test_a_header_alone_is_a_table_without_rows(read):
    assert read("x,y\n").shape == (0, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nBasel,2.0\n", "row 6 ends before column 'count'"),
        (CLEAN + "Basel,2,5,1,no\n", "row 5 goes on after the last column, 'y'"),
        (CLEAN + "Total,29.25,4,\n", "row 5, column 'city' holds 'Total'"),
        ("id,x,y\n1,2,0\n2,3,1\nGrand Total:,5,1\n", "row 4, column 'id'"),
        ('x,y\n1,a\n2,"b\n3,c\n', "row 3 opens a quote"),
        ('x,y\n1,"a\n2,b\n3,"c\n', "row 2 opens a quote"),
        ('x,y\n1,a\n2,"b', "row 3 opens a quote"),
        ("x,y,y\n1,a,b\n", "Several columns are named 'y'"),
        ("x y\n1 a\n", "set separator"),
        ("", "is empty"),
        (bytes(range(256)), "not utf-8 text"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_total_can_be_a_category(read):
    assert read("brand,y\nTotal,0\nShell,1\nTotal,1\n").num_rows == 3


def test_rows_are_numbered_as_lines(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4099)
    content = "Title\nx,note,y\n" + '1,"two\nlines",a\n\n' * 3000 + "2,,b\n" * 9000 + "oops,,b\n"
    with pytest.raises(InputError, match="row 18003, column 'x' holds 'oops'"):
        read(content)


def test_an_endless_line_is_refused_before_its_end(read):
    # Reading on would meet the damage at the end.
    content = gzip.compress(b"a" * 2**20) * 64 + b"damaged"
    with pytest.raises(InputError, match=r"row 1 is over the limit.*max_cell_bytes"):
        read(content, ".csv.gz")


def test_limits(read):
    with pytest.raises(InputError, match=r"4 columns.*max_columns"):
        read(CLEAN, max_columns=3)
    for above in (1, 300):  # among the rows that may be the header, and below them
        with pytest.raises(InputError, match=f"row {above + 2} has 90,000 columns"):
            read("x,y\n" + "1,a\n" * above + "a," * 90_000)
    assert read(CLEAN.replace("\n", "," * 16_380 + "\n"), max_columns=4) == TABLE
    with pytest.raises(InputError, match=r"row 3, column 'x'.*max_cell_bytes"):
        read("x,y\na,b\n" + "ü" * 51 + ",b\n", max_cell_bytes=100)
    with pytest.raises(InputError, match=r"row 2.*max_cell_bytes"):
        read("x,y\n" + "a" * 9_000_000, max_cell_bytes=100)
    assert len(read("x,y\n" + "a" * 300_000 + ",b\n")["x"][0].as_py()) == 300_000


@given(
    st.lists(
        st.tuples(st.text('a ,"\n').map("<{}>".format), st.integers(0, 2), st.booleans()),
        min_size=1,
    ),
    st.integers(40, 60),
)
def test_rows_keep_their_order_however_the_file_is_cut(read, monkeypatch, rows, block):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    file = io.StringIO()
    csv.writer(file).writerow(["x", "y"])
    for number, (cell, trailing, blank) in enumerate(rows):
        csv.writer(file).writerows([[cell, number, *[""] * trailing], *[[]] * blank])
    expected = [{"x": cell, "y": number} for number, (cell, _, _) in enumerate(rows)]
    assert read(file.getvalue()).to_pylist() == expected


@given(st.lists(st.text("ab ,;\"'\n\\é|").map("<{}>".format), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives(read, cells, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("x", "y"), *((cell, 1) for cell in cells)])
    assert read(file.getvalue())["x"].to_pylist() == cells
