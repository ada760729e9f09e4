"""What the large-table shortcuts cost on the flights table, in points of the score.

python benchmarks/shortcuts.py [--rows 100000] [--seeds 5]
"""

import argparse
from contextlib import ExitStack
from unittest.mock import patch

import pandas as pd
from flights import TARGET, load_flights, score_steps
from sklearn.model_selection import train_test_split

from lvqfro import LVQFRO, JointLVQFRO

BOUNDS = [
    "lvqfro.table.survey.OTHER_ROWS",
    "lvqfro.table.survey.OTHER_CELLS",
    "lvqfro.core.neighbours.EXACT_ROWS",
    "lvqfro.engine.rules.PARTITION_ROWS",
    "lvqfro.engine.rules.EXACT_MATCHES",
]


def costs(rows, seed):
    flights = load_flights(rows, seed)
    train, test = train_test_split(flights, stratify=flights[TARGET], random_state=seed)
    for sampler in (JointLVQFRO(random_state=seed), LVQFRO(random_state=seed)):
        usual = score_steps([sampler], train, test, seed)["Score"]
        with ExitStack() as lifted:
            for bound in BOUNDS:
                lifted.enter_context(patch(bound, 10**15))
            exact = score_steps([sampler], train, test, seed)["Score"]
        yield {"sampler": type(sampler).__name__, "exact": exact, "cost": exact - usual}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    found = pd.DataFrame(row for seed in range(options.seeds) for row in costs(options.rows, seed))
    print(found.groupby("sampler").agg(["mean", "sem"]).round(2).to_string())
