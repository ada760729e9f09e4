"""The sampler in a Pipeline, with no Prefect: python examples/sklearn_pipeline.py"""

from pathlib import Path

import pandas as pd
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from lvqfro import GuidedLVQFRO


def cross_validate(X: pd.DataFrame, y: pd.Series, *samplers: object) -> float:
    # imbalanced-learn's Pipeline resamples only when it fits, so each test fold stays untouched.
    model = make_pipeline(*samplers, LGBMClassifier(n_jobs=1, verbose=-1))
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return float(cross_val_score(model, X, y, cv=folds, scoring="roc_auc").mean())


if __name__ == "__main__":
    X = pd.read_csv(Path(__file__).with_name("flights.csv"))
    y = X.pop("arrival")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    print(f"ROC AUC as it is: {cross_validate(X, y):.3f}")
    print(f"With GuidedLVQFRO: {cross_validate(X, y, GuidedLVQFRO(random_state=0)):.3f}")
