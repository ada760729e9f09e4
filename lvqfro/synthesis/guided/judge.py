"""The judge sorts rows into the bins in which synthetic rows should be as common as their parents.

Histograms of single columns would miss the combinations that make a row look rare. So a small model
learns to imitate the teacher, and each leaf of its trees is a bin too.
"""

import numpy as np

from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.teacher import LIGHTGBM
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.boosting import lightgbm

LEAVES = 63
ROUNDS = 20
JUDGE = {
    "objective": "l2",
    "num_leaves": LEAVES,
    "learning_rate": 0.3,
    "min_data_in_leaf": 10,
    "max_bin": 31,
}
QUANTILES = (8, 64)  # a number falls into a coarse bin and a fine one
LEAF_WEIGHT = 0.3  # beside a column's bin, as the trees say much the same as each other


class Judge:
    """Its histograms are the trees and then the columns. Bins are numbered through all of them."""

    def __init__(
        self, neighbourhoods: Neighbourhoods, X: Floats, logits: Floats, seed: int
    ) -> None:
        """`logits` are the teacher's, for the rows of `X`."""
        self._columns = neighbourhoods.important_columns
        is_category = neighbourhoods.features.categorical
        categories = np.flatnonzero(is_category[self._columns]).tolist()
        parameters = LIGHTGBM | JUDGE | {"seed": seed % 2**31}
        rows = lightgbm.Dataset(
            X[:, self._columns], logits, categorical_feature=categories, params=parameters
        )
        self._trees = lightgbm.train(parameters, rows, ROUNDS)
        trees = self._trees.num_trees()

        # A column's bin is its coordinate times a scale. One more bin takes the nulls.
        self._binned_columns = []
        scales: list[int] = []
        sizes = [LEAVES] * trees
        for column in self._columns:
            if is_category[column]:
                self._binned_columns.append(column)
                scales.append(1)
                sizes.append(int(neighbourhoods.points[:, column].max()) + 2)
            else:
                self._binned_columns += [column] * len(QUANTILES)
                scales += QUANTILES
                sizes += [quantiles + 2 for quantiles in QUANTILES]
        self._scales = np.array(scales, np.float32)
        self._first_bins = (np.cumsum(sizes) - sizes).astype(np.int32)
        self.bin_weights = np.where(np.arange(sum(sizes)) < LEAVES * trees, LEAF_WEIGHT, 1)

    def bins(self, matrix: Floats, points: Floats) -> Ints:
        """(rows, histograms), for rows that are given both as features and as coordinates."""
        if not len(matrix):
            return np.empty((0, len(self._first_bins)), np.int32)
        leaves = self._trees.predict(matrix[:, self._columns], pred_leaf=True, num_threads=1)
        leaves = np.reshape(leaves, (len(matrix), -1))
        # A null lies at -1, and so falls into bin 0.
        of_columns = np.maximum(points.take(self._binned_columns, axis=1) * self._scales + 1, 0)
        bins = np.hstack([leaves, of_columns], dtype=np.int32, casting="unsafe")
        bins += self._first_bins
        return bins
