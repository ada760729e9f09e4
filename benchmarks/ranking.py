"""How well LightGBM ranks unseen rows after each treatment of real tables. Prints Markdown.

    pip install '.[bench]'
    python benchmarks/ranking.py [peers] [small] [large] [--seeds 2]

Ranking is the mean of ROC AUC and average precision, in percent. Each seed trains on 60% of a
table, or 10,000 rows at most, and tests on up to 40,000 others.
"""

import argparse
import warnings
from itertools import product
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTENC
from real_tables import TUNED, UNTUNED, load
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from lvqfro import GuidedLVQFRO, JointLVQFRO, methods
from lvqfro.methods import guided, pool
from lvqfro.study.summary import markdown_table

LIGHTGBM = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_col_wise": True}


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
    "Tuned LightGBM": tuned_model,
}


def rankings(name, treatments, seeds, rows=10_000):
    X, y = load(name)
    size, found = min(int(0.6 * len(X)), rows), []
    for seed in range(seeds):
        X_train, X_test, y_train, truth = train_test_split(
            X,
            y,
            train_size=size,
            test_size=min(len(X) - size, 40_000),
            stratify=y,
            random_state=seed,
        )
        scores = {n: TREATMENTS[n](X_train, y_train, X_test, seed) for n in treatments}
        found.append(
            {
                n: 50 * (roc_auc_score(truth, s) + average_precision_score(truth, s))
                for n, s in scores.items()
            }
        )
    return pd.DataFrame(found).mean()


def peers(seeds):
    for title, names in (("Not tuned on", UNTUNED), ("Tuned on", [*TUNED, "flights"])):
        table = pd.DataFrame({name: rankings(name, TREATMENTS, seeds) for name in names}).T
        table.loc["Mean"] = table.mean()
        print(markdown_table(table.rename_axis(title)), end="\n\n", flush=True)


def small(seeds):
    """The size from which a teacher pays."""
    with patch.multiple(methods, TEACHER_TABLE_ROWS=0, TEACHER_CLASS_ROWS=10):
        table = {
            rows: pd.DataFrame(
                rankings(n, ["Untouched", "Guided", "Joint"], seeds, rows)
                for n in [*TUNED, "flights"]
            ).mean()
            for rows in (500, 1_000, 2_000, 4_000)
        }
    print(
        markdown_table(pd.DataFrame(table).T.rename_axis("Training rows")), end="\n\n", flush=True
    )


def large(seeds):
    """What the bounded pool and the quicker teacher cost, on 200,000 flights."""
    found = rankings("flights", ["Untouched", "Guided", "Joint"], seeds, 200_000)
    with (
        patch.multiple(pool, POOL_ROWS=10**9, POOL_CELLS=10**12),
        patch.object(guided, "LEAST_EFFORT", 1),
    ):
        found["Guided, on all rows"] = rankings("flights", ["Guided"], seeds, 200_000).Guided
    print(
        markdown_table(found.to_frame("Ranking").rename_axis("Treatment")), end="\n\n", flush=True
    )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (peers, small, large)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for section in options.sections:
            sections[section](options.seeds)
