"""A trained model's own threshold, and the share of rows that it flags."""

import warnings

import numpy as np

from lvqfro.estimators.training.real_rows import Unseen
from lvqfro.evaluation.folds import CLUSTERS
from lvqfro.evaluation.scoring.metrics import GUESSING_AUC, RANKING_METRICS, Goal, Scorer, Tested
from lvqfro.evaluation.scoring.thresholds import top, tune
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings
from lvqfro.table.arrays import Floats
from lvqfro.table.target import Target

SIGNAL_LEVEL = 0.05  # of significance


def choose_threshold(
    unseen: Unseen, target: Target, manifest: Manifest, settings: Settings, is_best: bool
) -> tuple[float, float]:
    """The threshold, and the share of the source's rows that reach it.

    `unseen` holds calibrated probabilities. `is_best` is false for a user's own model.

    A team plans for the number of alerts that the version states. The best model flags that share,
    unless it costs a metric that the user chose. Any other model flags it if it does as well.
    """
    examples = unseen.examples
    rows = np.arange(len(examples.classes))
    tested = Tested(rows, examples.classes, examples.weights, rows % CLUSTERS)
    scored = np.setdiff1d(examples.classes, target.largest)
    source_rows = sum(count.before for count in manifest.classes)
    goal = Goal.of(settings, source_rows)
    scorer = Scorer(tested, scored, target.largest, goal, settings.seed)
    risks = scorer.risks(unseen.predictions)
    aucs = scorer.score(unseen.predictions, examples.classes)["auc"]
    if not scorer.exceeds(aucs - GUESSING_AUC, SIGNAL_LEVEL):
        warnings.warn(
            f"On unseen rows, the model cannot be told from guessing (ROC AUC {aucs[0]:.0f}, where "
            "guessing gives 50). It needs more rare rows, or more telling columns.",
            stacklevel=3,
        )

    flagged = manifest.advice.flagged if manifest.advice else {}
    stated_share = sum(of_class.share for of_class in flagged.values())
    if stated_share and is_best and goal.metric in RANKING_METRICS:
        threshold = _nearest_threshold(risks, unseen.counts, stated_share)
    else:
        incumbent = top(risks, unseen.counts, stated_share) if stated_share else None
        every_row = np.ones(len(rows), bool)
        threshold = tune(scorer, unseen.predictions, every_row, incumbent).value
    return threshold, float(np.average(risks >= threshold, weights=unseen.counts))


def _nearest_threshold(risks: Floats, counts: Floats, share: float) -> float:
    """The threshold that comes nearest to flagging this share of the rows.

    It lies midway between two rows' risks, since many rows may tie at one.
    """
    distinct, place_of_row = np.unique(risks, return_inverse=True)
    rows_by_risk = np.bincount(place_of_row, counts)
    rows_reaching = rows_by_risk[::-1].cumsum()[::-1]
    place = np.abs(rows_reaching / counts.sum() - share).argmin()
    below = distinct[place - 1] if place else 0
    return float((distinct[place] + below) / 2)
