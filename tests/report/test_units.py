import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvqfro.report.bins import choose_bins
from lvqfro.report.units import Units
from lvqfro.wording import inline, printable, short_names

NEW_YEAR = 1_704_067_200  # 2024, in seconds
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=200)
@given(st.lists(FLOATS, min_size=2, max_size=2))
def test_rounded_bounds_still_hold_and_mean_what_they_say(ends):
    (low, high), units = sorted(ends), Units(pa.float64())
    first, last = units.bounds(low, high)
    assert first.value == float(first.text) <= low and high <= float(last.text) == last.value
    assert units.tick(low, high - low)


@pytest.mark.parametrize(
    ("kind", "low", "high", "shown"),
    [
        (pa.float64(), 0.123456, 9.87654, ("0.1234", "9.877")),
        (pa.float64(), 1000.00012345, 1000.00056789, ("1000.000123", "1000.000568")),
        (pa.float64(), -0.0, 1.23456e-9, ("0", "1.235e-9")),
        (pa.int64(), 2001, 123456, ("2001", "123456")),
        (pa.float32(), float(np.float32(0.1)), float(np.float32(0.7)), ("0.1", "0.7")),
        (pa.date32(), 19723, 19724, ("2024-01-01", "2024-01-02")),
        (pa.date64(), NEW_YEAR * 1e3, (NEW_YEAR + 86_400) * 1e3, ("2024-01-01", "2024-01-02")),
        (pa.time32("ms"), 61_500, 86_399_500, ("00:01:00", "23:59:59.999000")),
        (pa.duration("s"), 90, 90_000, ("0:01:00", "1 day, 1:00:00")),
        (
            pa.timestamp("s"),
            NEW_YEAR + 5,
            NEW_YEAR + 20 * 86_400 + 5,
            ("2024-01-01 00:00:00", "2024-01-21 01:00:00"),
        ),
        (
            pa.timestamp("ns", "Europe/Zurich"),
            np.nextafter(NEW_YEAR * 1e9, 0),
            np.nextafter((NEW_YEAR + 3_600) * 1e9, np.inf),
            ("2024-01-01 01:00:00+01:00", "2024-01-01 02:00:00+01:00"),
        ),
        (pa.timestamp("s"), 0, 36e13, ("1970-01-01 00:00:00", "360000000000000")),
    ],
)
def test_bounds_are_in_the_sources_units(kind, low, high, shown):
    assert tuple(bound.text for bound in Units(kind).bounds(low, high)) == shown


def test_money_keeps_its_unit_and_gets_short_ticks():
    dollars = Units(pa.float64(), "$")
    assert [bound.text for bound in dollars.bounds(-5, 1200)] == ["-$5", "$1200"]
    assert Units(pa.int64(), "kg").bounds(1, 2)[0].text == "1 kg"
    assert [dollars.tick(value, 5e6) for value in (500, 250_000, 1.5e6)] == ["500", "250k", "1.5M"]


def largest_share(values, histogram):
    return np.histogram(values, histogram.edges)[0].max() / len(values)


@pytest.mark.parametrize("rows", [12, 2_000])
def test_an_outlier_does_not_squeeze_the_other_values(rows):
    values = np.append(np.random.default_rng(0).normal(60, 5, rows).round(2), 99_999.99)
    assert largest_share(values, choose_bins([values])) < 0.3


def test_a_rare_class_is_no_outlier_of_the_source():
    rng = np.random.default_rng(0)
    common, rare = rng.normal(10, 2, 5_000), rng.normal(60, 9, 30)
    assert largest_share(rare, choose_bins([common, rare])) < 0.5


def test_small_integers_get_a_bar_each():
    histogram = choose_bins([np.append(np.arange(1, 11).repeat(9), 9_999.0)])
    assert histogram.integers and histogram.edges == [*range(1, 12), 9_999]


@given(st.lists(st.lists(FLOATS | st.integers(-5, 50), min_size=1, max_size=12), min_size=1))
def test_bins_cover_any_column(classes):
    groups = [np.array(group, float) for group in classes]
    edges, values = choose_bins(groups).edges, np.concatenate(groups)
    assert 2 <= len(edges) <= 34 and edges == sorted(edges)
    assert edges[0] <= values.min() and values.max() <= edges[-1]


@given(st.lists(st.text("ab", max_size=3), min_size=2, max_size=6, unique=True))
def test_long_names_that_differ_in_the_middle_stay_apart(middles):
    names = short_names(f"{'start ' * 30}{middle}{' end' * 30}" for middle in middles)
    assert len(set(names.values())) == len(middles) and max(map(len, names.values())) <= 60


def test_other_scripts_are_shown_as_they_are_written():
    for name in ("氏名\u3000カナ", "a\u00a0b", "می\u200cروم"):
        assert printable(name) == name
    assert inline("العمر") == "العمر\N{LEFT-TO-RIGHT MARK}" and inline("age") == "age"
