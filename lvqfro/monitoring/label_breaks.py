"""Signs that a source's labels are broken, or that its rows were loaded twice."""

import math
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from lvqfro.monitoring.breaks import ENOUGH_ROWS, SHARE_RISE, Finding
from lvqfro.monitoring.signal import Signal
from lvqfro.monitoring.usual import ENOUGH_NIGHTS, Usual
from lvqfro.records.statistics import Scope, SourceStatistics
from lvqfro.table.arrays import Flags, Ints

CLASS_FACTOR = 4  # a class is broken under a quarter of its earlier share
SURPRISE = 6.0  # a log-likelihood ratio that chance gives about once in 3,000 times
SWAP_MARGIN = 0.1  # around the share that the largest class has if its labels are inverted
SWAPPED_SHARE = 0.4  # it has no more than this then, or the table is hardly imbalanced
MANY_RARE = 0.5  # relabelled rows, as a multiple of the earlier rare rows
USEFUL_AUC = 0.65  # a weaker model varies too much from night to night
KEPT_SIGNAL = 0.45  # of the model's lead over chance; shuffled labels keep less
STANDARD_ERRORS = 3.0
REPEATED_SHARE = 0.35  # of the rows that should be unique; loading them twice gives a half


class LabelCheck(NamedTuple):
    """The labels of some of tonight's rows, against the earlier table's."""

    old: SourceStatistics
    new: SourceStatistics
    unlabelled: float  # the share of these rows
    signal: Signal | None
    scope: Scope
    usual: Usual
    target: str
    late: bool  # whether earlier rows are known to get their labels late

    def findings(self) -> Iterator[Finding]:
        if self.new.sampled_rows < ENOUGH_ROWS:
            return
        yield from self._unlabelled()
        if self.scope != "changed":
            yield from self._scarce_classes()
        # Corrections are chosen for going against the old label, so only very many are a sign.
        if self.scope != "changed" or self._rare_growth >= MANY_RARE:
            yield from self._swapped() or self._shuffled()

    @property
    def _rare_growth(self) -> float:
        """The rare rows among these, as a multiple of the earlier table's."""
        old = self.old
        new = self.new
        rare_share = 1 - new.class_shares.get(old.largest, 0)
        rare_rows = new.rows * (1 - self.unlabelled) * rare_share
        old_rare_rows = sum(old.classes.values()) - old.classes[old.largest]
        return rare_rows / max(old_rare_rows, 1)

    def _unlabelled(self) -> list[Finding]:
        before = 1 - sum(self.old.classes.values()) / self.old.rows
        nights = [night.unlabelled_share for night in self.usual.labels]
        most = max([before, *nights])
        awaits_labels = self.scope == "added" and self.late and before > 0
        if self.unlabelled - most < SHARE_RISE or awaits_labels:
            return []
        text = f"{self.unlabelled:.0%} have no label, against {before:.0%} before"
        return [Finding("nulls", self.target, text)]

    def _scarce_classes(self) -> Iterator[Finding]:
        if self.scope == "whole":
            nights = [night.whole_class_shares for night in self.old.nights]
        elif self.usual.established and not self.late:
            nights = [night.class_shares for night in self.usual.labels if night.class_shares]
        else:
            return  # the class's rows, or their labels, may be yet to come
        labelled = sum(self.new.classes.values())
        for label, share in self.old.class_shares.items():
            if label == self.old.largest:
                continue
            earlier = [night.get(label, 0.0) for night in nights] or [share]
            typical = float(np.mean(earlier))
            expected_share = min(typical, share) if self.scope == "added" else typical
            expected = labelled * expected_share
            count = self.new.classes.get(label, 0)
            if CLASS_FACTOR * count >= min(expected, labelled * share):
                continue

            # A class may swing from night to night by more than chance, as with the weather.
            swing = np.var(earlier) / typical**2 - 1 / expected
            uncertainty = 1 / (self.old.classes[label] * len(earlier))
            dispersion = max(swing, 0) + uncertainty
            if _surprise(count, expected, dispersion) > SURPRISE:
                amount = f"only {count / labelled:.2%} are" if count else "none is"
                text = f"{amount} of class {label!r}, which had {share:.1%} of the earlier rows"
                yield Finding("scarce", self.target, text)

    def _swapped(self) -> list[Finding]:
        largest = self.old.largest
        before = self.old.class_shares.get(largest, 0.0)
        now = self.new.class_shares.get(largest, 0.0)
        most_if_swapped = min(1 - before + SWAP_MARGIN, SWAPPED_SHARE)
        swapped = now <= most_if_swapped and before - now > SHARE_RISE
        if not swapped or sum(self.new.classes.values()) < ENOUGH_ROWS:
            return []
        # A storm, or a late batch of rare rows, has labels that go with the columns.
        if self.signal and self.signal.auc - 0.5 > STANDARD_ERRORS * _error(0.5, self.signal.rows):
            return []
        if not now and self._rare_growth < 1:  # such as a batch of chargebacks
            return []
        text = f"class {largest!r} has {now:.1%} of the labels, against {before:.1%} before"
        return [Finding("swapped", self.target, text)]

    def _shuffled(self) -> list[Finding]:
        if not self.signal:
            return []
        auc, before, rows, earlier_rows = self.signal
        nights = [night.auc for night in self.usual.nights if night.auc is not None]
        # The model may do worse on new nights than on the rows around those that it learned.
        expected = min([before, *nights])
        if len(nights) >= ENOUGH_NIGHTS:
            expected = min(median(nights), (median(nights) + before) / 2)

        # Both AUCs have a sampling error, and the nights may vary by more than that.
        spread = float(np.std(nights)) if self.usual.established and nights else 0.0
        earlier_error = _error(expected, earlier_rows * max(len(nights), 1))
        sampling_error = math.hypot(_error(expected, rows), earlier_error)
        error = max(sampling_error, spread)
        lost = expected - auc > STANDARD_ERRORS * error
        near_chance = auc - 0.5 <= KEPT_SIGNAL * (expected - 0.5)
        if expected < USEFUL_AUC or not (lost and near_chance):
            return []
        text = (
            "the labels no longer go with the columns: a model of the earlier rows has a ROC AUC "
            f"of {100 * auc:.0f} on them, against {100 * expected:.0f} before"
        )
        return [Finding("shuffled", self.target, text)]


def repeated_rows(old_keys: Ints, copies: Flags) -> list[Finding]:
    """`copies` marks which of tonight's rows repeat another. Coarse columns do so by chance."""
    _, counts = np.unique(old_keys, return_counts=True)
    by_chance = 1 - (counts == 1).sum() / len(old_keys)  # the Good-Turing estimate
    unique = (1 - by_chance) * len(copies)
    excess = copies.sum() - by_chance * len(copies)
    noise = STANDARD_ERRORS * math.sqrt(unique * by_chance)
    if unique < ENOUGH_ROWS or excess < max(REPEATED_SHARE * unique, noise):
        return []
    text = f"{copies.mean():.0%} repeat another row, as if loaded twice"
    return [Finding("repeated rows", "", text)]


def _surprise(count: int, expected: float, dispersion: float) -> float:
    """The log-likelihood ratio of a count under a negative binomial distribution."""
    shape = 1 / dispersion
    count_term = count * math.log(count / expected) if count else 0.0
    shape_term = (count + shape) * math.log((count + shape) / (expected + shape))
    return count_term - shape_term


def _error(auc: float, rows: int) -> float:
    """The standard error of a ROC AUC, by Hanley and McNeil, where the other class is large."""
    return math.sqrt((2 * auc**2 / (1 + auc) - auc**2) / rows)
