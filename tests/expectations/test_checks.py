"""Each check must stop the publication of files that were corrupted after they were written."""

import json

import great_expectations as gx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from great_expectations.data_context import project_manager, set_context

from lvqfro import CheckFailed, InputError
from lvqfro.expectations.inspection import Check
from lvqfro.settings import Settings
from lvqfro.synthesis.guided.candidates import Identifying
from lvqfro.tasks import chain
from lvqfro.tasks.state import Request
from lvqfro.versions import Store
from tests.tables import base, run, save

REAL, NEW = "data/part-00000.parquet", "data/part-00001.parquet"
LINEAGE = "lineage/part-00001.parquet"


@pytest.fixture
def source(tmp_path):
    rng = np.random.default_rng(3)
    a, b = rng.integers(100, size=(2, 200))
    X, y = base(
        160, 40, price=rng.uniform(0, 9, 200).round(1), colour=rng.choice(["red", "blue"], 200),
        a=a, b=b, total=a + b, big=2**53 - rng.integers(50, size=200) * 2, row_id=np.arange(200),
        wait=np.where(np.arange(200) % 4 == 1, -9, rng.integers(90, size=200)),
        near=a * 1.5 + rng.normal(size=200),
    )  # fmt: skip
    X["age"] = np.where(X.colour == "red", 0, 50) + rng.integers(40, size=200)
    X["shade"] = np.where(X.colour == "red", 0, 2) + rng.integers(2, size=200)
    return save(X.assign(y=y), tmp_path)


def cell(column, change):
    def corrupt(table):
        values = table[column].to_pylist()
        values[0] = change(values)
        place = table.schema.get_field_index(column)
        return table.set_column(place, table.field(place), pa.array(values, table[column].type))

    return corrupt


def far_end(values):
    return max(values) if values[0] < np.median(values) else min(values)


def other_colour(values):
    return "red" if values[0] == "blue" else "blue"


def other_shade(values):
    return (values[0] + 2) % 4


OF_OUR_METHODS = (Check.GAPS, Check.RELATIONS)
CORRUPTIONS = [
    (Check.PLACEHOLDERS, NEW, cell("wait", lambda v: -9), "Column 'wait': 1 row"),
    (Check.GAPS, NEW, cell("age", lambda v: 45), "Column 'age'"),
    (Check.RELATIONS, NEW, cell("near", lambda v: v[0] + 9), "near.*: 1 row"),
    (Check.IDENTITIES, NEW, cell("row_id", lambda v: 3), "Column 'row_id': 1 row"),
    (Check.IDENTITIES, LINEAGE, cell("donor_row", lambda v: 3), "The donor: 1 row"),
    (Check.LINEAGE, LINEAGE, cell("parent_class", lambda v: "0"), "The parent's class"),
    (Check.SCHEMA, NEW, lambda t: t.set_column(0, "x", t["x"].cast("float32")), "Column 'x'"),
    (Check.SCHEMA, REAL, lambda t: t.drop_columns("price"), "Column 'price'"),
    (Check.REAL_ROWS, REAL, cell("x", lambda v: np.nextafter(v[0], 9)), "Column 'x': 1 row"),
    (Check.REAL_ROWS, REAL, lambda t: t.slice(1), "1 row"),
    (Check.COUNTS, NEW, lambda t: t.slice(1), "Class '1': 159 rows, not 160"),
    (Check.COUNTS, NEW, cell("y", lambda v: 0), "Class '0': 161 rows"),
    (Check.INTERVALS, NEW, cell("x", far_end), "Column 'x': 1 row, first in rule 0"),
    (Check.INTERVALS, NEW, cell("x", lambda v: np.nan), "Column 'x': 1 row, first in rule 0"),
    (Check.INTERVALS, "rules.parquet", cell("high", lambda v: -99), "Column 'x'.*rule 0"),
    (Check.RANGES, NEW, cell("big", lambda v: 2**53 + 1), "Column 'big': 1 row, first in rule 0"),
    (Check.GRIDS, NEW, cell("price", lambda v: v[0] + 0.001), "Column 'price': 1 row"),
    (Check.CATEGORIES, NEW, cell("colour", lambda v: "green"), "Column 'colour'.*rule 0"),
    (Check.RELATIONS, NEW, cell("total", lambda v: v[0] + 1), "'total == a . b': 1 row"),
    (Check.LINEAGE, NEW, cell("colour", other_colour), "Column 'colour' is not the rule's"),
    (Check.CATEGORIES, NEW, cell("shade", other_shade), "A pair: 1 row"),
    (Check.LINEAGE, LINEAGE, cell("parent_row", lambda v: 999), "The parent"),
    (Check.LINEAGE, LINEAGE, cell("rule", lambda v: 999), "The rule's class"),
    (Check.LINEAGE, LINEAGE, cell("synthetic", lambda v: False), "The flag"),
]


def test_every_check_is_tried():
    # test_set_aside_checks.py tries the last one.
    assert {check for check, *_ in CORRUPTIONS} == set(Check) - {Check.SET_ASIDE}


@pytest.mark.parametrize(("check", "file", "corrupt", "message"), CORRUPTIONS)
def test_corrupted_output_is_not_published(source, tmp_path, check, file, corrupt, message):
    def corrupting(stage):
        def call(job, *inputs):
            if stage.__name__ == "validate":
                path = job.run.folder.path / file
                pq.write_table(corrupt(pq.read_table(path)), path)
            return stage(job, *inputs)

        return call

    method = "joint" if check in OF_OUR_METHODS else "lvqfro"
    settings = Settings(
        method=method, evaluate=False, roles=["big=drawn"], ignore_relations=["shade -> colour"]
    )
    request = Request(str(source), "y", str(tmp_path / "out"), settings)
    with pytest.raises(CheckFailed, match=f"Failed check: {check}\\. .*{message}"):
        chain.run_chain(request, corrupting)
    assert Store(tmp_path / "out").latest() is None
    assert not list((tmp_path / "out").rglob("*.parquet"))


def test_a_value_that_leads_back_to_a_parent_is_caught_whatever_its_role(
    source, tmp_path, monkeypatch
):
    def nothing_tells(self, name, codes):
        return Identifying(*np.zeros((2, len(codes)), bool))

    monkeypatch.setattr("lvqfro.synthesis.guided.candidates.Recombiner._identifying", nothing_tells)
    with pytest.raises(CheckFailed, match="Column 'row_id' leads back to the parent"):
        run(source, tmp_path / "out", method="guided", roles=["row_id=category"])


def test_results_cover_every_row(source, tmp_path):
    result = run(source, tmp_path / "out")
    results = json.loads((tmp_path / "out/latest/validation.json").read_text())["results"]
    assert [r["result"]["element_count"] for r in results] == [320] * (len(Check) - 1)
    assert all(check.passed for check in result.manifest.checks)


def suite(tmp_path, *expectations):
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": expectations}))
    return str(tmp_path / "suite.json")


ROWS_200 = {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 200}}
UNIQUE_IDS = {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "row_id"}}


def test_own_suites_see_the_source_and_the_output(source, tmp_path):
    mine = suite(tmp_path, ROWS_200, UNIQUE_IDS)
    checks = run(source, tmp_path / "out", source_suite=mine).manifest.checks
    assert [check.passed for check in checks if "source suite" in check.name] == [True, True]
    with pytest.raises(CheckFailed, match=r"(?s)observed value is 320.*on 'row_id'. Unexpected"):
        run(source, tmp_path / "out", output_suite=mine)
    assert Store(tmp_path / "out").get().number == 1


def test_a_warning_is_recorded_and_does_not_stop_the_run(source, tmp_path):
    mine = suite(tmp_path, {**ROWS_200, "severity": "warning"})
    assert not run(source, tmp_path / "out", output_suite=mine).manifest.checks[-1].passed


@pytest.mark.parametrize(
    ("expectations", "error", "message"),
    [
        ([], InputError, "lists no expectations"),
        ([{"type": "expect_a_miracle", "kwargs": {}}], InputError, "expect_a_miracle"),
        (["text"], InputError, "cannot be used"),
        ([{**UNIQUE_IDS, "kwargs": {"column": "lost"}}], CheckFailed, "could not be run"),
    ],
)
def test_a_suite_that_cannot_check_does_not_pass(source, tmp_path, expectations, error, message):
    with pytest.raises(error, match=message):
        run(source, tmp_path / "out", source_suite=suite(tmp_path, *expectations))


def test_the_hosts_context_is_left_alone(source, tmp_path):
    host = gx.get_context(mode="ephemeral")
    try:
        run(source, tmp_path / "out", source_suite=suite(tmp_path, ROWS_200))
        assert project_manager.get_current_project() is host
        assert not host.data_sources.all()
    finally:
        set_context(None)
