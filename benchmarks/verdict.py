"""Is the verdict true? It is compared with the gain on rows that the run never saw.

    pip install '.[bench]'
    python benchmarks/verdict.py [FOLDER] [--seeds 3] [--rows 15000] [--results verdicts.jsonl]

The tables are the untuned ones of real_tables.py, any Parquet files in FOLDER whose column `target`
is 1 for the rare class and 0 for the other, and the flights of 2013 up to several months.

For each table and seed, 60% of the rows go through `lvqfro.run`. LightGBM is then trained on the
published table, on its real rows, and on those with class weights, and ranks up to 40,000 unseen
rows. The true gain is the first model's lead over the better of the other two. Where the run has a
group or time column, the unseen rows are other groups or later rows: for flights, the next month.

Finished runs are kept in the results file, so the benchmark can be stopped and taken up again.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from real_tables import UNTUNED, flights, load
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split

import lvqfro
from lvqfro.settings import Settings
from lvqfro.tasks.preview import preview

TARGET = "target"
TEST_ROWS = 40_000
LARGE_GAIN = 2
LAST_MONTHS = (3, 5, 7, 9, 11)  # of the flights that a run gets

Rows = tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]
Case = Callable[[], Rows]


def split_table(table: pd.DataFrame, seed: int, most: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    found = preview(table, TARGET, Settings(n_jobs=1)).split
    size = min(len(table) * 3 // 5, most)
    if found.time_column:
        table = table.sort_values(found.time_column, kind="stable")
    elif found.group_column:
        codes = table[found.group_column].factorize()[0]
        order = np.random.default_rng(seed).permutation(codes.max() + 1)[codes]
        table = table.iloc[np.argsort(order, kind="stable")]
    else:
        table = pd.concat(
            train_test_split(table, train_size=size, stratify=table[TARGET], random_state=seed)
        )
    return table[:size].sort_index(), table[size : size + TEST_ROWS]


def cases(folder: Path | None, seed: int, most: int) -> Iterator[tuple[str, Case]]:
    """Each table's name, and a function that gives its training rows, unseen rows and settings."""

    def named(name: str) -> Rows:
        X, y = load(name)
        return *split_table(X.assign(**{TARGET: y}), seed, most), {}

    def stored(path: Path) -> Rows:
        return *split_table(pd.read_parquet(path), seed, most), {}

    def flights_until(month: int) -> Rows:
        table = flights().dropna(subset="arr_delay").drop(columns="cancelled")
        table[TARGET], months = 1 * (table.pop("arr_delay") > 60), table.date.dt.month
        past = table[months <= month].sample(most, random_state=seed).sort_values("date")
        return past, table[months == month + 1], {"time_column": "date"}

    for month in LAST_MONTHS:
        yield f"flights to month {month}", partial(flights_until, month)
    for name in UNTUNED:
        yield name, partial(named, name)
    for path in sorted(folder.glob("*.parquet")) if folder else []:
        yield path.stem, partial(stored, path)


def ranking(train: pd.DataFrame, test: pd.DataFrame, class_weight: str | None = None) -> float:
    """The mean of ROC AUC and average precision, with text as categories and dates as numbers."""
    both = pd.concat([train, test], ignore_index=True).drop(columns=TARGET)
    for name, column in both.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            both[name] = (column - column.min()).dt.total_seconds()
        else:
            both[name] = column.astype(
                float if pd.api.types.is_numeric_dtype(column) else "category"
            )
    both.columns = [f"c{place}" for place in range(both.shape[1])]
    model = LGBMClassifier(n_jobs=1, verbose=-1, force_col_wise=True, class_weight=class_weight)
    scores = model.fit(both[: len(train)], train[TARGET]).predict(
        both[len(train) :], raw_score=True
    )
    return 50 * (
        roc_auc_score(test[TARGET], scores) + average_precision_score(test[TARGET], scores)
    )


def measure(case: Case, seed: int, n_jobs: int) -> dict[str, object]:
    train, test, settings = case()
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "train.parquet"), Path(folder, "out")
        train.to_parquet(source, index=False)
        start = time.process_time()
        manifest = lvqfro.run(
            source, TARGET, output, seed=seed, n_jobs=n_jobs, allow_worse=True, **settings
        ).manifest
        seconds = time.process_time() - start
        used = [*manifest.features, TARGET]
        balanced, train, test = lvqfro.read(output)[used], train[used], test[used]
    return {
        "seed": seed,
        "over_time": bool(manifest.split.time_column),
        "cpu_seconds": seconds,
        "balanced": ranking(balanced, test),
        "untouched": ranking(train, test),
        "weighted": ranking(train, test, "balanced"),
        "evidence": manifest.evidence.model_dump(),
    }


def summarize(results: Path) -> None:
    runs = pd.json_normalize([json.loads(line) for line in results.read_text().splitlines()])
    runs["true"] = runs.balanced - runs[["untouched", "weighted"]].max(axis=1)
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
        ("Advised tables that are true losses", loss, advised),
        (f"True gains over {LARGE_GAIN} called 'helps'", helps, large),
        (f"True gains over {LARGE_GAIN} that are advised", advised, large),
        ("True gains within two errors of the stated one", covered, every),
        ("The same over time", covered, runs.over_time),
        ("Stopped as worse", runs.outcome == "worse", every),
    ]:
        print(f"{title}: {(found & among).sum()} of {among.sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=15_000)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=Path("verdicts.jsonl"))
    options = parser.parse_args()
    options.results.touch()
    stored = map(json.loads, options.results.read_text().splitlines())
    done = {(run["table"], run["seed"]) for run in stored}
    for seed in range(options.seeds):
        for name, case in cases(options.folder, seed, options.rows):
            if (name, seed) not in done:
                run = {"table": name} | measure(case, seed, options.n_jobs)
                with options.results.open("a") as file:
                    print(json.dumps(run), file=file)
    summarize(options.results)


if __name__ == "__main__":
    main()
