import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lvqfro.errors import InputError
from lvqfro.storage import locate
from lvqfro.tasks.direct import run


def put(folder, files):
    for name, content in files.items():
        with (locate(folder) / name).create() as file:
            if isinstance(content, str):
                file.write(content.encode())
            else:
                pq.write_table(pa.table(content), file)


def test_a_hive_folder_is_read_in_place(opened, output):
    put(
        output,
        {
            "year=2024/y=a%2Fb/part.parquet": {"x": [1, 2], "z": [None, None]},
            "year=2025/y=__HIVE_DEFAULT_PARTITION__/part.parquet": {"z": ["c"], "x": [3]},
            "_SUCCESS": "",
            "_temporary/part.parquet": {"x": [9]},
            "README.md": "Notes",
        },
    )
    table = opened(output).table
    assert table.to_arrow().to_pydict() == {
        "x": [1, 2, 3],
        "z": [None, None, "c"],
        "year": [2024, 2024, 2025],
        "y": ["a/b", "a/b", None],
    }
    (block,) = table.blocks
    assert all(str(part.location).startswith(output) for _, part in block.parts)


def test_types_of_text_files_are_decided_together(opened, output):
    put(output, {"shop=07/a.csv": "x,y\n1,a\n", "shop=12/b.csv": "Title\ny;x\nb;2,5\n"})
    table = opened(output).table.to_arrow()
    assert table.to_pydict() == {"x": [1.0, 2.5], "y": ["a", "b"], "shop": ["07", "12"]}


def test_globs(opened, output):
    put(output, {f"[old]/{name}.csv": f"x,y\n1,{name}\n" for name in ("a", "b", "deep/c")})
    for pattern, labels in {
        "*.csv": ["a", "b"],
        "**/*.csv": ["a", "b", "deep/c"],
        "a.csv": ["a"],
    }.items():
        assert opened(f"{output}/[old]/{pattern}").table.to_arrow()["y"].to_pylist() == labels


def test_a_relative_glob_of_folders(opened, tmp_path, monkeypatch):
    put(tmp_path, {f"y={label}/part.parquet": {"x": [1]} for label in "ab"})
    monkeypatch.chdir(tmp_path)
    for pattern in ("y=*/*.parquet", "y=*"):
        assert opened(pattern).table.to_arrow()["y"].to_pylist() == ["a", "b"]


def test_the_fingerprint_follows_bytes_and_keys_but_not_the_place(opened, tmp_path):
    def fingerprint(folder, key, value):
        put(tmp_path / folder, {f"y={key}/{folder}.parquet": {"x": [value]}})
        return opened(tmp_path / folder).fingerprint

    first = fingerprint("first", "a", 1)
    assert fingerprint("copy", "a", 1) == first
    assert fingerprint("key", "b", 1) != first
    assert fingerprint("value", "a", 2) != first


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "There is no table at"),
        ({"a.parquet": {"y": [1]}, "b.parquet": {"y": ["a"]}}, "b.parquet and .* different types"),
        ({"a.parquet": {"y": [1]}, "b.parquet": {"y": [1], "z": [1]}}, "only one has 'z'"),
        ({"a.csv": "x,y\n1,a\n", "b.csv": "z,y\n1,a\n"}, "only one has 'x', 'z'"),
        ({"a.csv": "x,y\n1,a\n2,a\n", "b.csv": "x,y\nten,a\n"}, "b.csv, row 2, column 'x'"),
        ({"a.csv": "x,y\n1,a\n", "b.parquet": {"y": [1]}}, "several formats"),
        ({"a.parquet": {"y": [1]}, "k=1/b.parquet": {"y": [1]}}, "KEY=value"),
        ({"a.parquet": {"y": [1]}, "_delta_log/0.json": "{}"}, "Cannot read the Delta table"),
        ({"a.parquet": {"yy": [1]}}, "nearest names are 'yy'"),
    ],
)
def test_refusals(opened, tmp_path, files, message):
    put(tmp_path, files)
    with pytest.raises(InputError, match=message):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_the_files_of_a_lake_table_are_not_read_as_a_folder(opened, output, marker, kind):
    put(
        output,
        {
            "lake/data/d=1/a.parquet": {"y": [1]},
            f"lake/{marker}": "{}",
            "plain/a.parquet": {"y": [2]},
        },
    )
    inside = ["lake/**/*.parquet", "lake/data/d=1", "lake/data/d=*", "*/data", ""]
    for address in inside + ["lake"] * (kind != "Delta"):
        with pytest.raises(InputError, match=f"lake is a table in {kind}'s format"):
            opened(f"{output}/{address}")
    assert opened(f"{output}/p*/*.parquet").table.rows == 1


def test_folder_markers_and_doubled_slashes_in_a_bucket(opened, s3, s3_client):
    keys = dict.fromkeys(["t/", "t/d=1/", "t/d=1_$folder$", "t/d=2_$folder$", "t/logs//x.txt"], "")
    keys |= {"t/d=1/000000_0.csv": "x,y\n1,a\n", "t/d=2//b.csv": "x,y\n2,b\n"}
    for key, content in keys.items():
        s3_client.put_object(Bucket=s3.removeprefix("s3://"), Key=key, Body=content)
    for address in ("t", "t/", "t/d=*", "t/*/*.csv"):
        table = opened(f"{s3}/{address}").table.to_arrow()
        assert table.to_pydict() == {"x": [1, 2], "y": ["a", "b"], "d": [1, 2]}
    (locate(s3) / "t").delete_tree()
    assert not s3_client.list_objects_v2(Bucket=s3.removeprefix("s3://"))["KeyCount"]


@pytest.mark.parametrize("folder", ["balanced", "."])
def test_an_output_may_lie_in_its_source(tmp_path, folder):
    rows = "".join(f"{n * 7 % 31},{int(n < 8)}\n" for n in range(30))
    put(tmp_path, {"000000_0": "x,y\n" + rows})
    runs = [run(tmp_path, "y", tmp_path / folder, evaluate=False, method="joint") for _ in range(2)]
    assert [result.status for result in runs] == ["published", "unchanged"]


def test_a_folder_that_only_resembles_an_output_is_read(opened, tmp_path):
    put(
        tmp_path, {"README.md": "Notes", "runs/a.csv": "x,y\n1,a\n", "versions/b.csv": "x,y\n2,b\n"}
    )
    assert opened(tmp_path).table.rows == 2


def test_a_linked_folder_is_read_once(opened, tmp_path):
    put(tmp_path, {"table/year=2023/a.csv": "x,y\n1,a\n", "elsewhere/a.csv": "x,y\n2,b\n"})
    links = {
        "table/year=2024": "elsewhere",
        "table/current": "table/year=2023",
        "table/up": ".",
        "elsewhere/loop": "elsewhere",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    table = opened(tmp_path / "table").table.to_arrow()
    assert table.to_pydict() == {"x": [1, 2], "y": ["a", "b"], "year": [2023, 2024]}


@pytest.mark.parametrize("source", ["table", "table/month=*/*.csv"])
def test_a_second_link_to_a_folder_does_not_hide_it(opened, tmp_path, source):
    put(tmp_path, {"table/month=5/a.csv": "x,y\n1,a\n", "june/a.csv": "x,y\n2,b\n"})
    for link in ("_latest", "latest", "month=6", "newest"):
        (tmp_path / "table" / link).symlink_to(tmp_path / "june")
    table = opened(tmp_path / source).table.to_arrow()
    assert table.to_pydict() == {"x": [1, 2], "y": ["a", "b"], "month": [5, 6]}


def test_a_pattern_enters_no_link_that_it_cannot_match(opened, tmp_path, monkeypatch):
    put(tmp_path, {"table/a.csv": "x,y\n1,a\n", "mount/b.csv": "x,y\n2,b\n"})
    (tmp_path / "table" / "shared").symlink_to(tmp_path / "mount")
    entered, scan = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(str(path)) or scan(path))
    assert opened(tmp_path / "table" / "*.csv").table.rows == 1
    assert str(tmp_path / "table") in entered
    assert str(tmp_path / "table" / "shared") not in entered


def test_equal_files_that_are_stored_once_count_in_each_partition(opened, tmp_path):
    put(tmp_path, {"store/f3a9": "x,y\n1,a\n"})
    for month in (5, 6):
        (folder := tmp_path / "table" / f"month={month}").mkdir(parents=True)
        (folder / "a.csv").symlink_to(tmp_path / "store" / "f3a9")
    assert opened(tmp_path / "table").table.to_arrow()["month"].to_pylist() == [5, 6]
