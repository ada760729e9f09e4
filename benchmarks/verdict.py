"""Is the verdict true? It is compared with the gain on rows that the run never saw.

    python benchmarks/verdict.py FOLDER [--seeds 3] [--results verdicts.jsonl]

FOLDER holds Parquet tables whose column `target` is 1 for the rare class and 0 for the other. For
each table and seed, 60% of the rows (15,000 at most) go through `lvqfro.run` with the default
settings. LightGBM is then trained on the published table, on its real rows, and on those with
class weights, and ranks up to 40,000 of the other rows. The true gain is the first model's lead
over the better of the other two. Where lvqfro finds a group or time column, the unseen rows are
other groups or later rows, since that is what its verdict is about.

Finished runs are kept in the results file, so the benchmark can be stopped and taken up again.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split

import lvqfro
from lvqfro.settings import Settings
from lvqfro.tasks.preview import preview

TARGET, TEST_ROWS, LARGE_GAIN = "target", 40_000, 2


def split_table(path: Path, seed: int, most: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_parquet(path)
    found = preview(str(path), TARGET, Settings(n_jobs=1)).split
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


def measure(path: Path, seed: int, rows: int, n_jobs: int) -> dict[str, object]:
    train, test = split_table(path, seed, rows)
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "train.parquet"), Path(folder, "out")
        train.to_parquet(source, index=False)
        start = time.process_time()
        manifest = lvqfro.run(
            source, TARGET, output, seed=seed, n_jobs=n_jobs, allow_worse=True
        ).manifest
        seconds = time.process_time() - start
        balanced = lvqfro.read(output)
    return {
        "table": path.stem,
        "seed": seed,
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
    by_table = runs.groupby("table")
    table = by_table[["stated", "true", "cpu_seconds"]].mean().round(1)
    print(table.assign(outcomes=by_table.outcome.agg(", ".join)).to_string(), end="\n\n")
    helps, large = runs.outcome == "helps", runs["true"] > LARGE_GAIN
    print(f"Runs: {len(runs)}")
    print(f"'helps' that are true losses: {(helps & (runs['true'] < 0)).sum()} of {helps.sum()}")
    print(f"True gains over {LARGE_GAIN} called 'helps': {(helps & large).sum()} of {large.sum()}")
    print(
        f"Tables stopped as worse: {runs.table[runs.outcome == 'worse'].nunique()} of {len(table)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=15_000)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--results", type=Path, default=Path("verdicts.jsonl"))
    options = parser.parse_args()
    options.results.touch()
    stored = map(json.loads, options.results.read_text().splitlines())
    done = {(run["table"], run["seed"]) for run in stored}
    for seed in range(options.seeds):
        for path in sorted(options.folder.glob("*.parquet")):
            if (path.stem, seed) not in done:
                run = measure(path, seed, options.rows, options.n_jobs)
                with options.results.open("a") as file:
                    print(json.dumps(run), file=file)
    summarize(options.results)


if __name__ == "__main__":
    main()
