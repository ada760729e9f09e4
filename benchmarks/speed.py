"""Speed and memory beside peers, in one run. Prints a Markdown table.

    pip install '.[bench]'
    python benchmarks/speed.py [guided] [commands] [large] [chain] [shapes] [narrow]
        [joint] [scaling]

Each figure is the best of three runs or more, with both sides warm and taking turns. `large`,
`chain`, `shapes` and `narrow` run once. The chain needs about 13 GB of free temporary space.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from imblearn.over_sampling import SMOTE, SMOTENC
from lightgbm import LGBMClassifier
from real_tables import load

import lvqfro
from lvqfro import LVQFRO, GuidedLVQFRO, JointLVQFRO, TeacherClassifier, evaluate

COMMAND = [sys.executable, "-m", "lvqfro"]
# On Linux a child's peak includes what it inherits, so a small launcher stands between us.
PEAK_OF = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def floats(rows, columns, share, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(np.int64)
    X = rng.standard_normal((rows, columns))
    X[y == 1] += 0.5
    return X, y


def mixed(rows, share):
    X, y = floats(rows, 20, share)
    rng, frame = np.random.default_rng(1), pd.DataFrame(X).add_prefix("number")
    for place in range(10):
        levels = [f"level {level}" for level in range(3 + place)]
        frame[f"category{place}"] = pd.Categorical(rng.choice(levels, rows))
    return frame, y


def best_times(works, repeats=5):
    times = {name: [] for name in works}
    for _ in range(repeats):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: min(found) for name, found in times.items()}


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def as_fast(work, seconds, peer, peer_seconds):
    ratio = f"{peer_seconds / seconds:.1f} × as fast"
    row(work, f"{seconds:.2f} s", f"{peer}: {peer_seconds:.2f} s", ratio)


def of_the_time(work, seconds, peer, peer_seconds, memory=""):
    ratio = f"{seconds / peer_seconds:.1f} × the time"
    row(work, f"{seconds:.2f} s{memory}", f"{peer}: {peer_seconds:.2f} s", ratio)


def guided():
    """On real tables. SMOTENC refuses nulls, so it gets them filled."""
    sampler = GuidedLVQFRO(random_state=0)
    for title, name, rows in (
        ("hotel stays", "modeldata/hotel_rates", 13_000),
        ("flights", "flights", 90_000),
    ):
        X, y = load(name)
        chosen = np.random.default_rng(0).choice(len(X), rows, replace=False)
        X, y = X.iloc[chosen].reset_index(drop=True), y[chosen]
        filled, case = X.fillna(X.median(numeric_only=True)), f"{rows:,} × {X.shape[1]} {title}"
        works = {
            "SMOTENC": partial(SMOTENC("auto").fit_resample, filled, y),
            "guided": partial(sampler.fit_resample, X, y),
            "evaluate": partial(evaluate, X, y),
            "teacher": partial(TeacherClassifier().fit, X, y),
            "LightGBM": partial(LGBMClassifier(verbose=-1).fit, X, y),
        }
        times = best_times(works, 4)
        as_fast(f"`GuidedLVQFRO`, {case}", times["guided"], "SMOTENC", times["SMOTENC"])
        of_the_time("`evaluate` on them", times["evaluate"], "The sampler", times["guided"])
        of_the_time("`TeacherClassifier` on them", times["teacher"], "LightGBM", times["LightGBM"])


def joint():
    ours = [JointLVQFRO(random_state=0), LVQFRO(random_state=0)]
    cases = [
        ("1M × 30, 1% minority", partial(floats, 1_000_000, 30, 0.01), SMOTE(), 7),
        ("1M × 30, 10% minority", partial(floats, 1_000_000, 30, 0.1), SMOTE(), 3),
        ("200,000 × 30 mixed, 2% minority", partial(mixed, 200_000, 0.02), SMOTENC("auto"), 3),
    ]
    for case, make, peer, repeats in cases:
        X, y = make()
        for sampler in (peer, *ours):
            sampler.fit_resample(X[:20_000], y[:20_000])
        works = {type(s).__name__: partial(s.fit_resample, X, y) for s in (peer, *ours)}
        (peer_name, peer_time), *times = best_times(works, repeats).items()
        for name, seconds in times:
            as_fast(f"`{name}`, {case}", seconds, peer_name, peer_time)


def large():
    """Beside the training that its output is for."""
    X, y = floats(1_000_000, 30, 0.01)
    sampler, model = GuidedLVQFRO(random_state=0), LGBMClassifier(verbose=-1)
    balanced = sampler.fit_resample(X, y)
    works = {"ours": partial(sampler.fit_resample, X, y), "training": partial(model.fit, *balanced)}
    ours, training = best_times(works, 1).values()
    of_the_time("`GuidedLVQFRO`, 1M × 30, 1% minority", ours, "LightGBM on its output", training)


def scaling():
    small = floats(200_000, 30, 0.01)
    for case, shape in (("rows", (2_000_000, 30)), ("columns", (200_000, 300))):
        large = floats(*shape, 0.01)
        for sampler in (JointLVQFRO(random_state=0), LVQFRO(random_state=0)):
            sampler.fit_resample(*small)
            works = {n: partial(sampler.fit_resample, *t) for n, t in enumerate((small, large))}
            before, after = best_times(works).values()
            name = f"`{type(sampler).__name__}`, ten times the {case}"
            of_the_time(name, after, "200,000 × 30", before)


def write_source(path, millions, columns=30):
    schema = pa.schema({**{f"x{n}": pa.float64() for n in range(columns)}, "y": pa.int64()})
    with pq.ParquetWriter(path, schema, use_dictionary=["y"]) as writer:
        for seed in range(millions):
            X, y = floats(1_000_000, columns, 0.01, seed)
            writer.write_table(pa.table([*X.T.copy(), y], schema=schema))


def run_chain(source, *more):
    """The seconds and peak gigabytes of a whole command."""
    output, start = source.with_name("out"), time.perf_counter()
    options = "--target", "y", "--output", output, "--direct", *more
    command = [sys.executable, "-c", PEAK_OF, *COMMAND, "run", source, *options]
    peak = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - start
    shutil.rmtree(output)
    return seconds, int(peak) * 1024 / 1e9


def copy_with_pyarrow(source, output, **options):
    """Read the source, and write and flush it."""
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(output, file.schema_arrow, **options) as writer:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            writer.write_table(table)
    with open(output, "rb") as written:
        os.fsync(written.fileno())
    output.unlink()


def chain():
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "1.parquet"), Path(name, "10.parquet")
        write_source(small, 1)
        write_source(large, 10)
        run_chain(small)
        # pyarrow's default, a dictionary for every column, is far slower and would flatter us.
        copy = partial(copy_with_pyarrow, large, Path(name, "copy.parquet"), use_dictionary=["y"])
        # On a virtual machine, a first copy pays for memory that later ones reuse, so both count.
        (first,) = best_times({"copy": copy}, 1).values()
        (best,) = best_times({"copy": copy}, 3).values()
        for more in (["--no-evaluate"], [], ["--no-evaluate", "--method", "joint"]):
            seconds, peak = run_chain(large, *more)
            work = " ".join(["The chain, 10M × 30", *more])
            of_the_time(work, seconds, "pyarrow's first copy", first, f", {peak:.2f} GB")
            of_the_time(work, seconds, "pyarrow's best copy", best)


def shapes():
    """Default runs on a wide table and on one with many classes, beside one default LightGBM."""
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(10_000, 1_000)).round(3)
    is_rare = wide[:, 0] + wide[:, 1] * wide[:, 2] + rng.normal(size=len(wide)) > 2.8
    tall = rng.normal(size=(30_000, 20)).round(3)
    utilities = tall @ rng.normal(0, 0.5, (20, 30)) + rng.gumbel(size=(len(tall), 30))
    classes = (utilities - np.append(0, np.linspace(4, 6, 29))).argmax(axis=1)
    for case, X, y in (
        ("10,000 × 1,000", wide, is_rare),
        ("30,000 × 20, 30 classes", tall, classes),
    ):
        table = pd.DataFrame(X).add_prefix("x").assign(y=y.astype(str))
        with tempfile.TemporaryDirectory() as output:
            works = {
                "ours": partial(lvqfro.run, table, "y", output),
                "LightGBM": partial(LGBMClassifier(verbose=-1).fit, X, y),
            }
            times = best_times(works, 1)
        of_the_time(f"A default run, {case}", times["ours"], "LightGBM", times["LightGBM"])


def narrow():
    with tempfile.TemporaryDirectory() as name:
        write_source(source := Path(name, "100.parquet"), 100, columns=3)
        seconds, peak = run_chain(source, "--no-evaluate")
        row("The chain, 100M × 3", f"{seconds:.0f} s, {peak:.2f} GB", "", "")


def commands():
    """Beside the import that any script with SMOTE starts with."""
    with tempfile.TemporaryDirectory() as output:
        source = Path(__file__).parent.parent / "examples" / "flights.csv"
        run = [*COMMAND, "run", source, "--target", "arrival", "--output", output]
        quick = [*run, "--no-evaluate"]
        lines = {
            "import": [sys.executable, "-c", "import imblearn.over_sampling"],
            "`lvqfro run`, 12,000 rows": [*run, "--force"],
            "The same with `--direct`": [*run, "--force", "--direct"],
            "The same with `--direct --no-evaluate`": [*quick, "--force", "--direct"],
            "An unchanged night": quick,
            "An unchanged night with `--direct`": [*quick, "--direct"],
            "`lvqfro.load`": [sys.executable, "-c", f"import lvqfro; lvqfro.load({output!r})"],
            "`lvqfro path`": [*COMMAND, "path", output],
        }
        call = partial(subprocess.run, check=True, capture_output=True)
        times = best_times({name: partial(call, line) for name, line in lines.items()}, 4)
        importing = times.pop("import")
        for name, seconds in times.items():
            of_the_time(name, seconds, "Importing imbalanced-learn", importing)


if __name__ == "__main__":
    every = guided, commands, large, chain, shapes, narrow, joint, scaling
    sections = {section.__name__: section for section in every}
    row("Work", "lvqfro", "Beside", "Ratio")
    row(*["---"] * 4)
    for name in sys.argv[1:] or sections:
        sections[name]()
