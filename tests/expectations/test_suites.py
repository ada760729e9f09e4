"""Users' suites judge the values that the table holds, in the formats that users have."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest

from lvqfro.errors import InputError
from lvqfro.expectations.suite_files import read_suite
from lvqfro.expectations.suites import run_suite
from lvqfro.table.blocks import BlockTable

BIG = 2**60
TABLE = pa.table(
    {
        "id": [BIG + 1, BIG + 2, None],
        "twice": [BIG + 1, BIG + 1, None],
        "price": pa.array([Decimal("0.10"), Decimal("0.30"), None], pa.decimal128(9, 2)),
        "key": pa.array([10**30 + 1, 10**30 + 2, None], pa.decimal128(38, 0)),
        "count": pa.array([BIG + 1, BIG + 2, None], pa.decimal128(38, 0)),
    }
)


@pytest.fixture
def outcomes(tmp_path):
    def check(*expectations, **fields):
        file = tmp_path / "suite.json"
        file.write_text(json.dumps({"expectations": expectations, **fields}))
        checks = run_suite(read_suite(str(file), {}), "source", BlockTable.from_arrow(TABLE)).checks
        assert not [check.detail for check in checks if "could not be run" in check.detail]
        return [check.passed for check in checks]

    return check


def expect(what, column, **kwargs):
    return {"type": f"expect_column_{what}", "kwargs": {"column": column, **kwargs}}


def test_integers_with_nulls_and_decimals_are_judged_exactly(outcomes):
    cases = [
        (expect("values_to_be_unique", "id"), True),
        (expect("values_to_be_unique", "twice"), False),
        (expect("values_to_be_unique", "key"), True),
        (expect("values_to_not_be_null", "id"), False),
        (expect("values_to_be_in_set", "id", value_set=[BIG + 1, BIG + 2]), True),
        (expect("values_to_be_in_set", "id", value_set=[BIG + 1]), False),
        (expect("values_to_be_in_set", "count", value_set=[BIG + 1]), False),
        (expect("values_to_be_between", "id", min_value=0), True),
        (expect("values_to_be_between", "id", max_value=0), False),
        (expect("values_to_be_of_type", "id", type_="int64"), True),
        (expect("mean_to_be_between", "id", min_value=1), True),
        (expect("values_to_be_between", "price", min_value=0.1, max_value=0.3), True),
        (expect("values_to_be_between", "price", min_value=0.1, strict_min=True), False),
        (expect("values_to_be_in_set", "price", value_set=[0.1, 0.3]), True),
        (expect("mean_to_be_between", "price", min_value=0.19, max_value=0.21), True),
    ]
    assert outcomes(*(case for case, _ in cases)) == [passes for _, passes in cases]


def test_parameters_take_their_values_from_the_suite(outcomes):
    cheap = expect("values_to_be_between", "price", max_value={"$PARAMETER": "dearest"})
    assert outcomes(cheap, suite_parameters={"dearest": 0.3}) == [True]
    assert outcomes(cheap, suite_parameters={"dearest": 0.2}) == [False]
    with pytest.raises(InputError, match=r"\$PARAMETER dearest.*suite_parameters"):
        outcomes(cheap)


@pytest.mark.filterwarnings("ignore:.*deprecated as of GX")
def test_a_suite_of_version_0_18(outcomes):
    def old(**kwargs):
        fixed = {"column": "price", "include_config": True, "result_format": "COMPLETE"}
        kind = "expect_column_values_to_be_between"
        return {"expectation_type": kind, "kwargs": fixed | kwargs, "meta": {}}

    dear = {
        "row_condition": 'col("price")>0.2',
        "condition_parser": "great_expectations__experimental__",
    }
    suite = old(max_value={"$PARAMETER": "top"}), old(min_value=0.2), old(min_value=0.2, **dear)
    assert outcomes(*suite, evaluation_parameters={"top": 1}) == [True, False, True]
    with pytest.raises(InputError, match=r"be_between cannot be used.*parse_strings_as_datetimes"):
        outcomes(old(min_value=0, parse_strings_as_datetimes=True))
