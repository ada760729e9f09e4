"""A version's real training rows, and the folds on which a model of them is tested."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvqfro.errors import InputError, quoted
from lvqfro.evaluation.folds import Fold, Splitter, tested_rows
from lvqfro.evaluation.scoring.sample import share_rows
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import reading
from lvqfro.outputs.targets import stored_target
from lvqfro.outputs.training import Examples
from lvqfro.settings import Settings
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import narrow
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.survey import Survey, survey_table
from lvqfro.table.target import Target
from lvqfro.table.values import as_numbers, take_rows

MOST_CELLS = 50_000_000  # over all classes' models; bounds the memory and the time
LEAST_COLUMNS = 20  # rows cost time in a narrow table too
LEAST_ROWS = 20_000
# Past both of these, more rows of the largest class teach next to nothing.
AMPLE_ROWS = 300_000
AMPLE_ROWS_PER_RARE_ROW = 100
FOLDS = 5
FOLDS_OVER_TIME = 3  # each tests a fifth of the rows too
LEARNABLE_ROWS = 15  # of a class
ENOUGH_TESTED_ROWS = 500  # of each class, after which no further fold is run


class Unseen(NamedTuple):
    """Real rows, and the predictions of a model that has not learned from them."""

    examples: Examples
    predictions: Floats
    counts: Floats  # how many of the source's rows each stands for


@dataclass(frozen=True, repr=False)
class RealRows:
    """All labelled rows or, of a huge table, a sample. Every array has one entry per row."""

    survey: Survey
    matrix: Floats  # (rows, features)
    counts: Floats  # how many of the source's rows each stands for
    user_weights: Floats  # the weight column, averaging 1
    splitter: Splitter

    @classmethod
    def of(cls, version: Version, shape: FrameShape, settings: Settings) -> "RealRows":
        manifest = version.manifest
        features = shape.schema.names
        group = manifest.split.group_column if manifest.split else None
        time = manifest.split.time_column if manifest.split else None
        threads = thread_map(settings.n_jobs)
        with reading(f"version {version.number}"):
            table = version.real_rows()["data"]
            table = narrow(table, [*features, manifest.target, manifest.weight_column, group, time])
            target = stored_target(manifest, table, threads)
            sizes = np.append(_sample_sizes(target, len(features)), 0)  # none without a label
            largest_cell = settings.max_cell_bytes
            survey = survey_table(table, target, sizes, manifest.seed, largest_cell, threads)

        # Rows that `majority_share` dropped still count towards the true class shares.
        source_rows = [count.before for count in manifest.classes]
        source_rows_per_held_row = np.divide(source_rows, manifest.held_rows)
        counts = survey.weights * source_rows_per_held_row[survey.labels]
        user_weights: Floats = np.ones(len(counts))
        if manifest.weight_column:
            user_weights = as_numbers(survey.sample[manifest.weight_column])
            user_weights = user_weights / user_weights.max()
            user_weights /= np.average(user_weights, weights=counts)

        # The user may have dropped the group or the time from the output.
        present = survey.sample.column_names
        group = group if group in present else None
        time = time if time in present else None
        splitter = Splitter.of(
            survey, features, group, time, manifest.seed, settings.gap, settings.date_format
        )
        return cls(survey, shape.matrix(survey.sample), counts, user_weights, splitter)

    @property
    def labels(self) -> Ints:
        return self.survey.labels

    @property
    def weights(self) -> Floats:
        return self.counts * self.user_weights

    def unseen(self, tested: Ints, predictions: Floats) -> Unseen:
        rows = take_rows(self.survey.sample, tested)
        examples = Examples(rows, self.labels[tested], self.weights[tested])
        return Unseen(examples, predictions, self.counts[tested])

    def folds(self, wants_all: bool = False) -> list[Fold]:
        """The fewest folds that test enough rare rows. Over time, those are the latest ones."""
        target = self.survey.target
        enough = np.minimum(target.counts, ENOUGH_TESTED_ROWS)
        tested = np.zeros(target.strata)
        folds = []
        for fold in reversed(self._all_folds()):
            folds.append(fold)
            tested += np.bincount(self.labels[fold.test], minlength=target.strata)
            if not wants_all and (tested >= enough).all():
                break
        return folds

    def _all_folds(self) -> list[Fold]:
        """Folds by any group and time. If those cannot test each class, single rows are split."""
        folds = self.splitter.folds(FOLDS if self.splitter.times is None else FOLDS_OVER_TIME)
        if untested := self._untested_classes(folds):
            warnings.warn(
                f"No split by group or time has rows of {quoted(untested)} on both sides, so the "
                "model is tuned on random rows, and may be too sure of itself.",
                stacklevel=5,
            )
        if untested or not self._tests_two_classes(folds):
            rows = np.arange(len(self.labels))
            by_rows = Splitter(rows, self.labels, self.counts, grouped=False, times=None, gap=0)
            folds = by_rows.folds(FOLDS)
        if not self._tests_two_classes(folds):
            raise InputError("The version has too few rare rows to test a model on. Add more rows.")
        return folds

    def _tests_two_classes(self, folds: list[Fold]) -> bool:
        return len(np.unique(self.labels[tested_rows(folds)])) > 1

    def _untested_classes(self, folds: list[Fold]) -> list[str]:
        """The classes with enough rows to learn from, that no fold both trains and tests on."""
        target = self.survey.target
        untested = target.counts >= LEARNABLE_ROWS
        for fold in folds:
            untested[np.intersect1d(self.labels[fold.train], self.labels[fold.test])] = False
        return [target.names[label] for label in np.flatnonzero(untested)]


def _sample_sizes(target: Target, features: int) -> Ints:
    counts = target.counts
    rare_rows = counts.sum() - counts.max()
    counts = counts.clip(max=max(AMPLE_ROWS, AMPLE_ROWS_PER_RARE_ROW * rare_rows))
    models = 1 if target.strata == 2 else target.strata
    affordable = MOST_CELLS // (max(features, LEAST_COLUMNS) * models)
    return share_rows(counts, max(affordable, LEAST_ROWS))
