"""Train on an output's latest version, and log it in MLflow: python examples/log_to_mlflow.py OUT

The version needs a holdout, as examples/rebalance_then_train.py makes it.
"""

import os
import sys

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true")

import mlflow
import mlflow.sklearn
from mlflow.data.dataset_source_registry import resolve_dataset_source
from mlflow.data.meta_dataset import MetaDataset
from training import holdout_score

import lvqfro
from lvqfro.versions import Store, Version

# A serving image needs these, and lvqfro itself without its other dependencies.
SERVING = ["lightgbm", "pandas", "pyarrow", "scikit-learn"]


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
        model = lvqfro.train(output, latest.number)
        mlflow.log_metric("holdout_average_precision", holdout_score(model, output, latest.number))
        mlflow.sklearn.log_model(
            model, name="model", serialization_format="cloudpickle", pip_requirements=SERVING
        )
