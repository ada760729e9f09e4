"""Train on an output's latest version, and log it in MLflow: python examples/log_to_mlflow.py OUT

The version needs a holdout and validation rows, as examples/rebalance_then_train.py makes them.
"""

import os
import sys

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true")

import mlflow
from mlflow.data.dataset_source_registry import resolve_dataset_source
from mlflow.data.meta_dataset import MetaDataset
from training import train_and_score

from lvqfro.versions import Store, Version


def log_version(version: Version) -> None:
    """Log a version as the active run's input. Its rows stay where they are."""
    manifest = version.manifest
    table = MetaDataset(
        resolve_dataset_source(str(version.folder / "data")),
        name=f"{manifest.target} v{version.number}",
        digest=manifest.run_key[:16],
    )
    mlflow.log_input(table, context="training", tags={"lvqfro.version": str(version.number)})
    mlflow.log_params({"lvqfro.method": manifest.method, "lvqfro.seed": manifest.seed})
    mlflow.log_text((version.folder / "report.html").read_bytes().decode(), "lvqfro/report.html")
    if evidence := manifest.evidence:
        mlflow.set_tags({"lvqfro.outcome": evidence.outcome, "lvqfro.verdict": evidence.verdict})
        mlflow.log_dict(evidence.model_dump(mode="json"), "lvqfro/evidence.json")


if __name__ == "__main__":
    output = sys.argv[1]
    latest = Store(output).get()
    with mlflow.start_run():
        log_version(latest)
        mlflow.log_metric("holdout_average_precision", train_and_score(output, latest.number))
