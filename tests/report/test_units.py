import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvqfro.report.units import show_bounds, show_tick
from lvqfro.versions.profile import ColumnProfile

NEW_YEAR = 1_704_067_200  # 2024, in seconds


def column(kind, **fields):
    return ColumnProfile(name="x", type=kind, role="drawn", reason="", empty_share=0, **fields)


@settings(max_examples=300)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_rounded_bounds_still_hold(ends):
    low, high = sorted(ends)
    first, last = map(float, show_bounds(column("double"), low, high))
    assert first <= low and high <= last
    assert show_tick(column("double", minimum=low, maximum=high), low)


@pytest.mark.parametrize(
    ("kind", "low", "high", "shown"),
    [
        ("double", 0.123456, 9.87654, ("0.1234", "9.877")),
        ("double", 1000.00012345, 1000.00056789, ("1000.000123", "1000.000568")),
        ("double", -0.0, 1.23456e-9, ("0", "1.235e-9")),
        ("int64", 2001, 123456, ("2001", "123456")),
        ("float", float(np.float32(0.1)), float(np.float32(0.7)), ("0.1", "0.7")),
        ("date32[day]", 19723, 19724, ("2024-01-01", "2024-01-02")),
        ("date64[ms]", NEW_YEAR * 1e3, (NEW_YEAR + 86_400) * 1e3, ("2024-01-01", "2024-01-02")),
        ("time32[ms]", 1_500, 86_399_500, ("00:00:01", "23:59:59.500000")),
        ("duration[s]", 90, 90_000, ("0:01:30", "1 day, 1:00:00")),
        ("timestamp[s]", NEW_YEAR + 5, NEW_YEAR + 20 * 86_400 + 5, ("2024-01-01", "2024-01-22")),
        (
            "timestamp[ns, tz=Europe/Zurich]",
            np.nextafter(NEW_YEAR * 1e9, 0),
            np.nextafter((NEW_YEAR + 3_600) * 1e9, np.inf),
            ("2024-01-01 01:00:00+01:00", "2024-01-01 02:00:00+01:00"),
        ),
        ("timestamp[s]", 0, 1e15, ("1970-01-01 00:00:00", "1000000000000000 (timestamp[s])")),
    ],
)
def test_bounds_are_in_the_sources_units(kind, low, high, shown):
    assert show_bounds(column(kind, maximum=high), low, high) == shown
