"""Guided rows are new, carry no one's identity, and could be real. pandas recomputes each claim."""

import warnings

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import lvqfro
from lvqfro import GuidedLVQFRO, JointLVQFRO
from lvqfro.report.code import parent_lines
from lvqfro.report.new_rows import new_row_lines
from tests.tables import new_rows, publish, read_flights

ROWS = 1_600
pytestmark = pytest.mark.usefixtures("quick_teacher")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def weak_labels(rng, signal):
    """So weak that most parents are of the other class."""
    return rng.random(len(signal)) < expit(-2.8 + 0.6 * (signal - signal.mean()) / signal.std())


def raised(X, y, **options):
    sampler = GuidedLVQFRO(random_state=0, **options)
    new = new_rows(sampler, X, y).reset_index(drop=True)
    parents = sampler.lineage_.parent_row.dropna().to_numpy(int)
    assert (~np.asarray(y)[parents]).mean() > 0.25
    return new, X.iloc[parents].reset_index(drop=True), ~np.asarray(y)[parents]


def patients(rng, rows):
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "bmi": rng.normal(27, 5, rows).round(1),
            "glucose": rng.lognormal(4.6, 0.3, rows).round(2),
            "pulse": rng.normal(70, 9, rows).round(),
            "work": rng.choice(["office", "field", "none"], rows, p=[0.7, 0.2, 0.1]),
            "smokes": rng.choice(["never", "once", "daily"], rows),
        }
    )
    return X, weak_labels(rng, X.age.to_numpy())


def distances(rows, others, real):
    """To the nearest other row: gaps in rank, and 1 for another category."""
    numbers, texts = real.select_dtypes("number"), real.select_dtypes(exclude="number")

    def ranks(table):
        return np.array([np.sort(numbers[n]).searchsorted(table[n]) for n in numbers]).T / len(real)

    unlike = sum(rows[n].to_numpy()[:, None] != others[n].to_numpy() for n in texts)
    return (cdist(ranks(rows), ranks(others), "cityblock") + unlike).min(axis=1)


def test_rows_lie_no_closer_to_another_class_than_unseen_real_rows_do(rng):
    (X, y), (X_unseen, y_unseen) = patients(rng, ROWS), patients(rng, 8_000)
    new, parents, borrowed = raised(X, y)
    made, unseen = (distances(rows, X[~y], X) for rows in (new, X_unseen[y_unseen]))
    assert (made <= np.quantile(unseen, 0.1)).mean() < 0.13
    assert np.median(made) > 0.85 * np.median(unseen)
    assert (new != parents).sum(axis=1)[borrowed].min() >= 2
    assert (new.smokes != parents.smokes).any()
    assert new.duplicated().mean() < 0.01


def test_moving_away_from_real_rows_does_not_favour_rare_categories(rng):
    new, parents, _ = raised(*patients(rng, ROWS))
    shares = [rows.work.value_counts(normalize=True) for rows in (new, parents)]
    assert (shares[0] - shares[1]).abs().max() < 0.015


def test_where_few_rows_are_chosen_each_draws_its_numbers_afresh(rng, monkeypatch, tmp_path):
    monkeypatch.setattr("lvqfro.synthesis.guided.method.CHOSEN_ROWS", 200)
    monkeypatch.setattr("lvqfro.synthesis.guided.method.LEAST_CHOSEN_ROWS", 200)
    X, y = patients(rng, ROWS)
    manifest = publish(X.assign(y=y), tmp_path).manifest
    new = lvqfro.read(tmp_path / "out")[ROWS:]
    assert manifest.classes[1].rules <= 200
    assert manifest.new_rows.repeated_share == pytest.approx(new.duplicated().mean())
    assert new.duplicated().mean() < 0.3


def test_the_summary_says_what_the_rows_are_and_the_reports_code_shows_them(rng, tmp_path, capsys):
    X, y = patients(rng, ROWS)
    X["shop"] = [f"s{n}" for n in rng.zipf(1.3, ROWS) % 90]
    manifest = publish(X.assign(y=y), tmp_path).manifest
    found, new = manifest.new_rows, lvqfro.read(tmp_path / "out")[ROWS:].drop(columns="y")
    parents = X.iloc[lvqfro.read(tmp_path / "out", part="lineage").parent_row.dropna()]
    assert found.changed_cells == pytest.approx(
        (new.to_numpy() != parents.to_numpy()).sum(1).mean()
    )
    limit = np.quantile(distances(X[y], X[~y], X), 0.1)
    beside = (distances(new, X[~y], X) <= limit).mean()
    assert found.beside_other_class.new == pytest.approx(beside, abs=0.02)
    foreign = 1 - new.shop.isin(X.shop[y]).mean()
    assert found.foreign_values == {"shop": pytest.approx(foreign)}
    assert f"their class has: shop in {foreign:.1%}" in " ".join(new_row_lines(manifest))
    exec("\n".join(parent_lines(manifest, str(tmp_path / "out"))), {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:3]] == [
        "age",
        "parent",
        "new",
    ]


def test_the_recorded_settings_give_the_same_rows_again(rng, tmp_path):
    X, y = patients(rng, 400)
    first = publish(X.assign(y=y), tmp_path).manifest
    recorded = {name: getattr(first, name) for name in ("method", "spread", "redraw", "seed")}
    publish(X.assign(y=y), tmp_path, **recorded)
    assert lvqfro.read(tmp_path / "out", 2).equals(lvqfro.read(tmp_path / "out", 1))


def test_categories_come_in_seen_pairs_and_one_hot_groups_stay_whole(rng):
    X, y = patients(rng, ROWS)
    X["country"] = rng.choice(list("ABCD"), ROWS)
    X["language"] = X.country.map("ABCD".index) + rng.integers(2, size=ROWS)
    flags = pd.get_dummies(rng.choice(list("pqrs"), ROWS, p=[0.6, 0.3, 0.09, 0.01]), dtype=int)
    X = pd.concat([flags[["q", "s"]], X, flags[["p", "r"]]], axis=1)
    new, parents, _ = raised(X, y)
    assert set(zip(new.country, new.language, strict=True)) <= set(
        zip(X.country, X.language, strict=True)
    )
    assert (new[list("pqrs")].sum(axis=1) == 1).all()
    assert min((new.country != parents.country).mean(), (new.p != parents.p).mean()) > 0.02


def test_no_join_on_time_carrier_and_route_finds_a_parent_of_another_class():
    flights = read_flights().dropna().sample(5_000, random_state=0).reset_index(drop=True)
    keys = ["time_hour", "carrier", "origin", "dest"]
    X = flights[[*keys, "month", "hour", "distance"]]
    for options in ({}, {"time_column": "time_hour"}):
        new, parents, borrowed = raised(X, (flights.arr_delay > 60).to_numpy(), **options)
        assert (new[keys] == parents[keys]).all(axis=1)[borrowed].mean() < 0.005


def people(rng, each=3.5):
    return rng.integers(int(ROWS / each), size=ROWS)


def mostly_blank(rng, pattern):
    return np.where(rng.random(ROWS) < 0.7, "", [pattern.format(n) for n in range(ROWS)])


def cards_and_streets(rng):
    holder = people(rng, 16)
    return {"k": [f"K{n}" for n in holder], "s": [f"{n}/{n * 7}" for n in holder]}


IDENTITIES = {
    "a named group": lambda r: ({"k": [f"C{n}" for n in people(r, 30)]}, {"group_column": "k"}),
    "a customer's ID": lambda r: ({"customer_id": people(r, 30)}, {}),
    "accounts": lambda r: ({"k": [f"AC{n}" for n in people(r)]}, {}),
    "skewed accounts": lambda r: ({"k": [f"AC{int(n)}" for n in r.exponential(190, ROWS)]}, {}),
    "cards": lambda r: ({"k": r.integers(10**15, 2 * 10**15, ROWS)[people(r)]}, {}),
    "phones": lambda r: ({"k": r.integers(4 * 10**9, 9 * 10**9, ROWS)[people(r)]}, {}),
    "IP addresses": lambda r: ({"k": [f"10.0.{n // 200}.{n % 200}" for n in people(r)]}, {}),
    "the role parent": lambda r: ({"k": people(r)}, {"roles": {"k": "parent"}}),
    "numbers named account": lambda r: ({"account": r.choice(10**6, ROWS, False)}, {}),
    "numbers named user": lambda r: ({"user": r.choice(10**5, ROWS, False)}, {}),
    "one fraction": lambda r: ({"member_id": np.append(0.5, r.choice(10**7, ROWS - 1, False))}, {}),
    "one to one": lambda r: (cards_and_streets(r), {}),
    "a few notes": lambda r: ({"k": mostly_blank(r, "rang about bill {}")}, {}),
    "a few addresses": lambda r: ({"k": mostly_blank(r, "p{}@example.com")}, {}),
}


@pytest.mark.parametrize("case", IDENTITIES)
def test_no_new_row_names_someone_who_was_never_rare(rng, case):
    (X, y), (columns, options) = patients(rng, ROWS), IDENTITIES[case](rng)
    X = X.assign(**columns)
    new, *_ = raised(X, y, **options)
    for name in columns:
        assert set(new[name]) <= set(X[name][y])


def test_the_id_column_and_a_found_group_come_from_the_donor_in_a_run(rng, tmp_path):
    X, _ = patients(rng, ROWS)
    X["ticket"], X["patient_id"] = people(rng), people(rng, 8)
    y = weak_labels(rng, X.age.to_numpy()) | (X.patient_id % 15 == 0)
    manifest = publish(X.assign(y=y), tmp_path, id_column="ticket").manifest
    new = lvqfro.read(tmp_path / "out")[ROWS:]
    assert manifest.split.group_column == "patient_id"
    assert len(new.merge(X[y][["ticket", "patient_id"]].drop_duplicates())) == len(new)


def test_the_donor_is_a_near_row(rng):
    X, y = patients(rng, ROWS)
    new, *_ = raised(X.assign(row_id=np.arange(ROWS)), y)
    assert np.corrcoef(new.age, X.age[new.row_id])[0, 1] > 0.7


def test_shared_codes_and_large_amounts_stay_features(rng):
    columns = {
        "store_id": rng.integers(40, size=ROWS),
        "city": [f"c{n}" for n in rng.zipf(1.4, ROWS) % 400],
        "users": rng.choice(10**5, ROWS, False),
        "price": rng.integers(10**4, 10**5, ROWS) * 1000,
        "stamp": rng.integers(16 * 10**8, 17 * 10**8, ROWS),
    }
    roles = JointLVQFRO().fit(pd.DataFrame(columns), np.arange(ROWS) < 99).roles_.role
    assert roles.tolist() == ["category", "category", "drawn", "drawn", "drawn"]


def test_a_pipeline_that_reads_the_text_is_no_worse_than_without_the_sampler(rng):
    X, _ = patients(rng, 4_000)
    mood = rng.normal(size=len(X))
    y = rng.random(len(X)) < expit(-3 + 1.5 * mood + X.age / 50 - 1)
    X["note"] = [
        " ".join(
            f"w{n}" for n in [*rng.integers(300, size=6), *rng.normal(400 + 2 * m, 1, 3).round()]
        )
        for m in mood
    ]

    def precision(*sampler):
        columns = make_column_transformer((TfidfVectorizer(), "note"), ("passthrough", ["age"]))
        model = make_pipeline(*sampler, columns, LogisticRegression(max_iter=300))
        scores = model.fit(X[:ROWS], y[:ROWS]).decision_function(X[ROWS:])
        return average_precision_score(y[ROWS:], scores)

    with pytest.warns(UserWarning, match="No rows were added, because the words in 'note'"):
        assert precision(GuidedLVQFRO(random_state=0)) >= precision() - 1e-6
    told = GuidedLVQFRO(roles={"note": "parent"}, random_state=0)
    assert told.fit_resample(X[:ROWS], y[:ROWS])[1].mean() == 0.5


def test_a_difference_keeps_its_bound(rng):
    age = rng.integers(18, 66, ROWS)
    X = pd.DataFrame({"age": age, "years": ((age - 18) * rng.random(ROWS) ** 0.4).astype(int)})
    new, parents, _ = raised(X.assign(pay=rng.normal(size=ROWS)), weak_labels(rng, age))
    assert (new.age - new.years).min() >= 18
    assert (new.years != parents.years).mean() > 0.3


def test_an_order_with_two_typos_is_broken_no_more_often_than_in_real_rows(rng):
    X, y = patients(rng, 900)
    X["first_job"] = np.minimum(rng.integers(15, 45, 900), X.age)
    X.loc[:1, "first_job"] = X.age[:2] + 1
    new, *_ = raised(X, y)
    assert (new.first_job > new.age).mean() < 3 * 2 / 900


@pytest.mark.parametrize("options", [{}, {"time_column": "booked"}])
def test_a_visit_is_never_before_the_day_of_booking(rng, options, tmp_path):
    X, y = patients(rng, ROWS)
    X["booked"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(
        rng.integers(170_000, size=ROWS), "m"
    )
    X["visit"] = X.booked.dt.floor("D") + pd.to_timedelta(rng.geometric(0.2, ROWS) - 1, "D")
    publish(X.assign(y=y), tmp_path, **options)
    new = lvqfro.read(tmp_path / "out")
    assert (new.visit >= new.booked.dt.floor("D")).all()


@pytest.mark.parametrize("kind", [GuidedLVQFRO, JointLVQFRO])
def test_a_price_fits_its_three_keys(rng, kind):
    X, y = patients(rng, ROWS)
    keys = [rng.integers(count, size=ROWS) for count in (8, 4, 10)]
    X["product"], X["city"] = (np.char.add("k", key.astype(str)) for key in keys[:2])
    X["day"] = pd.Timestamp("2025-05-01") + pd.to_timedelta(keys[2], "D")
    X["price"] = (rng.uniform(20, 22, (8, 4, 10))[tuple(keys)] + 5 * keys[0]).round(2)
    new = new_rows(kind(random_state=0), X, y)
    assert len(new.merge(X[["product", "city", "day", "price"]].drop_duplicates())) == len(new)


@pytest.mark.parametrize("kind", [GuidedLVQFRO, JointLVQFRO])
def test_seen_values_are_given_to_their_last_digit(rng, kind):
    X, y = patients(rng, ROWS)
    X["wind"] = rng.binomial(30, 0.4, ROWS) * 1.15078
    assert 13.809359999999998 in set(X.wind)
    assert set(new_rows(kind(random_state=0), X, y).wind) <= set(X.wind)


def test_rows_that_are_copies_but_for_one_column_get_a_note(rng):
    before, amount = rng.lognormal(9, 1, (2, ROWS)).round(2)
    X = pd.DataFrame(
        {"amount": amount, "before": before, "after": (before - amount).clip(0).round(2)}
    )
    X, y = X.assign(hour=rng.integers(700, size=ROWS)), weak_labels(rng, np.log(amount))
    tie = ["after ~ before, amount"]
    with pytest.warns(UserWarning, match="copies of real rows but for one column"):
        GuidedLVQFRO(random_state=0, relations=tie).fit(X, y)
    with warnings.catch_warnings(action="error"):
        GuidedLVQFRO(random_state=0).fit(*patients(rng, ROWS))
