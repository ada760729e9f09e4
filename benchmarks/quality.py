"""Compare samplers by the classifiers that their output trains.

    pip install '.[bench]' && pip install --no-deps smote-variants==1.0.1
    python benchmarks/quality.py --jobs 2 --cache quality-cache
    python benchmarks/quality.py --cache quality-cache --rerun JointLVQFRO --tables tuned

Each KEEL table is cross-validated (5 stratified folds, 2 repeats), sampling inside the training
folds only. A repeat's test predictions are pooled. The score is the mean of G-mean, F1, ROC AUC
and average precision, in percent, over five classifiers. The report is Markdown.

Peers get min-max scaled columns, and fewer neighbours where a class has too few rows for their
default. Where a peer raises an error on a fold, that fold trains on its untouched rows, and the
report counts it. An error in one of our samplers stops the benchmark.
"""

import argparse
import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import lvqfro
from lvqfro.errors import import_extra
from lvqfro.storage import locate
from lvqfro.study.keel import PREFIX
from lvqfro.study.metrics import measure
from lvqfro.study.settings import StudySettings
from lvqfro.study.summary import markdown_table
from lvqfro.study.tables import load_tables
from lvqfro.table.arrays import Floats, Ints

# No untuned table is cut from the same data as a tuned one.
TABLES = {
    "tuned": """
        abalone19 abalone9-18 cleveland-0_vs_4 ecoli1 ecoli2 ecoli3 ecoli4 glass-0-1-6_vs_2 glass0
        glass1 glass2 glass4 glass5 glass6 haberman new_thyroid1 page-blocks0 pima segment0
        vehicle0 vehicle1 vehicle2 vehicle3 vowel0 wisconsin yeast1 yeast3 yeast4 yeast5 yeast6
    """,
    "untuned": """
        appendicitis bupa car-good dermatology-6 flare-F ionosphere kddcup-rootkit-imap_vs_back
        kr-vs-k-zero_vs_eight led7digit-0-2-4-5-6-7-8-9_vs_1 lymphography-normal-fibrosis
        poker-8-9_vs_5 poker-8_vs_6 saheart shuttle-2_vs_5 spectfheart wdbc winequality-red-4
        winequality-red-8_vs_6 winequality-white-3_vs_7 zoo-3
    """,
}
TITLES = {"tuned": "that JointLVQFRO was tuned on", "untuned": "that were not used for tuning"}

NONE = "no sampling"
JOINT = "JointLVQFRO"
PEERS = ["random copies", "SMOTE", "Borderline-SMOTE", "ADASYN", "ProWSyn", "polynom-fit-SMOTE"]
OURS = ["FRO", "LVQFRO", JOINT]
SAMPLERS = [NONE, *PEERS, *OURS]
METRICS = ["G-mean", "F1", "ROC AUC", "Avg. precision"]

FOLDS = 5
REPEATS = 2
MOST_ROWS = 1_500  # larger tables are sampled, to keep the benchmark short
LEAST_RARE_ROWS = 100  # in such a sample
TIE = 0.1  # points of score


def load(name: str) -> tuple[Floats, Ints]:
    """A table's complete rows, categories one-hot. A large one is cut, sparing a rare class."""
    (table,) = load_tables([PREFIX + name], StudySettings(), {})
    complete = ~np.isnan(table.X).any(axis=1)
    X, y = table.X[complete], table.y[complete]
    if len(y) > MOST_ROWS:
        rare = max(round(MOST_ROWS * y.mean()), min(y.sum(), LEAST_RARE_ROWS))
        order = np.random.default_rng(0).permutation(len(y))
        kept = [order[y[order] == 1][:rare], order[y[order] == 0][: MOST_ROWS - rare]]
        rows = np.sort(np.concatenate(kept))
        X, y = X[rows], y[rows]
    return X[:, np.ptp(X, axis=0) > 0], y


def make_peer(name: str, rare_rows: int, seed: int) -> Any:
    if name in ("ProWSyn", "polynom-fit-SMOTE"):
        import smote_variants

        logging.getLogger("smote_variants").setLevel(logging.ERROR)
        # Of polynom-fit-SMOTE's four topologies, the star is the default.
        variant = "ProWSyn" if name == "ProWSyn" else "polynom_fit_SMOTE_star"
        return getattr(smote_variants, variant)(random_state=seed)
    neighbours = min(5, rare_rows - 1)
    return {
        "random copies": RandomOverSampler(random_state=seed),
        "SMOTE": SMOTE(k_neighbors=neighbours, random_state=seed),
        "Borderline-SMOTE": BorderlineSMOTE(k_neighbors=neighbours, random_state=seed),
        "ADASYN": ADASYN(n_neighbors=neighbours, random_state=seed),
    }[name]


def resample(sampler: str, X: Floats, y: Ints, seed: int) -> tuple[Floats, Ints, bool]:
    """The training rows, and whether the sampler failed."""
    if sampler == NONE:
        return X, y, False
    if sampler in OURS:
        X_new, y_new = getattr(lvqfro, sampler)(random_state=seed, n_jobs=1).fit_resample(X, y)
        return X_new, y_new, False
    peer, scaler = make_peer(sampler, int(y.sum()), seed), MinMaxScaler().fit(X)
    try:
        X_new, y_new = peer.fit_resample(scaler.transform(X), y)
    except (ValueError, RuntimeError) as error:
        print(f"{sampler} failed on a fold: {error}", file=sys.stderr)
        return X, y, True
    return scaler.inverse_transform(X_new), y_new, False


def margins(X: Floats, y: Ints, X_test: Floats) -> Iterator[tuple[str, Floats]]:
    """Each classifier's scores for the test rows. Above zero means positive."""
    for name, model in (
        ("Logistic", LogisticRegression(max_iter=200)),
        ("RBF SVM", SVC(gamma="auto")),
    ):
        yield name, model.fit(X, y).decision_function(X_test)
    for name, model in (
        ("5-NN", KNeighborsClassifier(algorithm="brute")),
        ("Tree", DecisionTreeClassifier(min_samples_leaf=3, random_state=0)),
    ):
        yield name, model.fit(X, y).predict_proba(X_test)[:, 1] - 0.5
    lightgbm = import_extra("lightgbm", "bench")
    shape = {"num_leaves": 15, "max_bin": 63, "min_data_in_leaf": 10, "learning_rate": 0.15}
    options = {"objective": "binary", "verbose": -1, "num_threads": 1, **shape}
    booster = lightgbm.train(options, lightgbm.Dataset(X, y), num_boost_round=60)
    yield "LightGBM", booster.predict(X_test, raw_score=True)


def cross_validate(sampler: str, X: Floats, y: Ints) -> pd.DataFrame:
    """A row per classifier and repeat. Each carries the table's counts of troubled folds."""
    pooled: dict[tuple[str, int], Floats] = {}
    failed = unchanged = 0
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=1)
    for number, (train, test) in enumerate(folds.split(X, y)):
        X_new, y_new, raised = resample(sampler, X[train], y[train], number)
        failed += raised
        unchanged += not raised and len(y_new) == len(train)
        scale = StandardScaler().fit(X[train]).transform
        for classifier, margin in margins(scale(X_new), y_new, scale(X[test])):
            pooled.setdefault((classifier, number // FOLDS), np.empty(len(y)))[test] = margin
    rows = []
    for place, margin in pooled.items():
        decided = measure(y, (margin > 0).astype(int))
        ranked = 100 * roc_auc_score(y, margin), 100 * average_precision_score(y, margin)
        rows.append([*place, decided["gmean"], decided["f1"], *ranked, failed, unchanged])
    return pd.DataFrame(rows, columns=["classifier", "repeat", *METRICS, "failed", "unchanged"])


def score_table(name: str, samplers: list[str], rerun: list[str], cache: Path) -> pd.DataFrame:
    files = {sampler: cache / sampler / f"{name}.csv" for sampler in samplers}
    if missing := [s for s in samplers if s in rerun or not files[s].exists()]:
        X, y = load(name)
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            for sampler in missing:
                scores = cross_validate(sampler, X, y)
                locate(files[sampler]).write_bytes(scores.to_csv(index=False).encode())
        print(f"Scored {name}", file=sys.stderr)
    return pd.concat(pd.read_csv(files[s]).assign(Sampler=s, table=name) for s in samplers)


def report(raw: pd.DataFrame, title: str) -> str:
    raw = raw.assign(Score=raw[METRICS].mean(axis=1))
    by_table = raw.pivot_table("Score", "table", "Sampler")
    overall = raw.groupby("Sampler")[["Score", *METRICS]].mean()
    overall["Mean rank"] = by_table.round(9).rank(axis=1, ascending=False).mean()
    overall = overall.sort_values("Score", ascending=False)
    by_classifier = raw.pivot_table("Score", "Sampler", "classifier").loc[overall.index]
    parts = [
        f"## {len(by_table)} tables {title}",
        markdown_table(overall),
        "Score by classifier:",
        markdown_table(by_classifier),
    ]
    if JOINT in by_table and len(overall) > 1:
        parts += [
            f"{JOINT} against each other sampler, in tables. A tie is within {TIE} points.",
            markdown_table(duels(by_table[overall.index])),
        ]
    troubles = raw.groupby(["Sampler", "table"])[["failed", "unchanged"]].first()
    troubles = troubles.groupby("Sampler").sum().drop(NONE, errors="ignore")
    if len(troubles := troubles[troubles.any(axis=1)]):
        parts += [
            f"Folds, of {len(by_table) * FOLDS * REPEATS}, that trained on their untouched rows:",
            markdown_table(troubles.set_axis(["Raised an error", "Added no rows"], axis=1)),
        ]
    return "\n\n".join(parts) + "\n"


def duels(by_table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for other in by_table.columns.drop(JOINT):
        gains = by_table[JOINT] - by_table[other]
        losses = gains[gains < -TIE].sort_values()
        rows.append(
            {
                "Against": other,
                "Wins": (gains > TIE).sum(),
                "Ties": (gains.abs() <= TIE).sum(),
                "Losses": len(losses),
                "Mean gain": gains.mean(),
                "Standard error": gains.sem(),
                "Largest losses": ", ".join(f"{t} ({g:.1f})" for t, g in losses.head(3).items()),
            }
        )
    return pd.DataFrame(rows).set_index("Against")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names: dict[str, Any] = {"nargs": "+", "choices": SAMPLERS, "metavar": "NAME"}
    parser.add_argument("--samplers", **names, default=SAMPLERS, help="of: %(choices)s")
    parser.add_argument("--rerun", **names, default=[], help="samplers whose cache is out of date")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--cache", type=Path, help="folder of raw results, by sampler and table")
    parser.add_argument("--jobs", type=int, default=1, help="tables to score at once")
    options = parser.parse_args()
    samplers = list(dict.fromkeys(options.samplers + options.rerun))
    with tempfile.TemporaryDirectory() as scratch:
        for tables in options.tables:
            scores = Parallel(options.jobs)(
                delayed(score_table)(name, samplers, options.rerun, options.cache or Path(scratch))
                for name in TABLES[tables].split()
            )
            print(report(pd.concat(scores, ignore_index=True), TITLES[tables]), flush=True)


if __name__ == "__main__":
    main()
