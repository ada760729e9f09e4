"""Sum up a class's many long rules in a few short ones, by sequential covering.

A short rule covers each stored rule whose conditions lie inside its own. It grows by one
condition at a time, to hold many of the real rows not yet covered and little of the source.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lvqfro.report.conditions import interval, source_share
from lvqfro.report.rule_files import Array, StoredRules

MOST_CONDITIONS = 3
# Covering more of a class than this earns nothing, or one vague rule would swallow the rest.
ENOUGH_SHARE = 1 / 3
LEAST_SHARE = 1e-6  # the profile rounds smaller ones to 0
LEAST_IMPROVEMENT = 1.05  # what another condition must multiply the score by
# Conditions are chosen on a sample of this many rules. What they cover is counted over all.
SEARCHED_CELLS, LEAST_SEARCHED_RULES = 100_000, 200


class Group(NamedTuple):
    conditions: list[tuple[int, int]]  # places in the stored columns and texts
    rules: Array  # the numbers of those that it covers and no earlier group does


class Covering:
    def __init__(self, stored: StoredRules, label: str, numbers: Array, least_rows: int) -> None:
        self.stored, self.label, self.numbers = stored, label, numbers
        self.least_rows = least_rows
        self.class_rows = stored.real_rows[numbers].sum()
        self.known: dict[int, tuple[float, float, float]] = {}

    def groups(self) -> Iterator[Group]:
        """Each has `least_rows` real rows or more. They end when nothing sets the rest apart."""
        left = self.numbers[self.stored.real_rows[self.numbers] > 0]
        least_score = -np.inf  # a class gets a first rule, however vague
        while len(left) and (conditions := self._grow(left, least_score)):
            covered = left
            for column, term in conditions:
                covered = covered[self._inside(covered, column, term)]
            yield Group(conditions, covered)
            left, least_score = np.setdiff1d(left, covered, assume_unique=True), 0.0

    def _grow(self, left: Array, least_score: float) -> list[tuple[int, int]]:
        stored, width = self.stored, len(self.stored.columns)
        sample = left[:: -(-len(left) // max(SEARCHED_CELLS // width, LEAST_SEARCHED_RULES))]
        keys = stored.terms[sample] + np.arange(width) * len(stored.texts)
        options, cells = np.unique(keys, return_inverse=True)
        columns, terms = np.divmod(options, len(stored.texts))
        lows, highs, shares = self._facts(options)
        outer, inner = _nestings(columns, lows, highs)

        rows = stored.real_rows[sample]
        total = rows.sum()
        weights = stored.real_rows[left].sum() / total
        enough = ENOUGH_SHARE * self.class_rows / weights
        chosen: list[int] = []
        for _ in range(MOST_CONDITIONS):
            own = np.bincount(cells.ravel(), np.repeat(rows, width), len(options))
            held = np.bincount(outer, own[inner], len(options))
            in_source = shares * shares[chosen].prod()  # as if columns were independent
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.minimum(held, enough) * np.log(held / total / in_source)
            scores[(held < self.least_rows) | np.isin(columns, columns[chosen])] = -np.inf
            best = int(scores.argmax())
            if scores[best] <= least_score:
                break
            chosen.append(best)
            least_score = max(scores[best], 0) * LEAST_IMPROVEMENT
            rows = rows * np.isin(cells[:, columns[best]], inner[outer == best])
        return [(int(columns[option]), int(terms[option])) for option in chosen]

    def _inside(self, rules: Array, column: int, term: int) -> Array:
        terms, first_key = self.stored.terms[rules, column], column * len(self.stored.texts)
        used = np.flatnonzero(np.bincount(terms))
        lows, highs, _ = self._facts(first_key + used)
        low, high, _ = self._facts(np.array([first_key + term]))
        return np.isin(terms, used[(used == term) | ((lows >= low) & (highs <= high))])

    def _facts(self, keys: Array) -> Array:
        """The lows, highs and source shares of conditions, keyed by column and term."""
        for key in set(keys.tolist()) - self.known.keys():
            place, text = divmod(key, len(self.stored.texts))
            column, term = self.stored.columns[place], self.stored.texts[text]
            low, high = interval(column, self.label, term)
            self.known[key] = low, high, max(source_share(column, term, low, high), LEAST_SHARE)
        return np.array([self.known[key] for key in keys.tolist()]).T


def _nestings(columns: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """All pairs of options in which the second lies inside the first. `columns` is sorted."""
    alone, drawn = np.flatnonzero(np.isnan(lows)), np.flatnonzero(~np.isnan(lows))
    outers, inners = [alone], [alone]
    for own in np.split(drawn, np.flatnonzero(np.diff(columns[drawn])) + 1):
        outer, inner = np.nonzero((lows[own, None] <= lows[own]) & (highs[own, None] >= highs[own]))
        outers.append(own[outer])
        inners.append(own[inner])
    return np.concatenate(outers), np.concatenate(inners)
