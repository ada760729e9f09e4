"""Which targets are numbers, and which of their values are rare."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro import InputError
from lvqfro.records.rare import Bound, RareValues
from lvqfro.settings import Settings, parse
from lvqfro.table.columns.targets import read_target
from lvqfro.table.numeric import rare_values
from tests.evaluation.tables import in_blocks

RNG = np.random.default_rng(0)
TAILED = RNG.lognormal(size=2000)
FEW = RNG.poisson(0.5, 2000)


def read(values, rare="", name="y", block_rows=None, **options):
    table = in_blocks(pa.table({name: values}), block_rows)
    return read_target(table, name, rare, 100, map, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_measurement_is_rare_past_the_fence_on_its_long_side(sign):
    target = read(sign * TAILED, name="weight")
    first, third = np.quantile(TAILED, [0.25, 0.75])
    ((name, bound),) = target.rare.bounds.items()
    assert name == ("high" if sign > 0 else "low")
    assert sign * bound.value == pytest.approx(third + 1.5 * (third - first), abs=0.01)
    assert target.counts[target.names.index(name)] == (sign * bound.value < TAILED).sum()
    assert read(sign * TAILED, block_rows=77).rare == target.rare


def test_both_sides_and_nulls():
    values = np.append(RNG.standard_t(3, 2000), [np.nan] * 7)
    target = read(values, "both")
    assert (target.names, target.unlabelled) == (["low", "ordinary", "high"], 7)


def test_where_most_values_are_zero_the_others_are_rare():
    assert str(read(TAILED * (RNG.random(2000) < 0.1)).rare) == "> 0"


def test_a_few_whole_numbers_are_classes_unless_rare_is_set():
    assert rare_values(read(FEW)) is None
    assert read(FEW, ">= 3").counts.tolist() == [(FEW < 3).sum(), (FEW >= 3).sum()]


def test_a_bound_that_we_chose_stays_until_the_setting_changes():
    earlier = read(TAILED).rare
    assert read(1.2 * TAILED, earlier=earlier).rare == earlier
    assert read(1.2 * TAILED, "high", earlier=earlier).rare.high != earlier.high


def test_a_target_can_go_back_to_being_classes():
    earlier = read(TAILED).rare
    assert rare_values(read(FEW.astype(str), earlier=earlier)) is None
    assert rare_values(read(FEW, earlier=earlier, may_be_classes=True)) is None
    assert rare_values(read(3 * FEW, earlier=earlier)) == earlier


def test_a_bound_is_read_in_the_targets_precision():
    values = np.repeat(np.float32([0, 0.1, 0.2]), [50, 10, 5])
    assert read(values, "> 0.1").counts.tolist() == [60, 5]


@pytest.mark.parametrize(
    ("values", "rare", "message"),
    [
        (np.arange(2000), "", "an ID"),
        (np.arange(2000), "high", "an ID"),
        ([f"a{n}" for n in range(2000)], "", "an ID"),
        (["a", "b"] * 50, "high", "need a target of numbers"),
        (RNG.random(2000), "", "no extremes.*bound such as '>= 0.9"),
        (TAILED, "low", "no low extremes"),
        (TAILED, "> 1e6", "No values of 'y' are > 1000000.*run from"),
        (TAILED, "> 0.1", "they are not rare"),
        (np.append(TAILED, np.inf), "high", "infinite"),
        (np.full(50, np.nan), "high", "no values"),
    ],
)
def test_refusals(values, rare, message):
    with pytest.raises(InputError, match=message):
        read(values, rare)


@pytest.mark.parametrize("rare", ["large", "> ten", "> 1 or > 2", "< 5 or > 1", "> 1e999", "10"])
def test_a_bad_setting_is_refused(rare):
    with pytest.raises(InputError, match="rare"):
        parse(Settings, {"rare": rare})


@given(st.floats(allow_nan=False, allow_infinity=False), st.booleans())
def test_a_bound_reads_back_as_it_is_printed(value, inclusive):
    rare = RareValues(high=Bound(value=value, inclusive=inclusive))
    assert RareValues.parse(str(rare)) == rare


def test_a_bound_may_be_typed_with_its_quotes():
    assert parse(Settings, {"rare": "'> 60'"}).rare == "> 60"
    with pytest.raises(InputError, match="rare: write high, low"):
        parse(Settings, {"rare": "over 60"})
