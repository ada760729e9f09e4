"""Speed and memory beside peers, in one run. Prints a Markdown table.

    python benchmarks/speed.py [samplers] [guided] [scaling] [flow] [narrow] [commands]

Each figure is the best of three runs or more, with both sides warm and taking turns. The guided
method and the chain run once. The chain needs about 13 GB of free space in the temporary folder.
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

from lvqfro import LVQFRO, GuidedLVQFRO, JointLVQFRO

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


def samplers():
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
            against = f"{peer_name} {peer_time:.2f} s"
            row(
                f"`{name}`, {case}",
                f"{seconds:.2f} s",
                against,
                f"{peer_time / seconds:.1f} × as fast",
            )


def guided():
    """Beside the training that its output is for."""
    X, y = floats(1_000_000, 30, 0.01)
    sampler, model = GuidedLVQFRO(random_state=0), LGBMClassifier(verbose=-1)
    balanced = sampler.fit_resample(X, y)
    works = {"ours": partial(sampler.fit_resample, X, y), "training": partial(model.fit, *balanced)}
    ours, training = best_times(works, 1).values()
    beside = f"training LightGBM on its output: {training:.1f} s"
    row(
        "`GuidedLVQFRO`, 1M × 30, 1% minority",
        f"{ours:.1f} s",
        beside,
        f"{ours / training:.1f} × the time",
    )


def scaling():
    small = floats(200_000, 30, 0.01)
    for case, shape in (("rows", (2_000_000, 30)), ("columns", (200_000, 300))):
        large = floats(*shape, 0.01)
        for sampler in (JointLVQFRO(random_state=0), LVQFRO(random_state=0)):
            sampler.fit_resample(*small)
            works = {n: partial(sampler.fit_resample, *t) for n, t in enumerate((small, large))}
            before, after = best_times(works).values()
            name = f"`{type(sampler).__name__}`, ten times the {case}"
            row(
                name,
                f"{after:.2f} s",
                f"200,000 × 30: {before:.2f} s",
                f"{after / before:.1f} × the time",
            )


def write_source(path, millions, columns=30):
    schema = pa.schema({**{f"x{n}": pa.float64() for n in range(columns)}, "y": pa.int64()})
    with pq.ParquetWriter(path, schema, use_dictionary=["y"]) as writer:
        for seed in range(millions):
            X, y = floats(1_000_000, columns, 0.01, seed)
            writer.write_table(pa.table([*X.T.copy(), y], schema=schema))


def run_chain(source, method):
    """The seconds and peak gigabytes of a whole command."""
    output, start = source.with_name("out"), time.perf_counter()
    options = "--target", "y", "--output", output, "--direct", "--no-evaluate", "--method", method
    command = [sys.executable, "-c", PEAK_OF, *COMMAND, "run", source, *options]
    peak = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - start
    shutil.rmtree(output)
    return seconds, int(peak) * 1024 / 1e9


def copy_with_pyarrow(source, output, **options):
    """Read the source, and write and flush as many rows as the balanced table has."""
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(output, file.schema_arrow, **options) as writer:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            writer.write_table(table)
            writer.write_table(table.slice(0, int(0.98 * len(table))))
    with open(output, "rb") as written:
        os.fsync(written.fileno())
    output.unlink()


def flow():
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "1.parquet"), Path(name, "10.parquet")
        write_source(small, 1)
        write_source(large, 10)
        run_chain(small, "joint")
        # pyarrow's default, a dictionary for every column, is far slower and would flatter us.
        copy = partial(copy_with_pyarrow, large, Path(name, "copy.parquet"), use_dictionary=["y"])
        (baseline,) = best_times({"copy": copy}, 1).values()
        for method in ("joint", "guided"):
            seconds, peak = run_chain(large, method)
            ours, ratio = f"{seconds:.1f} s, {peak:.2f} GB", f"{seconds / baseline:.1f} × the time"
            row(f"The chain with `{method}`, 10M × 30", ours, f"pyarrow: {baseline:.1f} s", ratio)


def narrow():
    with tempfile.TemporaryDirectory() as name:
        write_source(source := Path(name, "100.parquet"), 100, columns=3)
        seconds, peak = run_chain(source, "guided")
        row("The chain with `guided`, 100M × 3", f"{seconds:.0f} s, {peak:.2f} GB", "", "")


def commands():
    with tempfile.TemporaryDirectory() as output:
        source = Path(__file__).parent.parent / "examples" / "hypothyroid.csv"
        options = "--target", "diagnosis", "--output", output, "--direct", "--no-evaluate"
        call = partial(subprocess.run, check=True, capture_output=True)
        call([*COMMAND, "run", source, *options])
        works = {
            "`lvqfro --help`": partial(call, [*COMMAND, "--help"]),
            "`lvqfro path`": partial(call, [*COMMAND, "path", output]),
        }
        for name, seconds in best_times(works, 9).items():
            row(name, f"{seconds:.2f} s", "", "")


if __name__ == "__main__":
    sections = {
        section.__name__: section for section in (samplers, guided, scaling, flow, narrow, commands)
    }
    row("Work", "lvqfro", "Beside", "Ratio")
    row(*["---"] * 4)
    for name in sys.argv[1:] or sections:
        sections[name]()
