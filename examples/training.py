"""The training step that the examples share."""

from sklearn.metrics import average_precision_score

import lvqfro
from lvqfro.versions import Store


def train_and_score(output: str, version: int) -> float:
    """Train a version's best model, and give its average precision on the holdout."""
    return holdout_score(lvqfro.train(output, version), output, version)


def holdout_score(model, output: str, version: int) -> float:
    """For two classes. It is the average precision of the rarer one."""
    rows = lvqfro.read(output, version, part="holdout")
    labels = rows[Store(output).get(version).manifest.target]
    rare = labels.value_counts().idxmin()
    probabilities = model.predict_proba(rows)[:, list(model.classes_).index(rare)]
    return float(average_precision_score(labels == rare, probabilities))
