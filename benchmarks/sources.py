"""Time and memory for sources whose cost could grow faster than their size.

    python benchmarks/sources.py [WORD ...]

Each case runs in a process of its own. With words, only the cases that mention one are run.
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.storage import locate


def numbers(rows: int, columns: int = 3, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)
    table = {f"x{n}": random.normal(size=rows).round(4) for n in range(columns)}
    return pa.table(table | {"y": np.where(np.arange(rows) % 10, "no", "yes")})


def tiny_files(suffix: str, count: int, folder: Path) -> Path:
    write = pq.write_table if suffix == "parquet" else pyarrow.csv.write_csv
    for number in range(count):
        write(numbers(10, seed=number), folder / f"{number:04}.{suffix}")
    return folder


def plain_file(suffix: str, folder: Path) -> Path:
    table, path = numbers(300_000, 20), folder / f"plain.{suffix}"
    if suffix == "csv":
        pyarrow.csv.write_csv(table, path)
    else:
        table.to_pandas().to_json(path, orient="records", lines=True)
    return path


def long_texts(folder: Path) -> Path:
    notes = pa.array((f"{row:09} " * 2000 for row in range(60_000)), pa.string())
    pq.write_table(numbers(60_000).append_column("note", notes), folder / "long.parquet")
    return folder


def shared_value(folder: Path) -> Path:
    notes = pa.DictionaryArray.from_arrays(np.zeros(6000, np.int32), ["x" * 1_000_000])
    table = numbers(6000).append_column("note", notes)
    pq.write_table(table, folder / "shared.parquet", store_schema=False)  # read back as strings
    return folder


def stray_cell(folder: Path) -> Path:
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["x", "y"], *([n, n % 2] for n in range(200))]:
        book.active.append(row)
    book.active["CQ1048576"] = "stray"
    book.save(folder / "stray.xlsx")
    return folder


def endless_line(folder: Path) -> Path:
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"a" * 10**7) * 500)
    return folder


# What makes the source, and whether the whole run is measured or only the reading.
CASES: dict[str, tuple[Callable[[Path], Path], str]] = {
    "200 tiny CSV files": (partial(tiny_files, "csv", 200), "read"),
    "2,000 tiny CSV files": (partial(tiny_files, "csv", 2000), "read"),
    "200 tiny Parquet files": (partial(tiny_files, "parquet", 200), "read"),
    "2,000 tiny Parquet files": (partial(tiny_files, "parquet", 2000), "read"),
    "300,000 × 21, plain CSV": (partial(plain_file, "csv"), "read"),
    "300,000 × 21, plain JSON Lines": (partial(plain_file, "jsonl"), "read"),
    "A stray cell at CQ1048576": (stray_cell, "read"),
    "A gzip of one 5 GB line": (endless_line, "read"),
    "60,000 rows of 20 KB text": (long_texts, "read"),
    "6,000 rows that share 1 MB": (shared_value, "read"),
    "60,000 rows of 20 KB text, whole run": (long_texts, "run"),
    "6,000 rows that share 1 MB, whole run": (shared_value, "run"),
}


def read(source: str, scratch: Path) -> str:
    table = open_source(source, "y", Settings(), locate(scratch), {}).table
    rows = sum(len(batch) for block in table.blocks for batch in block.batches())
    return f"{rows:,} rows, blocks: {len(table.blocks)}"


def run(source: str, scratch: Path) -> str:
    from lvqfro.tasks import direct  # only here, as importing it takes memory

    return direct.run(source, "y", scratch).status


def measure(action: str, source: str, scratch: str) -> None:
    start = time.process_time()
    try:
        outcome = {"read": read, "run": run}[action](source, Path(scratch))
    except InputError:
        outcome = "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in kB
    print(json.dumps([time.process_time() - start, peak, outcome]))


def in_child(*arguments: str) -> str:
    """A child inherits its parent's peak memory, so the parent does none of the work."""
    return subprocess.check_output([sys.executable, __file__, *arguments], text=True)


def main(words: list[str]) -> None:
    print("| Source | CPU seconds | Peak MB | Outcome |\n|---|---|---|---|")
    for name, (_, action) in CASES.items():
        if not words or any(word in name for word in words):
            with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
                source = in_child("--make", name, folder).strip()
                seconds, peak, outcome = json.loads(in_child("--measure", action, source, scratch))
            print(f"| {name} | {seconds:.1f} | {peak:,.0f} | {outcome} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--make", name, folder]:
            print(CASES[name][0](Path(folder)))
        case ["--measure", *arguments]:
            measure(*arguments)
        case words:
            main(words)
