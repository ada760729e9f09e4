"""Is the verdict true? It is compared with the gain on rows that the run never saw.

    pip install '.[bench]'
    python benchmarks/verdict.py [FOLDER ...] [--seeds 3] [--results verdicts.jsonl]

The tables are the untuned and the large ones of real_tables.py, those of numeric.py, the flights of
2013 up to several months, and any Parquet files in the folders. Their column `target` is 1 for the
rare class and 0 for the other, or a number.

For each table and seed, 60% of the rows go through `lvqfro.run`: 15,000 at most, or 150,000 of a
large table. LightGBM is then trained on the published table, on all real rows, and on those with
weights, and is scored on up to 40,000 unseen rows. For a number, its rescaled predictions compete
too. The true gain is the first model's lead over the best other one. Where the run has a group or
time column, the unseen rows are other groups or later rows: for flights, the next month.

Finished runs are kept in the results file, so the benchmark can be stopped and taken up again.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numeric
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from real_tables import LARGE, UNTUNED, flights, load
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, train_test_split

import lvqfro
from lvqfro.settings import Settings
from lvqfro.tasks.preview import preview

TARGET = "target"
TEST_ROWS = 40_000
MOST_ROWS = 15_000
MOST_LARGE_ROWS = 150_000
LARGE_TABLE_ROWS = 100_000  # in a folder
LARGE_GAIN = 2
LAST_MONTHS = (3, 5, 7, 9, 11)  # of the flights that a run gets

Rows = tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]
Case = Callable[[], Rows]


def is_numeric(table: pd.DataFrame) -> bool:
    return table[TARGET].nunique() > 2


def split_table(table: pd.DataFrame, seed: int, most: int) -> Rows:
    settings = {"rare": "auto"} if is_numeric(table) else {}
    settings |= {"time_column": "time"} if "time" in table else {}
    found = preview(table, TARGET, Settings(n_jobs=1, **settings)).split
    size = min(len(table) * 3 // 5, most)
    if found.time_column:
        table = table.sort_values(found.time_column, kind="stable")
    elif found.group_column:
        codes = table[found.group_column].factorize()[0]
        order = np.random.default_rng(seed).permutation(codes.max() + 1)[codes]
        table = table.iloc[np.argsort(order, kind="stable")]
        settings["group_column"] = found.group_column
    else:
        strata = None if is_numeric(table) else table[TARGET]
        table = pd.concat(
            train_test_split(table, train_size=size, stratify=strata, random_state=seed)
        )
    return table[:size].sort_index(), table[size : size + TEST_ROWS], settings


def cases(folders: list[Path], seed: int) -> Iterator[tuple[str, Case]]:
    """Each table's name, and a function that gives its training rows, unseen rows and settings."""

    def named(loader: Callable, name: str, most: int) -> Rows:
        X, y = loader(name)
        return split_table(X.assign(**{TARGET: y}), seed, most)

    def stored(path: Path) -> Rows:
        table = pd.read_parquet(path)
        is_large = len(table) >= LARGE_TABLE_ROWS
        return split_table(table, seed, MOST_LARGE_ROWS if is_large else MOST_ROWS)

    def flights_until(month: int, most: int) -> Rows:
        table = flights().dropna(subset="arr_delay").drop(columns="cancelled")
        table[TARGET], months = 1 * (table.pop("arr_delay") > 60), table.date.dt.month
        past = table[months <= month].sample(most, random_state=seed).sort_values("date")
        return past, table[months == month + 1], {"time_column": "date"}

    for month in LAST_MONTHS:
        yield f"flights to month {month}", partial(flights_until, month, MOST_ROWS)
    yield "flights to month 9, large", partial(flights_until, 9, MOST_LARGE_ROWS)
    for name in UNTUNED:
        yield name, partial(named, load, name, MOST_ROWS)
    for name in LARGE:
        yield name, partial(named, load, name, MOST_LARGE_ROWS)
    for name in numeric.TABLES:
        yield f"{name}, numeric", partial(named, numeric.load, name, MOST_ROWS)
    for path in sorted(path for folder in folders for path in folder.glob("*.parquet")):
        yield f"{path.parent.name}/{path.stem}", partial(stored, path)


def features(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """With text as categories and dates as numbers."""
    both = pd.concat([train, test], ignore_index=True).drop(columns=TARGET)
    for name, column in both.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            both[name] = (column - column.min()).dt.total_seconds()
        else:
            both[name] = column.astype(
                float if pd.api.types.is_numeric_dtype(column) else "category"
            )
    both.columns = [f"c{place}" for place in range(both.shape[1])]
    return both[: len(train)], both[len(train) :]


def ranking(train: pd.DataFrame, test: pd.DataFrame, class_weight: str | None = None) -> float:
    """The mean of ROC AUC and average precision."""
    X, X_test = features(train, test)
    model = LGBMClassifier(n_jobs=1, verbose=-1, force_col_wise=True, class_weight=class_weight)
    scores = model.fit(X, train[TARGET]).predict(X_test, raw_score=True)
    return 50 * (
        roc_auc_score(test[TARGET], scores) + average_precision_score(test[TARGET], scores)
    )


def gain_in_ranking(balanced: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> float:
    return ranking(balanced, test) - max(ranking(train, test), ranking(train, test, "balanced"))


def gain_in_error(
    balanced: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame, rare: str
) -> float:
    """In percent of the untouched table's balanced error."""
    model = LGBMRegressor(n_jobs=1, verbose=-1, force_col_wise=True)

    def predict(rows: pd.DataFrame, weights: np.ndarray | None = None) -> np.ndarray:
        X, X_test = features(rows, test)
        return model.fit(X, rows[TARGET], sample_weight=weights).predict(X_test)

    def error(predicted: np.ndarray) -> float:
        squares = (predicted - test[TARGET]) ** 2
        return squares.groupby(test.eval(f"{TARGET} {rare}")).mean().sum()

    is_rare = train.eval(f"{TARGET} {rare}").to_numpy()
    weights = np.where(is_rare, (~is_rare).sum() / is_rare.sum(), 1)
    folds = KFold(3, shuffle=True, random_state=0)
    unseen = cross_val_predict(model, features(train, test)[0], train[TARGET], cv=folds)
    line = np.polyfit(unseen, train[TARGET], 1, w=np.sqrt(weights))
    untouched = predict(train)
    best = min(map(error, (untouched, predict(train, weights), np.polyval(line, untouched))))
    return 100 * (best - error(predict(balanced))) / error(untouched)


def measure(case: Case, seed: int, n_jobs: int) -> dict[str, object]:
    train, test, settings = case()
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "train.parquet"), Path(folder, "out")
        train.to_parquet(source, index=False)
        start = time.process_time()
        manifest = lvqfro.run(source, TARGET, output, seed=seed, n_jobs=n_jobs, **settings).manifest
        seconds = time.process_time() - start
        used = [*manifest.features, TARGET]
        tables = lvqfro.read(output)[used], train[used], test[used].dropna(subset=TARGET)
    true = gain_in_error(*tables, manifest.rare) if manifest.rare else gain_in_ranking(*tables)
    return {
        "seed": seed,
        "over_time": bool(manifest.split.time_column),
        "is_large": manifest.stores_all_rows,
        "is_numeric": bool(manifest.rare),
        "cpu_seconds": seconds,
        "true": true,
        "evidence": manifest.evidence.model_dump(),
    }


def summarize(results: Path) -> None:
    runs = pd.json_normalize([json.loads(line) for line in results.read_text().splitlines()])
    runs["stated"], runs["outcome"] = runs["evidence.gain.mean"], runs["evidence.outcome"]
    runs["error"], runs["advised"] = runs["evidence.gain.error"], runs["evidence.advice.train_on"]
    by_table = runs.groupby("table")
    table = by_table[["stated", "error", "true", "cpu_seconds"]].mean().round(1)
    print(table.assign(outcomes=by_table.outcome.agg(", ".join)).to_string(), end="\n\n")
    helps, advised = runs.outcome == "helps", runs.advised == "balanced"
    loss, large = runs["true"] < 0, runs["true"] > LARGE_GAIN
    covered, every = abs(runs.stated - runs["true"]) <= 2 * runs.error, runs.seed >= 0
    for title, found, among in [
        ("'helps' that are true losses", loss, helps),
        ("The same on large tables", loss, helps & runs.is_large),
        ("The same for numeric targets", loss, helps & runs.is_numeric),
        ("Advised tables that are true losses", loss, advised),
        (f"True gains over {LARGE_GAIN} called 'helps'", helps, large),
        (f"True gains over {LARGE_GAIN} that are advised", advised, large),
        ("True gains within two errors of the stated one", covered, every),
        ("The same over time", covered, runs.over_time),
        ("'worse' that are true losses", loss, runs.outcome == "worse"),
    ]:
        print(f"{title}: {(found & among).sum()} of {among.sum()}")
    excess, ranked = runs.stated - runs["true"], ~runs.is_numeric
    for title, among in [
        ("classes", ranked),
        ("classes over time", ranked & runs.over_time),
        ("classes in large tables", ranked & runs.is_large),
        ("numeric targets", runs.is_numeric),
    ]:
        bias, distance = excess[among].mean(), excess[among].abs().mean()
        print(f"Stated minus true, for {title}: {bias:+.2f}, or {distance:.2f} without its sign")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=Path("verdicts.jsonl"))
    options = parser.parse_args()
    options.results.touch()
    stored = map(json.loads, options.results.read_text().splitlines())
    done = {(run["table"], run["seed"]) for run in stored}
    for seed in range(options.seeds):
        for name, case in cases(options.folders, seed):
            if (name, seed) not in done:
                run = {"table": name} | measure(case, seed, options.n_jobs)
                with options.results.open("a") as file:
                    print(json.dumps(run), file=file)
    summarize(options.results)


if __name__ == "__main__":
    main()
