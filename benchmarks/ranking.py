"""How well LightGBM ranks unseen rows after each treatment of real tables. Prints Markdown.

    pip install '.[bench]'
    python benchmarks/ranking.py [models] [peers] [large] [--seeds 3]

Ranking is the mean of ROC AUC and average precision, in percent. Each seed trains on 60% of a
table, or 10,000 rows at most. A sixth as many validation rows correct the guided table's
probabilities, and up to 40,000 others are the test.
"""

import argparse
import warnings
from itertools import product
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTENC
from real_tables import UNTUNED, load
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from lvqfro import GuidedLVQFRO, JointLVQFRO, TeacherClassifier, correct_probabilities
from lvqfro.evaluation.scoring.early_stopping import (
    MOST_ROUNDS,
    PATIENCE,
    REGULARIZED,
    fit_early_stopped,
)
from lvqfro.study.summary import markdown_table
from lvqfro.synthesis.guided import method as guided
from lvqfro.synthesis.guided import pool, teacher

LIGHTGBM = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_row_wise": True}


def default_model(X, y, X_test, weights=None):
    return lightgbm.train(LIGHTGBM, lightgbm.Dataset(X, y, weight=weights)).predict(X_test)


def tuned_model(X, y, X_test, seed):
    """The best of six settings by 5 early-stopped folds, as the mean of those folds' models."""
    folds, trials = StratifiedKFold(5, shuffle=True, random_state=seed), []
    for leaves, least in product((4, 16, 63), (10, 50)):
        settings = {
            "num_leaves": leaves,
            "min_data_in_leaf": least,
            "feature_fraction": 0.7,
            "lambda_l2": 3,
        }
        found = lightgbm.cv(
            LIGHTGBM | settings, lightgbm.Dataset(X, y), 400, folds=folds, return_cvbooster=True,
            callbacks=[lightgbm.early_stopping(20, verbose=False)],
        )  # fmt: skip
        trials.append((found["valid binary_logloss-mean"][-1], found["cvbooster"]))
    return np.mean(min(trials, key=lambda trial: trial[0])[1].predict(X_test), axis=0)


def after_peer(make, X, y, X_test):
    """Peers refuse nulls and measure distances, so numbers are filled and standardized for them."""
    numbers = X.select_dtypes("number").columns
    categories = [place for place, name in enumerate(X) if name not in numbers]
    scaler = StandardScaler().fit(X[numbers])

    def encode(rows):
        coded = rows.apply(
            lambda column: column if column.name in numbers else column.cat.codes + 1
        )
        coded[numbers] = np.nan_to_num(scaler.transform(rows[numbers]))
        return coded.to_numpy(float)

    rows, labels = make(categories).fit_resample(encode(X), y)
    dataset = lightgbm.Dataset(np.asarray(rows, float), labels, categorical_feature=categories)
    return lightgbm.train(LIGHTGBM, dataset).predict(encode(X_test))


def after(sampler, X, y, X_test, seed):
    return default_model(*sampler(random_state=seed, n_jobs=1).fit_resample(X, y), X_test)


def early_stopped(X, y, X_test, seed):
    """The verdict's: it stops on a fifth of the rows, and is then fitted to all of them."""
    *_, stopping = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    return fit_early_stopped(X, y, np.ones(len(y)), 2, stopping, seed).predict(X_test)


def stopped_once(X, y, X_test, seed):
    """The same without the last fit, as many users leave it."""
    *_, (train, stop) = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    rows, settings = lightgbm.Dataset(X, y), LIGHTGBM | REGULARIZED | {"seed": seed}
    stopping = settings | {"early_stopping_round": PATIENCE}
    model = lightgbm.train(stopping, rows.subset(train), MOST_ROUNDS, [rows.subset(stop)])
    return model.predict(X_test)


def by_teacher(X, y, X_test, seed):
    return TeacherClassifier(random_state=seed, n_jobs=1).fit(X, y).predict_proba(X_test)[:, 1]


def smotenc(seed):
    return lambda codes: SMOTENC(codes, random_state=seed) if codes else SMOTE(random_state=seed)


def mgs_grf(seed):
    from mgs_grf import MGSGRFOverSampler

    return lambda codes: MGSGRFOverSampler(categorical_features=codes or None, random_state=seed)


TREATMENTS = {
    "Untouched": lambda X, y, X_test, seed: default_model(X, y, X_test),
    "Guided": lambda *data: after(GuidedLVQFRO, *data),
    "Joint": lambda *data: after(JointLVQFRO, *data),
    "Class weights": lambda X, y, X_test, seed: default_model(
        X, y, X_test, np.where(y, (y == 0).sum() / y.sum(), 1)
    ),
    "SMOTENC": lambda X, y, X_test, seed: after_peer(smotenc(seed), X, y, X_test),
    "MGS-GRF": lambda X, y, X_test, seed: after_peer(mgs_grf(seed), X, y, X_test),
    "Early-stopped": early_stopped,
    "Not refitted": stopped_once,
    "Teacher": by_teacher,
    "Tuned and bagged": tuned_model,
}


def measure(name, treatments, seeds, rows=10_000):
    """Each treatment's ranking and log loss, as the mean over the seeds."""
    X, y = load(name)
    size, found = min(int(0.6 * len(X)), rows), []
    others = min(len(X) - size, 40_000 + size // 6)
    for seed in range(seeds):
        X_train, X_other, y_train, y_other = train_test_split(
            X, y, train_size=size, test_size=others, stratify=y, random_state=seed
        )
        labels, truth = np.split(y_other, [size // 6])
        for treatment in treatments:
            predicted = TREATMENTS[treatment](X_train, y_train, X_other, seed)
            reference, scores = np.split(predicted, [size // 6])
            ranking = 50 * (roc_auc_score(truth, scores) + average_precision_score(truth, scores))
            if treatment == "Guided":
                # With labels, any sampler of these classes serves as the source.
                source = JointLVQFRO(n_jobs=1).fit(X_train, y_train)
                scores = correct_probabilities(scores, source, reference=reference, labels=labels)
            found.append((treatment, ranking, log_loss(truth, scores)))
    found = pd.DataFrame(found, columns=["treatment", "Ranking", "Log loss × 100"])
    return found.groupby("treatment", sort=False).mean() * [1, 100]


def compare(treatments, metrics, seeds):
    found = {name: measure(name, treatments, seeds) for name in UNTUNED}
    for metric in metrics:
        table = pd.DataFrame({name: own[metric] for name, own in found.items()}).T
        table.loc["Mean"] = table.mean()
        print(markdown_table(table.rename_axis(metric)), end="\n\n", flush=True)


def models(seeds):
    """What each kind of user gets."""
    treatments = ["Untouched", "Early-stopped", "Guided", "Teacher", "Tuned and bagged"]
    compare(treatments, ["Ranking", "Log loss × 100"], seeds)


def peers(seeds):
    compare(["Joint", "Class weights", "SMOTENC", "MGS-GRF", "Not refitted"], ["Ranking"], seeds)


def large(seeds):
    """What the guided method's shortcuts cost, on 200,000 flights."""
    found = measure("flights", ["Untouched", "Guided", "Joint"], seeds, 200_000).Ranking
    with (
        patch.multiple(pool, POOL_ROWS=10**9, POOL_CELLS=10**12),
        patch.multiple(teacher, LEAST_EFFORT=1, RATES={1: min(teacher.RATES.values())}),
        patch.multiple(guided, CHOSEN_ROWS=10**9, CHOSEN_CELLS=10**12),
    ):
        found["Guided, no shortcuts"] = measure(
            "flights", ["Guided"], seeds, 200_000
        ).Ranking.Guided
    print(
        markdown_table(found.to_frame("Ranking").rename_axis("Treatment")), end="\n\n", flush=True
    )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (models, peers, large)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for section in options.sections:
            sections[section](options.seeds)
