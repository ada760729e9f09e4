"""Once rows have left the source and their versions are pruned, the output has no trace of them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lvqfro
from lvqfro.monitoring.splits.identity import hash_cells
from lvqfro.versions import Store, prune, rollback
from tests.monitoring.nights import orders

SECRET = 7_654_321
TABLE = orders(1500, 0)
PERSON = orders(1, 1).assign(cents=SECRET)
SETTINGS = {"holdout": 0.2, "method": "joint", "evaluate": False, "ratio": 0.1}


def traces(output):
    """The files that hold the person's amount, as it is or as a hash."""
    hashed = hash_cells(pa.array([SECRET]))
    wanted = [SECRET, int(hashed.astype(np.uint32)[0])]
    found = []
    for file in (path for path in output.rglob("*") if path.is_file()):
        content = file.read_bytes()
        if content.startswith(b"PAR1"):
            if pq.read_table(file).to_pandas().isin(wanted).any(axis=None):
                found.append(file.parent.name)
        elif str(SECRET).encode() in content:
            found.append(file.parent.name)
    return set(found)


def night(output, *parts, **more):
    return lvqfro.run(pd.concat(parts), "y", output, **SETTINGS, **more)


def test_the_record_of_sides_forgets_with_the_last_version_that_had_the_row(tmp_path):
    night(tmp_path, TABLE, PERSON)
    night(tmp_path, TABLE, PERSON, orders(30, 2))
    night(tmp_path, TABLE, orders(30, 2))
    prune(Store(tmp_path), 2)
    assert "sides" in traces(tmp_path)
    night(tmp_path, TABLE, orders(30, 2), orders(30, 3), keep_versions=2)
    assert not traces(tmp_path)


def test_rows_that_were_published_by_mistake_go_after_a_rollback(tmp_path):
    night(tmp_path, TABLE)
    night(tmp_path, TABLE, PERSON)
    rollback(Store(tmp_path))
    prune(Store(tmp_path), 1)
    assert not traces(tmp_path)


def test_the_rows_of_a_stopped_run_go_when_the_good_source_is_back(tmp_path):
    night(tmp_path, TABLE)
    with pytest.raises(lvqfro.CheckFailed):
        night(tmp_path, TABLE, PERSON, orders(300, 2).assign(km=np.nan))
    assert traces(tmp_path) == {"stopped-rows"}
    assert night(tmp_path, TABLE).status == "unchanged"
    assert not traces(tmp_path)


def test_what_killed_runs_left_goes_too(tmp_path):
    night(tmp_path / "killed", TABLE, PERSON)
    night(out := tmp_path / "out", TABLE)
    (ledger,) = (tmp_path / "killed/.work/sides").iterdir()
    for name in (ledger.name, f".{'0' * 32}.draft"):
        (out / ".work/sides" / name).write_bytes(ledger.read_bytes())
    assert traces(out) == {"sides"}
    prune(Store(out), 1)
    assert not traces(out)
    assert "anew" not in "".join(night(out, TABLE, orders(30, 2)).manifest.notes)
