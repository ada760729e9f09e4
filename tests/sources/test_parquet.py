import json
import os
import pickle
from datetime import datetime, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro.sources.spark import FOOTER_KEY
from lvqfro.storage import FileChanged, locate
from lvqfro.table import batches
from lvqfro.table.parquet import write_parquet
from tests.sources.test_listing import put


@pytest.mark.parametrize(
    ("moments", "arrow_schema"),
    [
        (pa.array([datetime(9999, 12, 31), datetime(1, 1, 1)]), False),
        (pa.array([datetime(9999, 12, 31), datetime(1, 1, 1)]), True),
        (pa.array([1, 2], pa.timestamp("ns")), True),
    ],
)
def test_int96_timestamps_are_unchanged(opened, tmp_path, moments, arrow_schema):
    table, path = pa.table({"at": moments, "y": [0, 1]}), tmp_path / "a.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=arrow_schema)
    assert opened(path).table.to_arrow() == table


def test_sparks_copy_of_the_schema_gains_the_partition_columns(opened, tmp_path):
    def footer(folder, stored):
        (tmp_path / folder / "y=1/shop=a").mkdir(parents=True)
        table = pa.table({"at": [datetime(2024, 3, 4)]}, metadata={FOOTER_KEY: stored})
        pq.write_table(table, tmp_path / folder / "y=1/shop=a/part.parquet")
        return (opened(tmp_path / folder).table.schema.metadata or {}).get(FOOTER_KEY)

    at = {"name": "at", "type": "timestamp", "nullable": True, "metadata": {}}
    fields = json.loads(footer("true", json.dumps({"type": "struct", "fields": [at]})))["fields"]
    assert fields == [
        at,
        at | {"name": "y", "type": "long"},
        at | {"name": "shop", "type": "string"},
    ]
    assert footer("stale", json.dumps({"type": "struct", "fields": []})) is None
    assert footer("damaged", "{") is None


def test_types_that_spark_lacks_are_noted(opened):
    assert opened(pa.table({"at": [datetime(2024, 3, 4)], "y": [1]})).notes == []
    (note,) = opened(pa.table({"opens": [time(9)], "breaks": [[time(12)]], "y": [1]})).notes
    assert "Spark cannot read times of day, as in 'opens', 'breaks'" in note


@pytest.mark.parametrize(
    "new", [{"y": [3, 4]}, {"y": list(range(99))}, {"z": [1]}, "", None], ids=str
)
def test_a_file_that_changes_after_opening_is_not_read(opened, output, new):
    put(output, {"a.parquet": {"y": [1, 2]}})
    table = pickle.loads(pickle.dumps(opened(output).table))
    assert table.to_arrow()["y"].to_pylist() == [1, 2]
    if new is None:
        (locate(output) / "a.parquet").delete()
    else:
        put(output, {"a.parquet": new})
    with pytest.raises(FileChanged, match=r"a\.parquet was changed"):
        table.to_arrow()


def test_a_file_that_is_overwritten_between_two_batches(opened, tmp_path):
    def write(label):
        pq.write_table(pa.table({"y": [label] * 70_000}), path)
        os.utime(path, (0, 0))  # as a copy that keeps the time would

    path = tmp_path / "a.parquet"
    write(1)
    rows = opened(path).table.blocks[0].batches()
    next(rows)
    write(2)
    with pytest.raises(FileChanged):
        next(rows)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_small_files_share_a_block(opened, tmp_path, suffix):
    content = {".csv": "x,y\n{},a\n".format, ".parquet": lambda n: {"x": [n], "y": ["a"]}}[suffix]
    put(tmp_path, {f"{n:02}{suffix}": content(n) for n in range(40)})
    (block,) = opened(tmp_path).table.blocks
    (batch,) = block.batches()
    assert batch["x"].to_pylist() == list(range(40))


def shared_value(rows):
    return pa.DictionaryArray.from_arrays([0] + [1] * (rows - 1), ["short", "x" * 500_000])


@pytest.mark.parametrize("stored_as", ["string", "categorical", "list"])
def test_rows_that_share_a_long_value_are_decoded_a_few_at_a_time(opened, tmp_path, stored_as):
    notes = shared_value(600)  # 300 MB once decoded
    if stored_as == "list":
        notes = pa.ListArray.from_arrays(range(601), notes)
    table, path = pa.table({"note": notes, "y": range(600)}), tmp_path / "a.parquet"
    pq.write_table(table, path, store_schema=stored_as == "categorical")
    before, labels = pa.total_allocated_bytes(), []
    for batch in opened(path).table.blocks[0].batches():
        assert len(batch) < 100
        assert pa.total_allocated_bytes() - before < 150e6
        labels += batch["y"].to_pylist()
    assert labels == list(range(600))


def test_row_groups_are_written_within_the_bound(tmp_path):
    table = pa.table({"note": shared_value(200)})
    write_parquet(locate(tmp_path) / "a.parquet", table.schema, [table])
    metadata = pq.read_metadata(tmp_path / "a.parquet")
    assert (metadata.num_rows, metadata.num_row_groups) == (200, 6)  # 100 MB in batches of 16 MiB


@given(
    st.lists(st.lists(st.none() | st.text("ab", max_size=30), max_size=9), min_size=1),
    st.sampled_from([pa.string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]),
)
def test_batches_depend_on_the_rows_and_not_on_how_they_came(monkeypatch, pieces, kind):
    monkeypatch.setattr(batches, "BATCH_BYTES", 40)
    tables = [pa.table({"x": pa.array(["pad", *cells], kind)[1:]}) for cells in pieces]
    expected = [[]]
    for cell in (cell for cells in pieces for cell in cells):
        expected[-1].append(cell)
        if len(expected[-1]) == 5 or len("".join(filter(None, expected[-1]))) >= 40:
            expected.append([])
    found = list(batches.rebatch(tables, 5))
    assert [batch["x"].to_pylist() for batch in found] == list(filter(None, expected))
    pairs = list(batches.side_by_side(tables, found))
    assert all(left.to_pylist() == right.to_pylist() for left, right in pairs)
    assert sum(len(left) for left, _ in pairs) == sum(map(len, pieces))
