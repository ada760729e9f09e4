"""The model and the training step that the examples share."""

import lightgbm
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import average_precision_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import lvqfro
from lvqfro.versions import Store


def new_model() -> Pipeline:
    encode_text = make_column_transformer(
        (
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    ).set_output(transform="pandas")
    return make_pipeline(encode_text, lightgbm.LGBMClassifier(random_state=0, n_jobs=1, verbose=-1))


def train_and_score(output: str, version: int) -> float:
    """Train as a version of two classes advises, and give the average precision on its holdout.

    Early stopping and the test use real rows that were set aside. Never split the balanced table
    for either: new rows resemble their parents, so even pure noise would score well.
    """
    manifest = Store(output).get(version).manifest
    rare = min(manifest.classes, key=lambda count: count.before).label
    advice = manifest.evidence.advice if manifest.evidence else None

    def read(**which: str) -> tuple[pd.DataFrame, pd.Series]:
        X = lvqfro.read(output, version, **which)
        return X, X.pop(manifest.target).astype(str)

    X, y = read(rows="real" if advice and advice.train_on == "real" else "all")
    X_validation, y_validation = read(part="validation")
    X_test, y_test = read(part="holdout")

    encoder, classifier = new_model()
    classifier.fit(
        encoder.fit_transform(X),
        y == rare,
        sample_weight=y.map(advice.class_weights) if advice and advice.class_weights else None,
        eval_set=[(encoder.transform(X_validation), y_validation == rare)],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    probabilities = classifier.predict_proba(encoder.transform(X_test))[:, 1]
    return float(average_precision_score(y_test == rare, probabilities))
