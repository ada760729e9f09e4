import gzip
import io
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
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
