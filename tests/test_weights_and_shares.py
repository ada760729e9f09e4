"""Sample weights, a thinned majority, and the ways to name categories."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import lvqfro
from lvqfro import InputError, JointLVQFRO
from tests.tables import base, run, save


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    return base(500, 30, site=rng.integers(20, size=530), w=rng.uniform(0.5, 2, 530).round(2))


def test_a_share_of_the_majority_gives_a_smaller_table_whose_weights_restore_it(table, tmp_path):
    X, y = table
    source = save(X.assign(y=y), tmp_path, row_group_size=70)
    run(source, tmp_path / "out", majority_share=0.2, method="joint")
    rows, lineage = (lvqfro.read(tmp_path / "out", part=part) for part in ("data", "lineage"))
    assert rows.y.value_counts().tolist() == [100, 100]
    assert lineage.weight.groupby(rows.y).sum().tolist() == pytest.approx([500, 30])
    sampler = JointLVQFRO(majority_share=0.2, random_state=0)
    sampled = sampler.fit_resample(X, y)[0]
    assert sampled.x[:130].tolist() == X.x[sampler.kept_rows_].tolist()
    # A share that the user sets drops the other rows.
    assert len(lvqfro.read(tmp_path / "out", rows="real")) == 130
    assert rows.x[~lineage.synthetic].isin(X.x).all()


@pytest.mark.parametrize("kind", [np.asarray, pa.table, sparse.csr_array])
def test_a_thinned_table_is_the_same_kind_of_object(table, kind):
    X, y = kind(table[0]), table[1]
    rows, labels = JointLVQFRO(majority_share=0.1).fit_resample(X, y)
    assert type(rows) is type(X)
    assert (rows.shape, np.bincount(labels).tolist()) == ((100, 3), [50, 50])


def test_new_rows_inherit_a_weight_column(table, tmp_path):
    X, y = table
    run(save(X.assign(y=y), tmp_path), tmp_path / "out", weight_column="W")
    lineage = lvqfro.read(tmp_path / "out", part="lineage")
    parents = lineage.donor_row.fillna(lineage.parent_row).dropna()
    assert lvqfro.read(tmp_path / "out").w[len(X) :].tolist() == X.w[parents].tolist()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1] * 529 + [-1], "negative or infinite in 1 of"),
        ([np.nan] * 530, "null"),
        ([1] * 500 + [0] * 30, "all 0 for the class '1'"),
        ([1, 2], "shape"),
        (["heavy"] * 530, "numbers"),
    ],
)
def test_bad_weights_are_refused(table, weights, message):
    with pytest.raises(InputError, match=message):
        JointLVQFRO().fit_resample(*table, sample_weight=weights)


@pytest.mark.parametrize(
    "roles",
    [
        ["site"],
        [1],
        np.array([False, True, False]),
        pd.Index(["site"]),
        ["site=category"],
        {"site"},
    ],
)
def test_categories_can_be_named_as_for_smotenc(table, roles):
    found = JointLVQFRO(roles=roles).fit(*table).roles_.role
    assert found.tolist() == ["drawn", "category", "drawn"]


@pytest.mark.parametrize(("roles", "message"), [("site", "as a dict"), ([True], "mask of 1")])
def test_other_roles_say_what_to_write(table, roles, message):
    with pytest.raises(InputError, match=message):
        JointLVQFRO(roles=roles).fit(*table)


def test_the_largest_class_is_never_thinned_and_then_raised_again(table):
    sampler = JointLVQFRO(majority_share=0.01)
    with pytest.warns(UserWarning, match="none were added"):
        sampler.fit(*table)
    assert sampler.class_counts_.after.tolist() == [30, 30]


def test_a_copied_sampler_says_that_it_lacks_the_weights(table):
    sampler = JointLVQFRO().fit(*table, sample_weight=table[0].w)
    with pytest.raises(AttributeError, match="sample_weight_ describes real rows"):
        _ = deepcopy(sampler).sample_weight_
