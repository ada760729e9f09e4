"""The model and the training step that the examples share."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import lvqfro


def new_model() -> Pipeline:
    encode_text = make_column_transformer(
        (
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    ).set_output(transform="pandas")
    return make_pipeline(encode_text, HistGradientBoostingClassifier(random_state=0))


def train_and_score(output: str, version: int, target: str) -> float:
    """Train on a version's balanced rows, and score on the real rows that it set aside.

    Never split the balanced rows for a test: new rows resemble their parents, so even pure noise
    would score well.
    """
    balanced = lvqfro.read(output, version)
    untouched = lvqfro.read(output, version, part="holdout")
    model = new_model().fit(balanced.drop(columns=target), balanced[target])
    predicted = model.predict(untouched.drop(columns=target))
    return float(balanced_accuracy_score(untouched[target], predicted))
