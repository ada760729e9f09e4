"""The models that `lvqfro.train` returns.

Saved models name this module's classes. It may import only what a serving image has: NumPy, pandas,
pyarrow, scikit-learn and LightGBM.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from lvqfro.errors import InputError
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.expected import ExpectedValues
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.models.trees import Blend

BLOCK_ROWS = 20_000  # that one thread predicts at once
LEAST_PROBABILITY = 1e-6  # a forest gives exactly 0 and 1, whose logits are infinite


class TargetCodes(NamedTuple):
    """A category's share of one class, as a further column of the matrix."""

    place: int  # of the category's column
    shares: Floats  # by its code; the last entry is for a blank

    def __call__(self, matrix: Floats) -> Floats:
        codes = matrix[:, self.place]
        entries = np.where(np.isnan(codes), -1, codes).astype(np.intp)
        return np.asarray(self.shares[entries])


class ClassTrees(NamedTuple):
    """The calibrated logits of one class against the rest."""

    target_codes: list[TargetCodes]
    blend: Blend

    def __call__(self, matrix: Floats) -> Floats:
        shares = (codes(matrix) for codes in self.target_codes)
        return self.blend(np.column_stack([matrix, *shares]))


@dataclass(frozen=True)
class OwnModel:
    """The user's or the evidence's fitted model, which takes the matrix as a frame."""

    adapted: Any  # an `Adapted` or an `AdaptedRegressor`
    shape: FrameShape
    columns: Ints | None = None  # for each class, its label in what the model was given
    line: tuple[float, float] = (1.0, 0.0)  # the slope and intercept that rescale a value

    def frame(self, matrix: Floats) -> Any:
        if self.adapted.encode:
            return self.shape.frame_of_matrix(matrix)
        # A Pipeline is made for the source's own types.
        return self.shape.rows_of_matrix(matrix, self.shape.schema).to_pandas()

    def __call__(self, matrix: Floats) -> Floats:
        """Each row's value, or as (rows, classes) its logits, before any calibration."""
        if self.columns is None:
            return np.polyval(self.line, self.adapted.predict(self.frame(matrix)))
        probabilities = np.zeros((len(matrix), len(self.columns)))
        probabilities[:, self.adapted.classes_] = self.adapted.predict_proba(self.frame(matrix))
        probabilities = probabilities[:, self.columns]
        return np.asarray(logit(probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))


@dataclass(frozen=True)
class BlendedLogits:
    """Gives the logits of our own trees, as (rows, modelled classes)."""

    classes: list[ClassTrees]

    def __call__(self, matrix: Floats) -> Floats:
        blocks = np.array_split(matrix, len(matrix) // BLOCK_ROWS + 1)
        return np.vstack(list(thread_map(-1)(self._of_block, blocks)))

    def _of_block(self, matrix: Floats) -> Floats:
        return np.column_stack([trees(matrix) for trees in self.classes])


@dataclass(frozen=True)
class CalibratedLogits:
    """Gives another model's logits after a line for each class, as (rows, modelled classes)."""

    model: OwnModel
    modelled: Ints
    slopes: Floats
    intercepts: Floats

    def __call__(self, matrix: Floats) -> Floats:
        return np.asarray(self.model(matrix)[:, self.modelled] * self.slopes + self.intercepts)


def modelled_classes(classes: int, largest: int) -> Ints:
    """The classes that have logits of their own, against the rest. Of two, only the rarer has."""
    return np.array([1 - largest]) if classes == 2 else np.arange(classes)


def class_probabilities(logits: Floats, largest: int) -> Floats:
    """The probabilities as (rows, classes), from the logits of the modelled classes."""
    if logits.shape[1] == 1:
        logits = np.hstack([-logits, logits] if largest == 0 else [logits, -logits])
    probabilities = expit(logits)
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


class _Trained(BaseEstimator):  # type: ignore[misc]
    def __init__(self, shape: FrameShape, version: int, description: str) -> None:
        self.shape = shape
        self.version = version
        self.description = description

    @property
    def feature_names_in_(self) -> Any:
        return np.array(self.shape.schema.names, object)

    @property
    def n_features_in_(self) -> int:
        return len(self.shape.schema)

    def fit(self, X: Any, y: Any, **options: Any) -> NoReturn:
        """Refused, since a fit that did nothing would let cross-validation score seen rows."""
        raise InputError("This model is trained on a version. Call lvqfro.train to train anew.")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> "_Trained":
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of version {self.version}: {self.description}>"


class TrainedClassifier(ClassifierMixin, _Trained):  # type: ignore[misc]
    """Takes rows as the source has them, and gives calibrated probabilities and labels."""

    threshold_: float  # on the probability that a row is not of the largest class
    flagged_: float  # the share of unseen rows that reach it

    def __init__(
        self,
        shape: FrameShape,
        version: int,
        description: str,
        logits: BlendedLogits | CalibratedLogits,
        labels: Any,
        largest: int,
    ) -> None:
        super().__init__(shape, version, description)
        self.logits = logits
        self.classes_ = labels
        self.largest = largest

    @property
    def estimator_(self) -> Any:
        """The fitted library model inside, unless that is our blend."""
        if isinstance(self.logits, BlendedLogits):
            return None
        return self.logits.model.adapted.estimator_

    def predict_proba(self, X: Any) -> Floats:
        """As (rows, classes), in the order of `classes_`."""
        matrix = self.shape.model_input(X)
        if not len(matrix):
            return np.empty((0, len(self.classes_)))
        return class_probabilities(self.logits(matrix), self.largest)

    def predict(self, X: Any) -> Any:
        """The largest class, or the likeliest other one where the others reach `threshold_`."""
        others = self.predict_proba(X)
        others[:, self.largest] = 0
        is_flagged = others.sum(axis=1) >= self.threshold_
        return self.classes_[np.where(is_flagged, others.argmax(axis=1), self.largest)]


class TrainedRegressor(RegressorMixin, _Trained):  # type: ignore[misc]
    """Takes rows as the source has them, and predicts a numeric target."""

    def __init__(
        self,
        shape: FrameShape,
        version: int,
        description: str,
        model: OwnModel,
        expected: ExpectedValues,
    ) -> None:
        super().__init__(shape, version, description)
        self.model = model
        self.expected = expected

    @property
    def estimator_(self) -> Any:
        return self.model.adapted.estimator_

    def predict(self, X: Any) -> Floats:
        """As the verdict measured them, so they may lean towards the rare values."""
        matrix = self.shape.model_input(X)
        return self.model(matrix) if len(matrix) else np.empty(0)

    def predict_expected(self, X: Any) -> Floats:
        """Expected values, which add up to the right total."""
        return self.expected(self.predict(X))
