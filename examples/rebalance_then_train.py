"""Rebalance, then train, as one flow: python examples/rebalance_then_train.py"""

import os
from pathlib import Path

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")  # no telemetry

from prefect import flow, task
from training import train_and_score

from lvqfro.flows import rebalance

train = task(train_and_score, name="train")


@flow(log_prints=True)
def rebalance_then_train(source: Path, target: str, output: Path) -> float:
    result = rebalance(source, target, output, {"holdout": 0.25})
    score = train(result.output, result.version)
    print(f"Version {result.version}: average precision {score:.3f} on the holdout")
    return score


if __name__ == "__main__":
    table = Path(__file__).with_name("hypothyroid.csv")
    rebalance_then_train(table, "diagnosis", Path("out/then-train").absolute())
