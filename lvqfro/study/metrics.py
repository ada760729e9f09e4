"""The paper's seven metrics (Eqs. 12 to 16)."""

import math

import numpy as np

from lvqfro.table.arrays import Ints

# Each metric's column name and title.
METRICS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "specificity": "Specificity",
    "recall": "Recall",
    "f1": "F1",
    "gmean": "G-mean",
    "auc": "AUC",
}
# The three that weigh both kinds of error.
OVERALL = ["f1", "gmean", "auc"]


def measure(truth: Ints, predicted: Ints) -> dict[str, float]:
    """The metrics in percent, for labels of 0 and 1. `truth` holds both."""
    tn, fp, fn, tp = np.bincount(2 * truth + predicted, minlength=4).tolist()
    recall = tp / (tp + fn)
    specificity = tn / (tn + fp)
    shares = {
        "accuracy": (tp + tn) / len(truth),
        "precision": tp / (tp + fp) if tp else 0.0,
        "specificity": specificity,
        "recall": recall,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "gmean": math.sqrt(recall * specificity),
        "auc": (recall + specificity) / 2,  # Eq. 16 is balanced accuracy, not a ROC curve's area
    }
    return {name: 100 * share for name, share in shares.items()}
