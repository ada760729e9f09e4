"""A large source gives a small table, and loses nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import lvqfro
from lvqfro.cli import main
from lvqfro.evaluation.verdict import Judge
from lvqfro.report.code import parent_lines
from lvqfro.table.classes import count_classes
from lvqfro.table.favours import thin_sample
from lvqfro.table.mappers import thread_map
from lvqfro.table.thinning import thin
from tests.evaluation.tables import event, in_blocks, quicken, trial, weigh
from tests.evaluation.test_evidence import narrow_band
from tests.tables import publish, run, save

TABLE = event(6000, 0.03, 1.5).to_pandas()
LINEAR = {"evaluate": True, "model": "LogisticRegression"}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr("lvqfro.synthesis.planning.LEAST_MAJORITY_ROWS", 500)
    quicken(monkeypatch, folds=3)


def test_the_table_keeps_five_rows_per_rare_row_and_the_version_keeps_all(tmp_path, capsys):
    version = publish(TABLE, tmp_path, method="joint", **LINEAR)
    out = tmp_path / "out"
    assert lvqfro.read(out).y.value_counts().tolist() == [900, 900]
    assert version.manifest.format_version == 3
    pd.testing.assert_frame_equal(lvqfro.read(out, rows="real"), TABLE)
    assert len(lvqfro.read(out, part="lineage", rows="real")) == len(TABLE)
    assert len(lvqfro.read(out, rows="new")) == 720

    # The advice, the parents and the models all go by every real row.
    assert version.manifest.advice.train_on == "real"
    _, y, weights = lvqfro.load(out, weights=True)
    assert len(y) == len(TABLE)
    assert np.bincount(y, weights)[1] in (180, pytest.approx(5820, rel=0.01))
    parents = lvqfro.read(out, part="lineage", rows="new").parent_row
    assert TABLE.y[parents].all()
    exec("\n".join(parent_lines(version.manifest, str(out))))
    assert capsys.readouterr().out.count("parent") == 5
    assert lvqfro.train(out, n_jobs=1).predict_proba(TABLE)[:, 1].mean() == pytest.approx(
        0.03, abs=0.004
    )
    assert main(["verify", str(out)]) == 0


def test_your_model_on_the_thinned_table_is_calibrated(tmp_path):
    publish(TABLE, tmp_path, method="joint")
    model = lvqfro.train(tmp_path / "out", model=LogisticRegression(), n_jobs=1)
    fresh = event(20_000, 0.03, 1.5, seed=1)
    assert model.predict_proba(fresh)[:, 1].mean() == pytest.approx(0.03, abs=0.004)


def test_a_changed_row_beside_the_table_stops_the_run(tmp_path, monkeypatch):
    from lvqfro.synthesis import parts

    write = parts.write_parquet

    def faulty(file, schema, batches):
        if "/real/" in str(file):
            batches = (rows.set_column(0, "x0", rows["x1"]) for rows in batches)
        return write(file, schema, batches)

    monkeypatch.setattr(parts, "write_parquet", faulty)
    with pytest.raises(lvqfro.CheckFailed, match="'x0' of real/"):
        publish(TABLE, tmp_path, method="joint")


def kept_rows(source, folder, **settings):
    publish(source, folder, **settings)
    rows = lvqfro.read(folder / "out")
    return set(rows.x0[rows.y == 0])


@pytest.mark.parametrize("method", ["joint", "guided"])
def test_the_same_rows_stay_as_the_source_rolls_on_and_changes_its_order(method, tmp_path):
    first = kept_rows(TABLE[:5500], tmp_path, method=method)
    second = kept_rows(TABLE[500:].sample(frac=1, random_state=0), tmp_path, method=method)
    shared = set(TABLE.x0[500:5500])
    assert first & shared <= second or second & shared <= first
    # The late rows get their share too.
    late = set(TABLE.x0[5500:])
    assert len(second & late) / len(second) == pytest.approx(500 / 5500, abs=0.03)


def test_rows_near_the_border_are_favoured_unless_the_others_are_dropped(tmp_path):
    majority = TABLE[TABLE.y == 0]
    X = TABLE.drop(columns="y")
    risks = LogisticRegression().fit(X, TABLE.y).decision_function(X.loc[majority.index])
    risky = set(majority.x0[risks > np.quantile(risks, 0.9)])
    for name, least, most in [("auto", 0.17, 0.33), (0.15, 0.07, 0.13)]:
        (folder := tmp_path / str(name)).mkdir()
        kept = kept_rows(TABLE, folder, method="guided", majority_share=name)
        assert least < len(kept & risky) / len(kept) < most


def test_the_lineage_weights_undo_the_favours(tmp_path):
    table = event(30_000, 0.02, 1.5).to_pandas()
    publish(table, tmp_path, method="guided")
    rows = lvqfro.read(tmp_path / "out")
    weights = lvqfro.read(tmp_path / "out", part="lineage").weight
    assert np.bincount(rows.y, weights) == pytest.approx(np.bincount(table.y))
    kept = rows[rows.y == 0].drop(columns="y")
    true_means = table[table.y == 0].drop(columns="y").mean()
    assert (kept.mean() - true_means).abs().max() > 0.2
    assert np.average(kept, 0, weights[kept.index]) == pytest.approx(true_means, abs=0.08)


def test_wrong_weights_of_favoured_rows_stop_the_run(tmp_path, monkeypatch):
    from lvqfro.synthesis.parts import Part

    doubled = property(lambda part: 2 * part.real.relative_weights)
    monkeypatch.setattr(Part, "relative_weights", doubled)
    with pytest.raises(lvqfro.CheckFailed, match="sum of the kept rows' weights"):
        publish(TABLE, tmp_path, method="guided")


def test_rows_that_tie_in_their_first_columns_stay_too(tmp_path):
    airlines = np.random.default_rng(0).integers(0, 12, len(TABLE))
    table = TABLE.join(pd.get_dummies(airlines, prefix="airline"))
    first = kept_rows(table, tmp_path, method="joint")
    later = table.sample(frac=1, random_state=0).assign(aisle=airlines % 2)
    assert kept_rows(later, tmp_path, method="joint") == first


def test_favours_that_no_longer_fit_are_dropped(tmp_path):
    leaking = TABLE.assign(refund=TABLE.y * TABLE.x0.abs())
    kept_rows(leaking, tmp_path, method="guided")
    mended = kept_rows(leaking, tmp_path, method="guided", roles=["refund=drop"])
    (folder := tmp_path / "fresh").mkdir()
    assert mended == kept_rows(leaking, folder, method="guided", roles=["refund=drop"])


def test_damaged_favours_are_scored_anew(tmp_path):
    first = kept_rows(TABLE, tmp_path, method="guided")
    (file,) = tmp_path.glob("out/runs/*/favours.parquet")
    content = bytearray(file.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 500] = bytes(500)
    file.write_bytes(content)
    assert kept_rows(TABLE, tmp_path, method="guided", force=True) == first


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_fold_is_thinned_as_the_table_is(share):
    table = pa.table({"id": np.arange(20_100), "y": np.arange(20_100) >= 20_000})
    labels = table["y"].to_numpy().astype(int)

    def favours(rows):
        return np.array([0.2, 0.3, 0.5, 3])[rows["id"].to_numpy() % 4]

    blocks = in_blocks(table, 3000)
    target = count_classes(blocks, "y", 2, thread_map(1))
    thinned = thin(blocks, target, int(share * 20_000), ["id"], 0, thread_map(1), favours).table
    in_table = np.bincount(thinned.to_arrow()["id"].to_numpy()[:-100] % 4)
    for weight in (1, 5):
        sample = table.filter((np.arange(20_100) // 4 % weight == 0) | (labels == 1))
        classes = sample["y"].to_numpy().astype(int)
        weights = np.where(classes, 1.0, weight)
        places, stands_for = thin_sample(sample, classes, weights, np.array([share, 1]), favours)
        in_fold = np.bincount(sample["id"].to_numpy()[places][:-100] % 4, stands_for[:-100])
        assert in_fold == pytest.approx(in_table, rel=0.1, abs=40)


@given(st.integers(1, 600), st.integers(1, 700), st.integers(1, 40))
def test_any_cut_keeps_the_same_rows_and_each_kind_of_duplicate_its_share(rows, block, kinds):
    table = pa.table({"kind": np.arange(700) % kinds, "y": np.arange(700) >= 600})
    found = []
    for blocks in (in_blocks(table, block), in_blocks(table)):
        target = count_classes(blocks, "y", 2, thread_map(1))
        thinned = thin(blocks, target, rows, ["kind"], 0, thread_map(1)).table
        assert thinned.rows == rows + 100
        found.append(thinned.to_arrow())
    assert found[0].equals(found[1])
    assert np.abs(np.bincount(found[0]["kind"][:rows], minlength=kinds) - rows / kinds).max() < 4


def test_a_worse_table_is_published_and_says_so(tmp_path, capsys):
    options = ["--method", "fro", "--granularity", "2", "--model", "QuadraticDiscriminantAnalysis"]
    command = ["run", str(save(narrow_band(), tmp_path)), "--target", "y", "--direct", *options]
    assert main([*command, "--output", str(tmp_path / "out")]) == 0
    summary = capsys.readouterr().out
    assert "worse" in summary.splitlines()[0] and "Train on the real rows" in summary
    assert lvqfro.read(tmp_path / "out").y.mean() == 0.5
    assert len(lvqfro.load(tmp_path / "out")[1]) == 4000
    assert main([*command, "--output", str(tmp_path / "strict"), "--no-allow-worse"]) == 1


@pytest.mark.parametrize(
    ("best", "rows"), [("guided, more majority rows", 3600), ("thinning alone", 180)]
)
def test_where_the_table_loses_other_sizes_are_tried(best, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "leads", lambda self, name, *_: name == self.plain)
    monkeypatch.setattr(Judge, "choose", lambda _, names, first: best if best in names else first)
    result = run(save(TABLE, tmp_path), tmp_path / "out", **LINEAR)
    assert result.manifest.evidence.chosen == best
    assert lvqfro.read(result.output).y.value_counts().tolist() == [rows, rows]
    assert len(lvqfro.read(result.output, rows="real")) == len(TABLE)
    with open(result.report) as page:
        assert "already balanced" not in page.read()


def test_a_loss_among_the_rows_of_known_groups_is_stated(monkeypatch):
    rng = np.random.default_rng(0)
    table = narrow_band().assign(customer_id=rng.integers(0, 500, 4000))
    monkeypatch.setattr(
        "lvqfro.evaluation.split_columns.ColumnFinder.group", lambda *_: ("customer_id", "")
    )
    monkeypatch.setattr("lvqfro.evaluation.verdict.GIVEN_AWAY_AUC", 100)
    monkeypatch.setattr(Judge, "verdict", lambda *_: ("helps", "It helps."))
    evidence = weigh(table, method="fro", granularity=2, model="QuadraticDiscriminantAnalysis")
    assert evidence.outcome == "worse" and evidence.gain.mean < -1
    assert evidence.verdict.startswith("For further rows of a known 'customer_id'")
    assert evidence.advice.train_on == "real" and trial(evidence)


def test_columns_that_a_join_repeats_still_give_new_rows(tmp_path, capsys):
    rng = np.random.default_rng(0)
    weather = pd.DataFrame(rng.normal(size=(400, 5)).round(2)).add_prefix("w")
    table = weather.iloc[rng.integers(0, 400, 4000)].reset_index(drop=True)
    table["route"] = rng.choice([*"abcdefgh"], 4000)
    table["carrier"] = rng.choice([*"ABCDEFGHIJKLMNOPQRST"], 4000)
    table["seats"] = rng.integers(50, 300, 4000)
    table["miles"] = table.route.map({route: 100.5 * n**2 for n, route in enumerate("abcdefgh")})
    table["y"] = table.w0 + rng.normal(size=4000) > 2.2
    manifest = publish(table, tmp_path).manifest
    assert manifest.new_rows.repeated_share < 0.1 and manifest.new_rows.copied_share < 0.1

    assert main(["inspect", str(tmp_path / "source.parquet"), "--target", "y"]) == 0
    lines = capsys.readouterr().out.splitlines()
    copied = [line.split()[0] for line in lines if "copied" in line.split()]
    assert copied == manifest.new_rows.inherited_columns == ["miles"]
    assert any(f"{manifest.classes[1].new_rows:,} new" in line for line in lines)
