"""The training step that the examples share."""

import lightgbm
from sklearn.metrics import average_precision_score

import lvqfro


def train_and_score(output: str, version: int) -> float:
    """Train as a version of two classes advises, and give the average precision on its holdout."""
    X, y, weights = lvqfro.load(output, version, weights=True)
    X_validation, y_validation = lvqfro.load(output, version, part="validation")
    X_test, y_test = lvqfro.load(output, version, part="holdout")

    # It stops on a ranking metric, since the log loss of real rows would punish the balancing.
    settings = {"objective": "binary", "metric": "auc", "num_threads": 1, "verbose": -1}
    rows = lightgbm.Dataset(X, y, weight=weights)
    validation = rows.create_valid(X_validation, y_validation)
    model = lightgbm.train(settings | {"early_stopping_round": 20}, rows, 500, [validation])
    return float(average_precision_score(y_test, model.predict(X_test)))
