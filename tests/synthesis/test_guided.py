"""The guided method, on tables whose true chances are known."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

import lvqfro
from lvqfro.estimators import samplers
from lvqfro.estimators.samplers import GuidedLVQFRO, JointLVQFRO
from lvqfro.synthesis.guided import method as guided
from lvqfro.synthesis.guided import pool
from tests.tables import donors, new_rows, run, save

FULL_TEACHER = True


def customers(rows=2400, seed=0):
    """A weak signal in two columns, beside noise, nulls, a category and three kinds of identity."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "risk": rng.normal(size=rows).round(2),
            "plan": pd.Categorical(rng.choice(["basic", "plus", "pro"], rows)),
            "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "visits": rng.integers(0, 40, rows),
            "row_id": np.arange(rows),
            "email": [f"c{n}@example.com" for n in rng.permutation(rows)],
            "note": [f"called about invoice {n} " * 4 for n in range(rows)],
        }
    )
    chance = expit(-3 + X.risk + 0.8 * (X.plan == "basic")).to_numpy()
    return X, (rng.random(rows) < chance).astype(int), chance


@pytest.fixture(scope="module")
def fitted():
    X, y, chance = customers()
    sampler = GuidedLVQFRO(random_state=0)
    new = new_rows(sampler, X, y).reset_index(drop=True)
    lineage = sampler.lineage_[len(X) :].reset_index(drop=True)
    return X, y, chance, sampler, new, lineage, lineage.parent_row.to_numpy(int)


def test_parents_are_the_rows_most_likely_to_be_rare(fitted):
    _, y, chance, _, new, lineage, parents = fitted
    assert len(new) == (y == 0).sum() - y.sum()
    assert chance[parents].mean() > 2 * chance.mean()
    assert 0.3 < (y[parents] == 0).mean() < 0.95
    assert lineage.parent_class.tolist() == y[parents].astype(str).tolist()


def test_no_new_row_has_the_identity_of_another_class(fitted):
    X, y, _, _, new, lineage, parents = fitted
    for name in ("row_id", "email", "note"):
        assert set(new[name]) <= set(X[name][y == 1])
    assert lineage.donor_row.notna().tolist() == (y[parents] == 0).tolist()
    assert new.row_id.tolist() == lineage.donor_row.fillna(lineage.parent_row).tolist()


def test_every_row_moves_inside_its_rule(fitted):
    X, _, _, sampler, new, lineage, parents = fitted
    old, numbers = X.iloc[parents].reset_index(drop=True), ["risk", "noise", "visits"]
    moved = (new[numbers] != old[numbers]) & old[numbers].notna()
    assert moved.any(axis=1).mean() > 0.98
    assert (new.risk - old.risk).std() / X.risk.std() < (
        new.visits - old.visits
    ).std() / X.visits.std()
    assert new.noise.isna().equals(old.noise.isna())
    rules = sampler.rules_.set_index(["column", "rule"])
    for name in numbers:
        own = rules.loc[name].loc[lineage.rule].reset_index()
        assert (new[name].between(own.low, own.high) | new[name].isna()).all()


def test_it_trains_a_better_ranking_model_than_the_untouched_table(fitted):
    X, y, _, _, new, *_ = fitted
    X_test, y_test, _ = customers(20_000, seed=1)
    names = ["risk", "plan", "noise", "visits"]

    def precision(rows, labels):
        model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(rows[names], labels)
        return average_precision_score(y_test, model.predict_proba(X_test[names])[:, 1])

    assert precision(pd.concat([X, new]), [*y, *[1] * len(new)]) > precision(X, y) + 0.02


def test_the_flow_gives_the_same_rows_on_one_thread_and_passes_its_checks(fitted, tmp_path):
    X, y, _, _, new, lineage, _ = fitted
    source = save(X.assign(y=y), tmp_path)
    manifest = run(source, tmp_path / "out", method="guided", n_jobs=1).manifest
    published = lvqfro.read(tmp_path / "out")[len(X) :].reset_index(drop=True)
    pd.testing.assert_frame_equal(published.drop(columns="y"), new)
    assert (published.y == 1).all()
    share = (lineage.parent_class == "0").mean()
    assert manifest.new_rows.other_class_share == pytest.approx(share, abs=1e-4)


def test_a_pickle_holds_no_real_row(fitted):
    X, _, _, sampler, *_ = fitted
    saved = pickle.dumps(sampler)
    assert b"example.com" not in saved
    assert not any(value.tobytes() in saved for value in X.noise.dropna().to_numpy())
    assert pickle.loads(saved).lineage_.equals(sampler.lineage_)
    with pytest.raises(AttributeError, match="left out of a sampler's pickle"):
        _ = pickle.loads(saved).rules_


def test_a_tiny_table_gets_the_joint_methods_rows():
    X, y, _ = customers(90)
    guided_rows, joint_rows = (
        new_rows(kind(random_state=0), X, y) for kind in (GuidedLVQFRO, JointLVQFRO)
    )
    pd.testing.assert_frame_equal(guided_rows, joint_rows)


def test_several_classes_get_their_own_labels_and_identities():
    X, y, _ = customers()
    y = np.where((y == 0) & (X.visits > 34) & (X.noise > 0), 2, y)
    y[:6] = 3  # too few for a teacher
    rows, labels = GuidedLVQFRO(random_state=0).fit_resample(pa.table(X), y)
    assert len(set(np.bincount(labels))) == 1
    assert (y[rows["row_id"].to_numpy()] == labels).all()
    assert (rows["visits"].to_numpy()[labels == 2] > 34).mean() > 0.95


def test_each_of_many_classes_recombines_only_its_own_teachers_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "POOL_ROWS", 2_500)
    monkeypatch.setattr("lvqfro.synthesis.guided.teacher.FULL_EFFORT_CELLS", 1)
    X, y, _ = customers()
    X = X[["risk", "plan", "visits", "row_id"]]
    y = np.where(y, 1 + X.visits // 10, 0)
    sampler = GuidedLVQFRO(sampling_strategy=0.2, random_state=0).fit(X, y)
    assert all(len(c.draw.recombiner.neighbourhoods.X) < 1_500 for c in sampler._model.classes)
    run(save(X.assign(y=y), tmp_path), tmp_path / "out", method="guided", ratio=0.2)
    rows = lvqfro.read(tmp_path / "out")
    assert (y[rows.row_id] == rows.y).all()


def test_a_relation_with_an_identity_holds_although_the_identity_is_anothers():
    X, y, _ = customers()
    X = X.drop(columns=["email", "note"]).assign(customer_id=X.row_id // 4)
    X["region"] = np.random.default_rng(1).choice(list("abcde"), len(X))[X.customer_id]
    sampler = GuidedLVQFRO(random_state=0)
    new = new_rows(sampler, X.drop(columns="row_id"), y)
    assert sampler.lineage_.donor_row.notna().any()
    assert set(new.customer_id) <= set(X.customer_id[y == 1])
    assert new.region.tolist() == X.groupby("customer_id").region.first()[new.customer_id].tolist()


@pytest.mark.parametrize("setting", ["group_column", "time_column"])
def test_the_teachers_folds_respect_groups_and_times(monkeypatch, setting):
    X, y, _ = customers()
    X["key"], seen, real = X.row_id // 6, [], guided.teach
    monkeypatch.setattr(
        guided, "teach", lambda *a: seen.append(a[1]) or real(a[0], a[1], 0.2, *a[3:])
    )
    sampler = GuidedLVQFRO(random_state=0, **{setting: "key"})
    new = new_rows(sampler, X, y)
    folds = pd.Series(seen[0]).groupby(X.key)
    assert (folds.nunique() == 1).all()
    assert folds.first().is_monotonic_increasing == (setting == "time_column")
    assert new.key.tolist() == X.key[donors(sampler)].tolist()


def test_the_teacher_never_sees_rows_that_were_set_aside(monkeypatch, tmp_path):
    X, y, _ = customers(3000)
    seen, real = [], guided.teach
    monkeypatch.setattr(
        guided, "teach", lambda *a: seen.append(a[0].X) or real(*a[:2], 0.2, *a[3:])
    )
    run(save(X.assign(y=y), tmp_path), tmp_path / "out", method="guided", holdout=0.2)
    held = lvqfro.read(tmp_path / "out", part="holdout")
    assert len(seen[0]) == len(X) - len(held)
    assert not np.isin(held.noise.dropna(), seen[0]).any()


def test_a_large_table_is_scored_block_by_block_into_a_bounded_pool(monkeypatch):
    X, y, chance = customers(12_000)
    X, results = X[["risk", "plan", "noise", "visits"]], []
    monkeypatch.setattr(pool, "POOL_ROWS", 2_500)
    for block_rows in (12_000, 1_700):
        monkeypatch.setattr("lvqfro.table.blocks.BATCH_ROWS", block_rows)
        sampler = samplers.GuidedLVQFRO(random_state=0)
        results.append(new_rows(sampler, X, y))
    pd.testing.assert_frame_equal(*results)
    survey = sampler._model.plan.survey
    common = survey.labels == 0
    assert len(survey.rows) < 2_700
    assert survey.weights[common].sum() == pytest.approx((y == 0).sum(), rel=0.1)
    assert chance[survey.rows[common]].mean() > 1.2 * chance[y == 0].mean()


def test_the_teacher_learns_from_sample_weights_and_new_rows_inherit_them():
    X, y, _ = customers()
    X = X[["risk", "noise", "visits"]]
    weights = np.where(y == 1, np.where(X.visits < 20, 0.02, 2), 1) + X.visits.to_numpy() / 1000
    sampler = GuidedLVQFRO(random_state=0)
    rows, _ = sampler.fit_resample(X, y, sample_weight=weights)
    assert (rows.visits[len(X) :] >= 20).mean() > 0.85
    assert sampler.sample_weight_.tolist() == [*weights, *weights[donors(sampler)]]


def test_keys_of_any_shape_and_weights_that_follow_the_class_come_from_a_donor():
    X, y, _ = customers()
    rng = np.random.default_rng(2)
    X = X[["risk", "noise", "row_id"]].assign(
        tax=rng.permutation(10**8 + np.arange(len(X)) * 307_001),
        wallet=[f"w{n}" for n in rng.integers(700, size=len(X))],
        balance=X.row_id + 1 + rng.random(len(X)),  # follows the ID by chance
        weight=np.where(y, 1.0, 20.0),
    )
    sampler = GuidedLVQFRO(weight_column="weight", random_state=0)
    new = new_rows(sampler, X, y)
    assert sampler.lineage_.donor_row.notna().sum() > len(new) / 4
    for name in ("tax", "wallet", "weight"):
        assert set(new[name]) <= set(X[name][y == 1])
    assert set(sampler.sample_weight_[len(X) :]) == {1}


def test_a_time_column_of_text_is_refused():
    X, y, _ = customers()
    with pytest.raises(lvqfro.InputError, match="time column 'email' holds"):
        GuidedLVQFRO(time_column="email").fit(X, y)


def test_a_declared_dependency_that_only_the_pool_breaks_is_refused(monkeypatch):
    X, y, _ = customers(6000)
    X = X[["risk", "noise"]].assign(order=X.row_id // 2, zone=np.where(y, "a", "b"))
    X.loc[y == 1, "order"] = -1
    monkeypatch.setattr("lvqfro.table.survey.OTHER_ROWS", 500)
    sampler = GuidedLVQFRO(relations=["order -> zone"], random_state=0)
    sampled = X.order[JointLVQFRO(random_state=0).fit(X, y)._model.plan.survey.rows]
    X.loc[~X.order.isin(sampled) & (X.index % 2 == 0), "zone"] = "c"
    with pytest.raises(lvqfro.InputError, match="'order -> zone' is broken by at least"):
        sampler.fit(X, y)


@pytest.mark.parametrize(("budget", "method"), [(400_000, "guided"), (20_000, "joint")])
def test_long_texts_bound_the_rows_that_are_held(monkeypatch, budget, method):
    X = customers(6000)[0]
    y = np.where(X.row_id % 2, 0, 1 + X.row_id // 2 % 6)
    monkeypatch.setattr("lvqfro.table.survey.SAMPLE_BYTES", budget)
    monkeypatch.setattr("lvqfro.synthesis.guided.teacher.FULL_EFFORT_CELLS", 1)
    sampler = GuidedLVQFRO(sampling_strategy=0.2, random_state=0)
    model = sampler.fit(X[["risk", "noise"]].assign(note=X.note.str.pad(250)), y)._model
    assert (model.stand_in or "guided") == method
    assert model.plan.survey.sample["note"].nbytes < 1.2 * budget
