import gzip
import io
import json
import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lvqfro.errors import InputError
from lvqfro.sources import files


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_excel_gives_the_table_of_the_same_csv(read):
    rows = [
        [],
        [None, "Sales"],
        [None, "n", "x", "code", "day", "at", "clock", "flag", "y"],
        [None, 1, 1.234, "007", date(2024, 3, 4), datetime(2024, 3, 4, 5), time(6), True, "a"],
        [],
        [None, "#N/A", 2, 12, date(2024, 3, 5), datetime(2024, 3, 5), time(7), False, "b "],
    ]
    same = read(
        "n,x,code,day,at,clock,flag,y\n"
        "1,1.234,007,2024-03-04,2024-03-04 05:00,06:00,true,a\n"
        ",2,12,2024-03-05,2024-03-05 00:00,07:00,false,b\n"
    )
    content = workbook(Notes=[["Read me"]], Blank=[], Data=rows)
    assert read(content, ".xlsx") == same
    assert read(content, ".XLSX", target="") == same


def test_excel_refusals(read):
    table = [["x", "churn"], [1, "a"], [2, "b"]]
    two = workbook(Old=table, New=[[], [], *table, ["#REF!", "c"]])
    assert read(two, ".xlsx", target="churn", sheet="Old").num_rows == 2
    for settings, message in [
        ({"target": "churn"}, "several sheets: 'Old', 'New'"),
        ({"target": "chrun"}, "nearest names are 'churn'\\."),
        ({"target": "churn", "sheet": "Nwe"}, "Its sheets are 'Old', 'New'"),
        ({"target": "churn", "sheet": "New"}, "sheet 'New', row 6, column 'x' holds '#REF!'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(two, ".xlsx", **settings)


def with_formula_value(content, attribute, value):
    """As a spreadsheet program would store the formulas, which openpyxl leaves without values."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            stored = rb"%s>\1<v>%s</v>" % (attribute, value)
            new.writestr(name, re.sub(rb">(<f>.*?</f>)<v ?(/>|></v>)", stored, old.read(name)))
    return file.getvalue()


def test_excel_formulas_need_their_values(read):
    rows = [["=TODAY()"], ["a", "twice", "y"], [1, 2, "p"], [2, "=A4*2", "q"]]
    content = workbook(Notes=[["=1+1"]], Data=rows)
    for unsaved in (content, with_formula_value(content, b"", b"0")):
        with pytest.raises(InputError, match="sheet 'Data', cell B4 holds a formula"):
            read(unsaved, ".xlsx")
    assert read(with_formula_value(content, b"", b"4"), ".xlsx")["twice"].to_pylist() == [2, 4]
    blank = with_formula_value(content, b' t="str"', b"")
    assert read(blank, ".xlsx")["twice"].to_pylist() == [2, None]


def test_a_stray_cell_is_refused_but_a_stray_style_is_not(read):
    def saved(book):
        book.save(file := io.BytesIO())
        return file.getvalue()

    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, "a"]):
        book.active.append(row)
    book.active["CQ1048576"].number_format = "0.00"
    assert read(saved(book), ".xlsx").num_rows == 1
    book.active["CQ1048576"] = "x"
    with pytest.raises(InputError, match="row 1,048,576 and column 95, but is almost empty"):
        read(saved(book), ".xlsx")


@pytest.mark.parametrize("indent", [None, 2, "lines"])
@pytest.mark.parametrize("quoted", ["never", "always", "sometimes"])
def test_json_gives_the_table_of_the_same_csv(read, indent, quoted):
    rows = [[1, 2.5, "007", "2024-03-04", True, "a"], [2**60 + 1, None, "12", None, False, "b"]]
    same = read(f"n,x,code,day,flag,y\n1,2.5,007,2024-03-04,true,a\n{2**60 + 1},,12,,false,b\n")
    for row in {"never": [], "always": rows, "sometimes": rows[:1]}[quoted]:
        row[:2] = ["" if value is None else str(value) for value in row[:2]]
    records = [dict(zip(same.column_names, row, strict=True)) for row in rows]
    lines = "\n".join(map(json.dumps, records))
    content = lines if indent == "lines" else json.dumps(records, indent=indent)
    assert read(content, ".json") == read(content, "") == same


@pytest.mark.parametrize("depth", [3, 55, 95, 400])
@pytest.mark.parametrize("wrap", [lambda inner: {"k": inner}, lambda inner: [inner]])
def test_deep_json_loses_nothing(read, wrap, depth):
    def unwrapped(value):
        if isinstance(value, dict):
            return {"k": unwrapped(value["k"])}
        if isinstance(value, list):
            return [unwrapped(value[0])]
        return json.loads(value) if isinstance(value, str) else value

    deep = 1
    for _ in range(depth):
        deep = wrap(deep)
    assert unwrapped(read(json.dumps({"x": deep, "y": 1}), ".jsonl")["x"][0].as_py()) == deep


def test_json_lines_keep_their_types(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 16)  # less than a record at a time
    table = read(
        '{"x": 1, "id": 18446744073709551615, "zip": "012", "at": "2024-03-04T12:00:00+02:00"}\n\n'
        '{"x": 2.5, "id": 3, "zip": "", "day": "2024-03-04", "more": {"k": [1]}, "y": true}\n',
        ".jsonl",
    )
    assert table.to_pydict() == {
        "x": [1.0, 2.5],
        "id": [2**64 - 1, 3],
        "zip": ["012", None],
        "at": [datetime(2024, 3, 4, 10, tzinfo=UTC), None],
        "day": [None, date(2024, 3, 4)],
        "more": [None, {"k": [1]}],
        "y": [None, True],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"y": 1}\n{"y": 2}\n{"y": "a"}\n', "row 3, column 'y' holds 'a'"),
        ('{"y": [1]}\n{"y": "a"}\n', "one type within the key 'y'"),
        ('{"y": 1}\n{"y": \n', "must hold JSON objects.*row 2"),
        ('[{"y": 1}, {"y": 2},', "does not close"),
        ("[[1, 2]]", "row 1: It is a bare value"),
        ('{"y": ' + "[" * 100_000, "nested too deeply"),
        ("[]", "is empty"),
        ('{"x": {"0": 1}, "y": {"0": 2}}', "wraps the whole table"),
    ],
    ids=lambda value: value[:20],
)
def test_json_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, ".json")


def test_arff(read):
    table = read(
        "% A comment\n@RELATION r\n@ATTRIBUTE 'the size' NUMERIC\n@attribute note string\n"
        '@attribute day date "yyyy-MM-dd"\n@attribute y {0,1}\n\n@DATA\n'
        "1.5,'it\\'s, fine',2024-03-04,0\n% it's a comment\n?, ?, ?, 1\n",
        ".arff",
    )
    assert table.to_pydict() == {
        "the size": [1.5, None],
        "note": ["it's, fine", None],
        "day": [date(2024, 3, 4), None],
        "y": ["0", "1"],
    }


def test_keel(read):
    header = (
        "@relation r\n@attribute a integer[1,9]\n@attribute b real [0.0, 1.0]\n"
        "@attribute y{positive, negative}\n@inputs a, b\n@outputs y\n@data\n"
    )
    table = read(header + "1, 0.5, positive \n<null>, 1.0, negative\n", ".dat")
    assert table.to_pydict() == {"a": [1, None], "b": [0.5, 1.0], "y": ["positive", "negative"]}
    with pytest.raises(InputError, match="row 9 ends before column 'y'"):
        read(header + "1, 0.5, positive\n2, 0.5\n", ".dat")
    with pytest.raises(InputError, match="sparse"):
        read(header + "{0 1, 2 positive}\n", ".dat")


def ordered(values):
    return pa.DictionaryArray.from_arrays(pa.array([2, 0], pa.int8()), values, ordered=True)


EVERY_TYPE = pa.table(
    {
        **{
            str(kind): pa.array([1, None]).cast(kind)
            for kind in (
                pa.int8(),
                pa.uint32(),
                pa.uint64(),
                pa.float16(),
                pa.float32(),
                pa.bool_(),
            )
        },
        **{
            str(kind): pa.array([86_400_000, None], kind)
            for kind in (
                pa.date64(),
                pa.timestamp("s"),
                pa.timestamp("s", "Europe/Zurich"),
                pa.timestamp("ns", "+02:00"),
                pa.time64("ns"),
                pa.decimal128(12, 2),
                pa.decimal256(50, 2),
            )
        },
        "time": pa.array([time(1), None], pa.time32("s")),
        "duration": pa.array([timedelta(1), None], pa.duration("s")),
        "ordered": ordered(["low", "unused", "high"]),
        "large": pa.array([" 1 ", ""], pa.large_string()),
        "view": pa.array(["a", None], pa.string_view()),
        "binary": pa.array([b"ab", None], pa.binary(2)),
        "null": pa.nulls(2),
        "list": [[1], None],
        "times": pa.array([[1], None], pa.list_(pa.timestamp("s"))),
        "struct": [{"a": 1}, None],
        "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
        "uuid": pa.array([bytes(16), None], pa.uuid()),
        "y": ["007", "NA"],
    },
    metadata={"owner": "sales"},
)


def as_arrow(table, writer=pa.ipc.new_file):
    file = io.BytesIO()
    with writer(file, table.schema) as stream:
        stream.write_table(table, max_chunksize=1)
    return file.getvalue()


def as_parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".parquet", as_parquet(EVERY_TYPE)),
        ("", as_parquet(EVERY_TYPE)),
        (".feather", as_arrow(EVERY_TYPE)),
        (".arrows", as_arrow(EVERY_TYPE, pa.ipc.new_stream)),
        (".feather.gz", gzip.compress(as_arrow(EVERY_TYPE))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_arrow_type_comes_back(read, suffix, content):
    table = read(content, suffix)
    assert table.schema == EVERY_TYPE.schema
    assert table.to_pylist() == EVERY_TYPE.to_pylist()
    assert table["ordered"].chunk(0).dictionary.to_pylist() == ["low", "unused", "high"]
    assert table.schema.metadata == {b"owner": b"sales"}


@pytest.mark.parametrize("suffix", [".parquet", ".feather", ".xlsx"])
@pytest.mark.parametrize("content", [b"", b"x,y\n1,a\n", as_parquet(EVERY_TYPE)[:-9]], ids=len)
def test_damaged_files(read, suffix, content):
    with pytest.raises(InputError, match=f"{suffix} is damaged"):
        read(content, suffix)


def test_a_type_that_arrow_lacks_is_named(opened, tmp_path):
    frame = pl.DataFrame({"id": pl.Series([2**100], dtype=pl.Int128), "y": [1]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ipc(tmp_path / "a.arrow")
    for source in (tmp_path / "a.parquet", tmp_path / "a.arrow", frame):
        with pytest.raises(InputError, match="Int128"):
            opened(source)


@pytest.mark.parametrize(
    ("kind", "address"),
    [
        (pd.DataFrame, "a pandas DataFrame"),
        (pl.DataFrame, "a Polars DataFrame"),
        (pa.table, "an Arrow table"),
    ],
)
def test_a_frame_is_fingerprinted_by_its_content(opened, kind, address):
    cells = {"id": [2**60 + 1, 2], "zip": ["12", " 13"], "y": [True, False]}
    source = opened(kind(cells))
    assert (source.address, source.table.to_arrow().to_pydict()) == (address, cells)
    assert opened(kind(cells)).fingerprint == source.fingerprint
    assert opened(kind(cells | {"id": [2**60, 2]})).fingerprint != source.fingerprint


def test_only_a_named_index_is_a_column(opened):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "y": [1, 0, 1]})
    assert opened(frame.iloc[[2, 0, 1]]).table.schema.names == ["id", "y"]
    assert opened(frame.set_index("id", drop=False)).table.schema.names == ["id", "y"]
    assert opened(frame.set_index("id")).table.schema.names == ["y", "id"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"x": [1, "a"], "y": [0, 1]}), "column x"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "its own name"),
        (pa.table([[1], [2]], ["y", "y"]), "several columns named 'y'"),
        (pl.DataFrame({"y": pl.Series([object()], dtype=pl.Object)}), "'y' holds Python objects"),
        (pl.Series("y", [1]), "Cannot read a Series"),
    ],
)
def test_frame_refusals(opened, frame, message):
    with pytest.raises(InputError, match=message):
        opened(frame)


@pytest.mark.parametrize("listed", [["site", "cost", "y"], ["y", "site", "cost"]])
def test_a_dictionary_or_a_sheet_without_names_is_not_the_table(read, listed):
    sheets = {
        "Dictionary": [("Column", "Meaning"), *((name, f"what {name} means") for name in listed)],
        "Rates": [(3, 1.5), (1, 2.5), (2, 0.5)],
        "Rows": [("site", "cost", "y"), ("A", 1.5, 0), ("B", 2.5, 1)],
    }
    assert read(workbook(**sheets), ".xlsx")["cost"].to_pylist() == [1.5, 2.5]


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".xpt"])
@pytest.mark.parametrize("chunk_rows", [2, 3, 100])
def test_sas_spss_and_stata(opened, tmp_path, monkeypatch, suffix, chunk_rows):
    import pyreadstat

    monkeypatch.setattr("lvqfro.sources.readers.statistics_packages.CHUNK_CELLS", 4 * chunk_rows)
    columns = {
        "zip": ["007", None, "Bern", "010"],
        "cost": [None, None, 1.5, -2.25],
        "day": [date(1950, 1, 2), date(2024, 2, 29), None, None],
        "y": [0, 1, 0, 1],
    }
    write = {
        ".dta": pyreadstat.write_dta,
        ".sav": pyreadstat.write_sav,
        ".xpt": pyreadstat.write_xport,
    }
    write[suffix](pd.DataFrame(columns), path := tmp_path / f"table{suffix}")
    assert opened(path).table.to_arrow().to_pydict() == columns
    assert opened(path.rename(tmp_path / "unnamed")).table.rows == 4
    path.write_bytes(b"x,y\n1,2\n")
    with pytest.raises(InputError, match=r"Cannot read .*table.*Export it again"):
        opened(path)


def test_a_lazy_frame_is_streamed_and_its_errors_are_named(opened):
    frame = pl.DataFrame({"y": range(150_000)}).with_columns(
        kind=(pl.col("y") // 70_000).cast(pl.String).cast(pl.Categorical)
    )
    source = opened(frame.lazy().filter(pl.col("y") > 0))
    assert pl.from_arrow(source.table.to_arrow()).equals(frame[1:])
    assert opened(frame.lazy().head(0)).table.rows == 0
    for broken in (pl.col("absent"), pl.col("y").cast(pl.Int8)):
        with pytest.raises(InputError, match="Cannot read a Polars LazyFrame"):
            opened(frame.lazy().select(broken))
