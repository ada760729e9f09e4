"""A rank or a row number matches unrelated rows. Their static columns show that."""

import numpy as np
import pytest

from tests.monitoring.splits.nights import shuffled
from tests.monitoring.splits.tables import NO_SEARCH, customers, refresh

SWAPPED = {
    "a percentile": lambda ranks: {"percentile": ranks / 2000},
    "with labels": lambda ranks: {"percentile": ranks / 2000, "y": (ranks > 1600).astype(int)},
    "two columns": lambda ranks: {"aisle": ranks // 40, "shelf": ranks % 40},
    "an ID": lambda ranks: {"id": ranks},
}


@pytest.mark.parametrize("kind", [*SWAPPED, "a named ID"])
def test_the_splits_start_over_when_every_row_swaps_what_it_is_matched_by(night, kind):
    rng = np.random.default_rng(0)
    is_named = kind == "a named ID"
    measurements = 8 if kind == "an ID" else 3
    table = customers(2000, measurements, rng).drop(columns="signup")
    columns = SWAPPED["an ID" if is_named else kind]
    for _ in range(2):
        refresh(table, table.index, rng)
        ranks = table.m0.rank(method="first").astype(int)
        night(table.assign(**columns(ranks)), id_column="id" if is_named else "", **NO_SEARCH)
    assert "may have seen some" in night.notes


@pytest.mark.parametrize("key", ["latitude", "customer_id"])
def test_a_true_key_holds_although_deciles_and_flags_keep_their_counts(night, key):
    rng = np.random.default_rng(0)
    keys = rng.random(2000) if key == "latitude" else np.arange(2000)
    nights = []
    for _ in range(4):
        table = customers(2000, 3, rng).drop(columns="signup").assign(**{key: keys})
        percentile = table.m0.rank(method="first", pct=True)
        table = table.assign(decile=percentile // 0.1, quartile=percentile // 0.25)
        table = table.assign(**{f"flag{n}": rng.random(2000) < 0.3 for n in range(10)})
        nights.append(night(shuffled(table), **NO_SEARCH))
        assert "anew" not in night.notes
    assert (nights[0] == nights[-1]).mean() > 0.99
