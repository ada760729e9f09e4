import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from lvqfro.errors import InputError
from lvqfro.storage import locate


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """A partitioned table after an append with a new column, a delete and an update."""
    path = tmp_path_factory.mktemp("orders")
    write_deltalake(path, pa.table({"id": [1, 2, 3], "y": ["a", "b", "a"]}), partition_by=["y"])
    later = pa.table({"id": [4], "y": ["c/d"], "note": ["new"]})
    write_deltalake(path, later, mode="append", schema_mode="merge")
    DeltaTable(path).delete("id = 1")
    DeltaTable(path).update({"id": "20"}, predicate="id = 2")
    return path


def test_the_live_rows_are_read_in_one_order(opened, orders, output):
    for file in locate(orders).files():
        (locate(output) / file.path).write_bytes((orders / file.path).read_bytes())
    source = opened(output)
    assert source.table.to_arrow().sort_by("id").to_pydict() == {
        "id": [3, 4, 20],
        "y": ["a", "c/d", "b"],
        "note": [None, "new", None],
    }
    assert source.reading == {"format": "delta", "version": 3}
    assert opened(orders).fingerprint == source.fingerprint


def test_a_missing_file_is_reported(opened, tmp_path):
    write_deltalake(tmp_path, pa.table({"y": [1]}))
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match=r"Cannot read the Delta table.*No such file"):
        opened(tmp_path)


@pytest.mark.parametrize(("stored", "declared"), [("amount", "Amount"), ("city", "City")])
def test_a_column_that_the_files_spell_in_another_case_is_refused(
    opened, tmp_path, stored, declared
):
    write_deltalake(tmp_path, pa.table({"amount": [1], "homes": [[{"city": "Bern"}]], "y": [0]}))
    log = next(tmp_path.glob("_delta_log/*.json"))
    log.write_text(log.read_text().replace(rf"\"name\":\"{stored}", rf"\"name\":\"{declared}"))
    with pytest.raises(InputError, match=f"{declared}', but its file .*{stored}'"):
        opened(tmp_path)
