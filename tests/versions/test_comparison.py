import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from lvqfro.versions import compare
from lvqfro.versions.manifest import ClassCount, SourceRecord
from lvqfro.versions.profile import ColumnProfile, Histogram
from tests.versions.publishing import manifest


def column(name="x", type="double", empty_share=0.0, **fields):
    return ColumnProfile(
        name=name, type=type, role="drawn", reason="", empty_share=empty_share, **fields
    )


def numbers(values, **fields):
    quantiles = np.quantile(values, np.linspace(0, 1, 101), method="inverted_cdf")
    return column(quantiles=quantiles.tolist(), **fields)


def categories(**shares):
    return column(histogram=Histogram(categories=list(shares), source=list(shares.values())))


def counts(**before):
    return [ClassCount(label=label, before=rows, after=rows) for label, rows in before.items()]


def compared(old, new, rows=(10_000, 10_000), classes=None):
    sources = [
        SourceRecord(address="", fingerprint="", rows=size, profile=profile)
        for size, profile in zip(rows, (old, new), strict=True)
    ]
    earlier = manifest(version=3, source=sources[0], classes=counts(no=90, yes=10))
    return compare(earlier, sources[1], classes or earlier.classes)


def drift(old, new, rows=10_000):
    (found,) = compared([old], [new], (rows, rows)).drift
    return found.distance, found.drifted


def test_changes_that_break_nothing():
    found = compared(
        [column("a")], [column("a", "int64"), column("b")], (100, 50), counts(no=2, yes=1, new=1)
    )
    assert (found.previous, found.rows, found.breaks) == (3, (100, 50), [])
    assert found.class_shares == {"no": (0.9, 0.5), "yes": (0.1, 0.25), "new": (0.0, 0.25)}
    assert (found.added_columns, found.changed_types) == (["b"], {"a": ("double", "int64")})


def test_a_broken_source_is_told_in_plain_words():
    found = compared([column("a"), column("b")], [], (10_000, 4_999), counts(no=5))
    assert found.breaks == [
        "The source has lost the columns 'a', 'b'.",
        "The source has lost the class 'yes'.",
        "The source has 4,999 rows, under half of the earlier 10,000.",
    ]


samples = st.lists(st.integers(0, 5) | st.floats(-9, 9), min_size=1, max_size=300)


@pytest.mark.filterwarnings("ignore:divide by zero")  # in the p-value, which is not used
@given(samples, samples)
def test_the_distance_is_kolmogorov_smirnov_to_one_quantile(a, b):
    exact = ks_2samp(a, b, method="asymp").statistic
    assert drift(numbers(a), numbers(b))[0] == pytest.approx(exact, abs=0.0101)


@pytest.mark.parametrize(
    ("rows", "shift", "drifted"), [(10_000, 0.5, True), (10_000, 0.15, False), (30, 0.5, False)]
)
def test_drift_is_both_large_and_beyond_noise(rows, shift, drifted):
    values = np.random.default_rng(0).normal(size=rows)
    assert drift(numbers(values), numbers(values + shift), rows)[1] == drifted


@pytest.mark.parametrize("rows", [20, 200, 2_000])
def test_an_unchanged_population_raises_no_alarm_on_a_wide_table(rows):
    generator = np.random.default_rng(rows)
    old, new = (
        [numbers(generator.normal(size=rows), name=str(name)) for name in range(200)] for _ in "ab"
    )
    assert not any(found.drifted for found in compared(old, new, (rows, rows)).drift)


def test_categories_differ_by_their_total_variation():
    assert drift(categories(a=0.5, b=0.5), categories(c=0.2, b=0.5, a=0.3)) == (0.2, True)
    assert drift(categories(a=1.0), categories(b=1.0)) == (1.0, True)


def test_equally_rare_categories_that_trade_places_in_the_list_are_no_drift():
    old, new = ({f"{side}{rank}": 0.01 for rank in range(20)} for side in "ab")
    assert drift(categories(**old), categories(**new)) == (0.0, False)


def test_empty_cells_drift_and_thin_out_the_evidence():
    assert drift(numbers([1, 2]), column(empty_share=1.0)) == (1.0, True)
    sparse = [numbers(values, empty_share=0.9998) for values in ([1, 2], [3, 4])]
    assert drift(*sparse) == (1.0, False)


def test_another_time_unit_is_no_drift():
    old, new = numbers([1, 2], type="timestamp[s]"), numbers([1000, 2000], type="timestamp[ms]")
    assert drift(old, new) == (0.0, False)
