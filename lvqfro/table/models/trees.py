"""LightGBM's trees as parts of a model that can be saved, loaded and served anywhere."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from lvqfro.table.arrays import Floats
from lvqfro.table.models.boosting import lightgbm

_TREE_START = re.compile(r"^Tree=\d+\n", re.MULTILINE)
_LEAF_VALUES = re.compile(r"(?<=^leaf_value=).*", re.MULTILINE)
_TREE_SIZES = re.compile(r"^tree_sizes=.*\n", re.MULTILINE)
_END_OF_TREES = "end of trees\n"


@dataclass(frozen=True)
class Blend:
    """A weighted sum of boosters' raw scores."""

    boosters: list[lightgbm.Booster]
    weights: list[float]
    intercept: float

    def __call__(self, X: Floats) -> Floats:
        scores = np.full(len(X), self.intercept, float)
        for booster, weight in zip(self.boosters, self.weights, strict=True):
            scores += weight * np.asarray(booster.predict(X, raw_score=True, num_threads=1))
        return scores

    def merged(self) -> "Blend":
        """The same sum as one booster, since the calls are most of what a single row costs.

        A booster may read only the first columns of the matrix that the widest one reads.
        """
        if not self.boosters:
            return self
        trees = []
        for booster, weight in zip(self.boosters, self.weights, strict=True):
            _, unweighted = _header_and_trees(booster)
            trees += [_scaled(tree, weight) for tree in unweighted]
        widest = max(self.boosters, key=lambda booster: booster.num_feature())
        header, _ = _header_and_trees(widest)
        header = _TREE_SIZES.sub("", header)  # the sizes are those of the old trees
        numbered = (f"Tree={number}\n{tree}" for number, tree in enumerate(trees))
        booster = load_booster("".join([header, *numbered, _END_OF_TREES]))
        return Blend([booster], [1.0], self.intercept)

    def __reduce__(self) -> tuple[Any, ...]:
        texts = [booster.model_to_string() for booster in self.boosters]
        return load_blend, (texts, self.weights, self.intercept)


def load_blend(boosters: list[str], weights: list[float], intercept: float) -> Blend:
    return Blend([load_booster(text) for text in boosters], weights, intercept)


def load_booster(text: str) -> lightgbm.Booster:
    with one_openmp_thread():
        return lightgbm.Booster(model_str=text)


def one_openmp_thread() -> AbstractContextManager[Any]:
    """Once OpenMP has started its pool of threads, a forked child hangs on using it."""
    limit: AbstractContextManager[Any] = _openmp().limit(limits=1)
    return limit


@cache
def _openmp() -> ThreadpoolController:
    """Finding the loaded libraries takes a while, so it is done once."""
    return ThreadpoolController().select(user_api="openmp")


def _header_and_trees(booster: lightgbm.Booster) -> tuple[str, list[str]]:
    """The parts of the booster's text, without the lines that number the trees."""
    text = booster.model_to_string().partition(_END_OF_TREES)[0]
    header, *trees = _TREE_START.split(text)
    return header, trees


def _scaled(tree: str, weight: float) -> str:
    """The tree's text, with its leaves' values multiplied by the weight."""

    def scale(line: re.Match[str]) -> str:
        leaves = [float(value) * weight for value in line[0].split()]
        return " ".join(map(repr, leaves))

    return _LEAF_VALUES.sub(scale, tree)
