"""The paper's equations, against values from numerical integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from lvqfro.synthesis import neighbours
from lvqfro.synthesis.allocation import allocate_by_weight, apportion, share_among_rows
from lvqfro.synthesis.rules.draws import draw_independently
from lvqfro.synthesis.rules.partitions import (
    Partition,
    Terms,
    assign_terms,
    even_partition,
    learn_partition,
)
from lvqfro.synthesis.rules.weights import EncodedRows, Reference, form_rules, weigh_rules
from lvqfro.table.arrays import sorting_order
from lvqfro.table.columns.scaling import Scale
from lvqfro.table.picking import pick_ranks

PARTITION = Partition(np.array([0.1, 0.4, 0.9]), np.array([0.05, 0.1, 0.2]))
TERMS = Terms.of([PARTITION])


def rng():
    return np.random.default_rng(0)


def draw(term, gamma):
    return draw_independently(TERMS, np.full((1, len(gamma)), term, np.int8), np.array([gamma]))[0]


def test_safety_intervals():
    assert PARTITION.edges == pytest.approx([0, 0.2, 0.5666667, 1], abs=1e-7)


def test_draws():
    assert draw(1, [0.25, 0.5, 0.9]) == pytest.approx([0.3341520, 0.3968612, 0.5077017], abs=1e-7)


def test_density_at_the_centre_is_theta():
    gamma = stats.truncnorm(-2, 5 / 3).cdf(0)
    below, above = draw(1, [gamma - 1e-4, gamma + 1e-4])
    assert 2e-4 / (above - below) == pytest.approx(4.2921964, abs=1e-5)


def test_draws_invert_the_truncated_gaussian_out_to_its_tails():
    terms = Terms.of([Partition(np.array([0.5]), np.array([0.1]))])
    gamma = np.linspace(0, 1, 100_001)
    drawn = draw_independently(terms, np.zeros((1, len(gamma)), np.int8), gamma[None])[0]
    assert drawn == pytest.approx(stats.truncnorm(-5, 5, 0.5, 0.1).ppf(gamma), abs=1e-7)


def weights(values, in_class, terms=TERMS, partitions=(PARTITION,)):
    rows = EncodedRows(values, np.empty((len(values), 0), np.int32))
    members = rows[np.flatnonzero(in_class)]
    first = np.column_stack(
        [assign_terms(v, p.edges) for v, p in zip(members.fuzzy.T, partitions, strict=True)]
    )
    rules = form_rules(first, first, members.crisp)
    rule_of = np.full(len(values), -1)
    rule_of[in_class] = rules.of_row
    reference = Reference(rows, in_class, np.ones(len(values)), rule_of)
    return rules, weigh_rules(rules, members, terms, reference, slice(None))


def test_rule_weight():
    _, found = weights(np.array([[0.4], [0.5], [0.3], [0.6]]), np.array([1, 1, 0, 0], bool))
    assert found == pytest.approx([0.6840968], abs=1e-7)


def test_rule_weights_follow_the_formula_and_leave_out_empty_cells():
    values, in_class = rng().random((200, 3)), np.arange(200) < 40
    values[::7, 1] = np.nan
    rules, found = weights(values, in_class, Terms.of([PARTITION] * 3), [PARTITION] * 3)
    for antecedent, weight in zip(rules.first, found, strict=True):
        z = (values - PARTITION.centres[antecedent]) / PARTITION.sigmas[antecedent]
        match = np.nanprod(np.exp(-(z**2) / 2)[:, antecedent >= 0], axis=1)
        assert weight == pytest.approx(match[in_class].sum() / match.sum())


def test_allocation():
    assert list(allocate_by_weight(np.array([0.5, 0.25, 1]), 70, rng())) == [20, 40, 10]


@given(st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=30), st.integers(0, 10**7))
def test_shares_are_whole_exact_and_within_one_of_their_quota(shares, total):
    shares = np.array(shares)
    counts = apportion(shares, total, rng())
    assert counts.sum() == total
    assert (abs(counts - shares / shares.sum() * total) < 1 + 1e-6).all()


def test_a_rules_rows_share_its_new_rows_evenly():
    counts = share_among_rows(np.array([7, 1]), np.array([0, 1, 0, 0, 1]), rng())
    assert sorted(counts[[0, 2, 3]]) == [2, 2, 3]
    assert sorted(counts[[1, 4]]) == [0, 1]


def test_fro_terms_are_evenly_spaced():
    partition = even_partition(7)
    assert partition.centres == pytest.approx(np.arange(7) / 6)
    assert partition.sigmas == pytest.approx([0.35 / 6] * 7)


def test_lvq_moves_the_border_between_terms_towards_the_one_between_classes():
    inside, outside = rng().uniform(0, 0.3, 100), rng().uniform(0.3, 1, 2000)

    def border(partition):
        return partition.centres.mean()

    blind = learn_partition(np.empty(0), np.concatenate([inside, outside]), 2, rng())
    assert border(blind) > 0.55
    assert 0.25 < border(learn_partition(inside, outside, 2, rng())) < 0.45


@given(st.floats(-1e6, 1e6), st.floats(1, 1e6), st.sampled_from([0.0, 0.5]))
def test_denormalizing_undoes_normalizing(low, width, knee):
    scale, values = Scale(low, low + width, knee), np.linspace(low, low + width, 9)
    units = scale.normalize(values)
    assert units[[0, -1]] == pytest.approx([0, 1])
    assert scale.denormalize(units) == pytest.approx(values, abs=1e-6)


@given(st.integers(1, 500), st.integers(0, 600), st.integers(0, 500))
def test_picked_rows_do_not_depend_on_where_blocks_begin(total, wanted, cut):
    cut = min(cut, total)
    at_once = pick_ranks(total, wanted, 1, 0, total)
    parts = pick_ranks(total, wanted, 1, 0, cut), cut + pick_ranks(total, wanted, 1, cut, total)
    assert list(at_once) == list(np.concatenate(parts))
    assert len(set(at_once)) == min(wanted, total)


@given(st.integers(1, 700), st.integers(0, 9), st.integers(0, 3), st.sampled_from([2, 50]))
def test_neighbours_are_exact_in_a_small_class(rows, numbers, categories, values):
    # Whole numbers give exact distances, and many ties, which the earlier row must win.
    points = rng().integers(values, size=(rows, numbers)).astype(np.float32)
    codes = rng().integers(3, size=(rows, categories), dtype=np.int32)
    distances = cdist(points, points, "sqeuclidean") + 2 * (codes[:, None] != codes).sum(axis=2)
    np.fill_diagonal(distances, -1)
    found = neighbours.find_neighbours(points, codes, 10)
    assert np.array_equal(found, distances.argsort(axis=1, kind="stable")[:, :11])


@given(st.lists(st.floats(allow_infinity=False) | st.floats(1, 1 + 1e-14), max_size=200))
def test_the_quick_sorting_order_is_exact(values):
    values = np.array(values, float)
    order = sorting_order(values)
    assert len(set(order)) == len(order)
    assert values[order].tolist() == sorted(values[~np.isnan(values)])
