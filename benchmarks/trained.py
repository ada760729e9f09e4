"""`lvqfro.train` after a default run, beside models made by hand. Prints Markdown.

    pip install '.[bench]'
    python benchmarks/trained.py [small] [large] [serving] [--seeds 3]

Ranking is the mean of ROC AUC and average precision, in percent. `small` has the tables and the
splits of ranking.py. `large` trains on 65% of a table, or 150,000 rows at most, and tests on up to
80,000 others, which for the flights are later ones.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from ranking import LIGHTGBM, by_teacher, default_model
from real_tables import LARGE, UNTUNED, flights, load
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from speed import best_times

import lvqfro
from lvqfro.study.summary import markdown_table

REGULARIZED = LIGHTGBM | {
    "num_leaves": 48,
    "learning_rate": 0.07,
    "min_data_in_leaf": 50,
    "lambda_l2": 20,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "cat_smooth": 30,
    "max_delta_step": 1.5,
}


def ranking(truth, scores):
    return 50 * (roc_auc_score(truth, scores) + average_precision_score(truth, scores))


def by_hand(X, y, X_test):
    """A regularized LightGBM that stops on the last fifth of the rows, and is refitted to all."""
    first = int(0.8 * len(X))
    rows = lightgbm.Dataset(X[:first], y[:first])
    stopping = REGULARIZED | {"early_stopping_round": 30}
    trial = lightgbm.train(stopping, rows, 800, [rows.create_valid(X[first:], y[first:])])
    rounds = max(round(1.1 * trial.best_iteration), 20)
    return lightgbm.train(REGULARIZED, lightgbm.Dataset(X, y), rounds).predict(X_test)


def run_and_train(X, y, **settings):
    """The model, the share of rows that the run says it flags, and the seconds of `train`."""
    with tempfile.TemporaryDirectory() as output:
        result = lvqfro.run(X.assign(y=y), "y", output, **settings)
        start = time.process_time()
        model = lvqfro.train(output)
        return model, result.advice.flagged["1"].share, time.process_time() - start


def show(rows, title):
    table = pd.DataFrame(rows).T
    table.loc["Mean"] = table.mean()
    print(markdown_table(table.rename_axis(title)), end="\n\n", flush=True)


def small(seeds):
    rows = {}
    for name in UNTUNED:
        X, y = load(name)
        size = min(int(0.6 * len(X)), 10_000)
        others = min(len(X) - size, 40_000 + size // 6)
        found = []
        for seed in range(seeds):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, train_size=size, test_size=others, stratify=y, random_state=seed
            )
            X_test, y_test = X_test[size // 6 :], y_test[size // 6 :]
            model, said, _ = run_and_train(X_train, y_train, seed=seed)
            scores = model.predict_proba(X_test)[:, 1]
            found.append(
                {
                    "Teacher": ranking(y_test, by_teacher(X_train, y_train, X_test, seed)),
                    "train": ranking(y_test, scores),
                    "Its log loss × 100": 100 * log_loss(y_test, scores),
                    "Said, %": 100 * said,
                    "Flagged, %": 100 * model.predict(X_test).mean(),
                }
            )
        rows[name] = pd.DataFrame(found).mean()
    show(rows, "Table")


def large_splits():
    """Each table's name, training rows, test rows, and for the flights their dates."""
    for name in (*LARGE, "flights"):
        X, y = load(name)
        dates = flights().date if name == "flights" else None
        order = np.random.default_rng(0).permutation(len(X))
        if dates is not None:
            order = np.argsort(dates.to_numpy(), kind="stable")
        cut = int(0.65 * len(X))
        train, test = order[max(cut - 150_000, 0) : cut], order[cut : cut + 80_000]
        when = None if dates is None else dates.iloc[train].to_numpy()
        yield name, X.iloc[train], y[train], X.iloc[test], y[test], when


def large(_):
    rows = {}
    for name, X, y, X_test, y_test, dates in large_splits():
        if dates is None:
            model, said, seconds = run_and_train(X, y)
        else:
            model, said, seconds = run_and_train(X.assign(date=dates), y, time_column="date")
        start = time.process_time()
        hand = ranking(y_test, by_hand(X, y, X_test))
        hand_seconds = time.process_time() - start
        rows[f"{name}, {len(X):,} rows"] = {
            "Untouched": ranking(y_test, default_model(X, y, X_test)),
            "By hand": hand,
            "train": ranking(y_test, model.predict_proba(X_test)[:, 1]),
            "Said, %": 100 * said,
            "Flagged, %": 100 * model.predict(X_test).mean(),
            "CPU time over by hand": seconds / hand_seconds,
        }
    show(rows, "Table")


def serving(_):
    """Ours gets text, as a service would. LGBMClassifier needs it made into categories first."""
    rows = {}
    for name, size in (("flights", 10_000), ("flights", 150_000), ("ISLR/Caravan", 5_000)):
        X, y = load(name)
        X_train, _, y_train, _ = train_test_split(X, y, train_size=size, random_state=0)
        model = run_and_train(X_train, y_train)[0]
        bare = lightgbm.LGBMClassifier(verbose=-1).fit(X_train, y_train)
        found = {}
        for count, repeats in ((1, 300), (100_000, 3)):
            coded = X.sample(count, replace=True, random_state=0)
            as_text = coded.astype(dict.fromkeys(coded.select_dtypes("category"), object))
            works = {
                "ours": partial(model.predict_proba, as_text),
                "bare": partial(bare.predict_proba, coded),
            }
            times = best_times(works, repeats)
            found[f"{count:,}: ms"] = 1000 * times["ours"]
            found[f"{count:,}: over LGBMClassifier"] = times["ours"] / times["bare"]
        rows[f"{name}, {size:,} × {X.shape[1]}"] = found
    show(rows, "Trained on")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (small, large, serving)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        for section in options.sections:
            sections[section](options.seeds)
