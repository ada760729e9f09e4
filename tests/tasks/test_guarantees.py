"""The guarantees, over random tables of every Arrow type, checked apart from our validation."""

import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather

from lvqfro import FRO, LVQFRO, GuidedLVQFRO, JointLVQFRO
from lvqfro.versions import Store
from tests.tables import run

SAMPLERS = {"guided": GuidedLVQFRO, "joint": JointLVQFRO, "lvqfro": LVQFRO, "fro": FRO}


def integers(dtype):
    limits = np.iinfo(dtype)
    return lambda rng, n: pa.array(
        rng.integers(limits.min, limits.max, n // 2 + 1, dtype)[np.arange(n) // 2]
    )


def times(kind, top, step=1):
    width = "i4" if kind.bit_width == 32 else "i8"
    return lambda rng, n: pa.array((rng.integers(top, size=n) * step).astype(width)).view(kind)


def decimals(kind):
    return lambda rng, n: pa.array(
        [Decimal(int(v)) / 100 for v in rng.integers(-9999, 9999, n)], kind
    )


def words(kind):
    return lambda rng, n: pa.array(rng.choice(["a", "b", "Zürich", ""], n).tolist(), kind)


KINDS = {
    **{dtype: integers(dtype) for dtype in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")},
    "float": lambda rng, n: pa.array(rng.normal(size=n) * 10.0 ** rng.integers(-20, 20)),
    "float32": lambda rng, n: pa.array(rng.normal(size=n).astype("f4")),
    "float16": lambda rng, n: pa.array(rng.normal(size=n).astype("f2")),
    "nan": lambda rng, n: pa.array(np.where(rng.random(n) < 0.3, np.nan, rng.random(n))),
    "cents": lambda rng, n: pa.array(rng.lognormal(0, 3, n).round(2)),
    "zeros": lambda rng, n: pa.array(rng.normal(size=n).round(1) * (rng.random(n) < 0.5)),
    "constant": lambda rng, n: pa.array([0.1] * n, pa.float32()),
    "decimal": decimals(pa.decimal128(9, 2)),
    "decimal32": decimals(pa.decimal32(6, 2)),
    "decimal256": decimals(pa.decimal256(50, 30)),
    "date32": times(pa.date32(), 20_000),
    "date64": times(pa.date64(), 20_000, 86_400_000),
    "time32": times(pa.time32("s"), 86_400),
    "time64": times(pa.time64("us"), 86_400 * 10**6),
    "seconds": times(pa.timestamp("s", "Asia/Kolkata"), 10**9),
    "nanoseconds": times(pa.timestamp("ns"), 2 * 10**18),
    "duration": times(pa.duration("ms"), 10**6, 500),
    "flag": lambda rng, n: pa.array(rng.random(n) < 0.5),
    "text": words(pa.string()),
    "view": words(pa.string_view()),
    "binary": words(pa.binary()),
    "ordered": lambda rng, n: pa.DictionaryArray.from_arrays(
        rng.integers(1, 3, n).astype("i1"), ["unused", "low", "high"], ordered=True
    ),
    "codes": lambda rng, n: pa.array(rng.integers(3, size=n)).dictionary_encode(),
    "list": lambda rng, n: pa.array([[np.nan, 1.0][: v % 3] for v in range(n)]),
    "struct": lambda rng, n: pa.array([{"a": v, "b": [str(v)]} for v in range(n)]),
    "map": lambda rng, n: pa.array(
        [[("k", v)] for v in range(n)], pa.map_(pa.string(), pa.int64())
    ),
    "uuid": lambda rng, n: pa.array([rng.bytes(16) for _ in range(n)], pa.uuid()),
    "null": lambda rng, n: pa.nulls(n),
    "empty": lambda rng, n: pa.nulls(n, pa.float64()),
}
if pa.cpp_version_info.major < 22:  # its Parquet lacks the type, so such a source is refused
    del KINDS["decimal32"]


def make_table(kinds, counts, gaps, seed):
    rng, rows = np.random.default_rng(seed), sum(counts)
    columns = {}
    for kind in kinds:
        column = KINDS[kind](rng, rows)
        if kind != "view":
            column = column.take(pa.array(np.arange(rows), mask=rng.random(rows) < gaps))
        columns[kind] = column
    labels = rng.permutation(np.repeat(list("abc")[: len(counts)], counts))
    return pa.table({**columns, "y": labels})


def values(column):
    """Exact Python values, with times as whole numbers and NaN as None."""
    column = column.combine_chunks()
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return [None if value != value else value for value in column.to_pylist()]


def check_guarantees(source, data, rules, lineage, recombined):
    real = source.num_rows
    assert data.schema == source.schema
    assert set(Counter(values(data["y"])).values()) == {max(Counter(values(source["y"])).values())}
    assert lineage["synthetic"].to_pylist() == [False] * real + [True] * (data.num_rows - real)
    conditions = {(row["rule"], row["column"]): row for row in rules.to_pylist()}
    origins = lineage.slice(real).to_pylist()
    for name in source.column_names:
        old, new = values(source[name]), values(data[name])
        assert repr(new[:real]) == repr(old)
        known = [value for value in old if value is not None]
        for value, origin in zip(new[real:], origins, strict=True):
            parent, rule = old[origin["parent_row"]], conditions.get((origin["rule"], name))
            if rule is None:
                donor = origin["donor_row"]
                own = origin["parent_row"] if donor is None else donor
                assert repr(value) == repr(old[own])
                continue
            if value is None or rule["low"] is None:
                assert repr(value) == repr(parent) or (recombined and value in old)
                continue
            assert min(known) <= value <= max(known)
            exact = value in old and rule["low"] == rule["high"]  # a crisp term
            number = float(value) if exact or isinstance(value, Decimal) else value
            assert rule["low"] <= number <= rule["high"]
            assert name != "cents" or value == round(value, 2)
            assert name != "duration" or value % 500 == 0


def check_flow_and_sampler(table, method, seed):
    with tempfile.TemporaryDirectory() as folder:
        feather.write_feather(table, Path(folder, "source.feather"))
        run(Path(folder, "source.feather"), Path(folder, "out"), method=method, seed=seed)
        version = Store(Path(folder, "out")).get()
        data, rules, lineage = (version.read(part) for part in ("data", "rules", "lineage"))
    check_guarantees(table, data, rules, lineage, version.manifest.method == "guided")
    sampler = SAMPLERS[method](random_state=seed)
    resampled, _ = sampler.fit_resample(table.drop_columns("y"), table["y"])
    assert resampled.schema == table.drop_columns("y").schema
    for name in resampled.column_names:
        assert repr(values(resampled[name])) == repr(values(data[name]))
    assert sampler.rules_.equals(rules.to_pandas())
    return version.manifest.method


pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(thin evidence|copies|none were added)"),
    pytest.mark.usefixtures("quick_teacher"),
]


@pytest.mark.parametrize("method", SAMPLERS)
def test_every_arrow_type_at_once(method):
    assert check_flow_and_sampler(make_table(KINDS, [90, 25, 4], 0.1, 0), method, 0) == method


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=6, unique=True),
    st.lists(st.integers(1, 60), min_size=2, max_size=3),
    st.sampled_from([0, 0.2, 0.9]),
    st.sampled_from(["guided", *SAMPLERS]),
    st.integers(0, 1000),
)
def test_random_mixed_tables(kinds, counts, gaps, method, seed):
    check_flow_and_sampler(make_table(kinds, counts, gaps, seed), method, seed)
