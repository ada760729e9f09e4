"""A small model that stands in for the teacher, which is too slow to ask about every candidate."""

import re

import numpy as np

from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.teacher import LIGHTGBM, bins_for
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.boosting import lightgbm

LEAVES = 63
ROUNDS = 40
JUDGE = {"objective": "l2", "num_leaves": LEAVES, "learning_rate": 0.3, "min_data_in_leaf": 10}
QUANTILES = (8, 64)  # a number falls into a coarse bin and a fine one
LEAF_WEIGHT = 0.15  # beside a column's bin, as the trees say much the same as each other


class Judge:
    """It gives each row a logit, and bins: its leaf in each tree, and its place in each column."""

    def __init__(
        self, neighbourhoods: Neighbourhoods, X: Floats, logits: Floats, seed: int
    ) -> None:
        self.neighbourhoods = neighbourhoods
        categorical = neighbourhoods.features.categorical
        X = X[:, neighbourhoods.important_columns]
        codes = np.flatnonzero(categorical[neighbourhoods.important_columns])
        parameters = LIGHTGBM | JUDGE | {"max_bin": bins_for(2 * X.shape[1]), "seed": seed % 2**31}
        rows = lightgbm.Dataset(X, logits, categorical_feature=codes.tolist(), params=parameters)
        self._trees = lightgbm.train(parameters, rows, ROUNDS)
        values = re.findall("^leaf_value=(.*)", self._trees.model_to_string(), re.MULTILINE)
        self._outputs = np.zeros((len(values), LEAVES))
        for outputs, own in zip(self._outputs, map(str.split, values), strict=True):
            outputs[: len(own)] = own

        # Per column and resolution: what its coordinate is multiplied by, and its number of bins.
        self._scales = [
            (place, 1, int(neighbourhoods.points[:, place].max()) + 2)
            if categorical[place]
            else (place, n, n + 2)
            for place in neighbourhoods.important_columns
            for n in QUANTILES[: 1 if categorical[place] else None]
        ]
        sizes = [LEAVES] * len(self._outputs) + [size for *_, size in self._scales]
        *self._starts, count = np.cumsum([0, *sizes])
        self.bin_weights = np.where(np.arange(count) < self._outputs.size, LEAF_WEIGHT, 1)

    def _leaves(self, matrix: Floats) -> Ints:
        if not len(matrix):
            return np.empty((0, len(self._outputs)), np.int32)
        leaves = self._trees.predict(
            matrix[:, self.neighbourhoods.important_columns], pred_leaf=True, num_threads=1
        )
        return np.reshape(leaves, (len(matrix), -1))

    def __call__(self, matrix: Floats, points: Floats) -> tuple[Floats, Ints]:
        """The logits and the bins of rows that are given both as features and as coordinates."""
        leaves = self._leaves(matrix)
        trees = leaves.shape[1]
        bins = np.empty((len(matrix), len(self._starts)), np.int32)
        bins[:, :trees] = leaves
        for n, (place, scale, _) in enumerate(self._scales, trees):
            bins[:, n] = np.maximum(points[:, place] * scale + 1, 0)  # a null is at -1
        bins += np.array(self._starts, np.int32)
        return self._outputs.take(bins[:, :trees]).sum(axis=1), bins
