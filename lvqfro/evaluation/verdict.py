"""From the trials' scores to a choice and a verdict. Each claim must outweigh the noise."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.scoring.metrics import GUESSING_AUC, RANKING_METRICS, Draws, Scorer, estimate
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    LOWER_IS_BETTER,
    METRIC_NAMES,
    OTHER_MODELS,
    RESCALED,
    SAMPLE_WEIGHTS,
    TEACHER,
    THRESHOLD,
    UNTOUCHED,
    WEIGHTS,
    Estimate,
    Outcome,
)
from lvqfro.table.arrays import Floats

# Levels of significance.
SIGNAL_LEVEL = 0.005  # that a model does better than guessing
SWITCH_LEVEL = 0.15  # a needless switch between equals costs little
GAIN_LEVEL = 0.1
# A few extreme values decide a squared error, and resampling the seen ones understates their noise.
NUMERIC_GAIN_LEVEL = 0.025
WORSE_LEVEL = 0.001  # this is an alarm, so it is the strictest
# In points of the metric. On a large table, a trifle can be significant.
LEAST_GAIN = 0.3
LEAST_LOSS = 1.0
LEAST_SHORTENED_LOSS = 5.0  # a shortened model on few rows per class overstates losses
GIVEN_AWAY_AUC = 95  # above this, knowing a row's group all but gives its label away
LARGE_ERROR = 2.0  # the standard error of a gain
GAIN_BY_ROWS = -0.5  # a gain goes by this power of the rare rows that a model trains on
LEAST_RARE_ROWS = 20  # with fewer, nothing is claimed
FEW_RARE_ROWS = 100  # with fewer, a large error leaves the question open

# How a sentence names each trial that adds no rows.
PHRASES = {
    THRESHOLD: "the untouched table and a tuned threshold",
    UNTOUCHED: "the untouched table",
    SAMPLE_WEIGHTS: "sample weights",
    RESCALED: "the untouched table and rescaled predictions",
    KEPT: "the kept rows",
    WEIGHTS: "class weights",
    EARLY_STOPPED: "an early-stopped LightGBM",
    TEACHER: "the teacher model",
}


def phrase(name: str) -> str:
    return PHRASES.get(name, "the balanced table")


class Loss(NamedTuple):
    outcome: Outcome
    gain: Estimate
    finding: str


@dataclass(frozen=True)
class Judge:
    """Compares trials, which it knows by their names. A positive gain is always an improvement."""

    scorer: Scorer
    draws: dict[str, Draws]  # by trial
    # With a time column, by trial: the metric's draws in each period, which resample single rows.
    by_period: dict[str, list[Floats]] = field(default_factory=dict)
    model: str = "the model"
    shortened: bool = False  # whether a model of fewer rounds stood in for the real one
    plain: str = THRESHOLD  # the trial that stands for doing nothing to the rows
    size_share: float = 1.0  # of the table's rare rows, that the models trained on
    helps_level: float = GAIN_LEVEL  # of significance, for the outcome `helps`

    @property
    def metric(self) -> str:
        return self.scorer.goal.metric

    @property
    def baseline(self) -> str:
        """The best option that adds no rows."""
        names = (self.plain, KEPT, WEIGHTS, SAMPLE_WEIGHTS, RESCALED)
        return self.best([name for name in names if name in self.draws])

    def gain(self, name: str, over: str) -> Estimate:
        """Over time, the error also covers how much the gain truly differs between periods."""
        pooled = self.pooled_gain(name, over)
        if len(self.by_period.get(name, ())) < 2:
            return pooled
        pairs = zip(self.by_period[name], self.by_period[over], strict=True)
        gains = [self._sign * (after - before) for after, before in pairs]
        squared_deviations = [(gain[0] - pooled.mean) ** 2 for gain in gains]
        observed_variance = sum(squared_deviations) / (len(gains) - 1)
        # A period has few rows, whose noise alone makes the gains differ by this much.
        noise_variance = np.mean([gain.var() for gain in gains])
        true_variance = max(observed_variance - noise_variance, 0)
        error = np.sqrt(pooled.error**2 + true_variance)
        return Estimate(mean=pooled.mean, error=float(error))

    def full_size_gain(self, name: str, over: str) -> Estimate:
        """The gain to expect from all of the table's rows.

        With more real rows, a model has less need of new ones. A loss does not shrink so.
        """
        gain = self.gain(name, over)
        if gain.mean <= 0:
            return gain
        return Estimate(mean=gain.mean * self.size_share**-GAIN_BY_ROWS, error=gain.error)

    def pooled_gain(self, name: str, over: str) -> Estimate:
        """The gain with the error of the mean over all tested rows, which a choice goes by."""
        after = self.draws[name][self.metric]
        before = self.draws[over][self.metric]
        return estimate(self._sign * (after - before))

    def best(self, names: list[str]) -> str:
        return max(names, key=lambda name: self._sign * self.draws[name][self.metric][0])

    def leads(self, name: str, other: str, significance: float = GAIN_LEVEL) -> bool:
        gain = self.pooled_gain(name, other)
        return self.scorer.exceeds(gain, significance, LEAST_GAIN * self._point)

    def choose(self, candidates: list[str], incumbent: str) -> str:
        """The incumbent stays unless another is clearly better, or only another is bearable."""
        best = self.best(candidates)
        if self.learns(best, len(candidates)) and self.leads(best, incumbent, SWITCH_LEVEL):
            return best
        bearable = [name for name in candidates if not self.is_worse(name)]
        if bearable and incumbent not in bearable:
            return self.best(bearable)
        return incumbent

    def helps(self, name: str, picked_from: int = 1) -> bool:
        """Whether the trial beats the baseline on average.

        The best of several looks better than it is, so Bonferroni's correction divides the levels.
        """
        return (
            self._rare_rows >= LEAST_RARE_ROWS
            and self.learns(name, picked_from)
            and self.leads(name, self.baseline, self.helps_level / picked_from)
            and self.full_size_gain(name, self.baseline).mean > LEAST_GAIN * self._point
        )

    def trails_weights(self, name: str) -> bool:
        """Whether a table that acts like class weights could take its place."""
        if WEIGHTS not in self.draws or self.is_worse(name):
            return True
        return self.leads(WEIGHTS, name, SWITCH_LEVEL)

    def learns(self, name: str, picked_from: int = 1) -> bool:
        """Whether the trial's model does better than guessing.

        This goes by ROC AUC, since G-mean and F1 rise on pure noise when more rows are called rare.
        """
        lead = self.draws[name]["auc"] - GUESSING_AUC
        return self.scorer.exceeds(lead, SIGNAL_LEVEL / picked_from)

    def verdict(self, chosen: str, picked_from: int) -> tuple[Outcome, str]:
        model = self.model
        change = self._change(chosen, self.baseline)
        if self.helps(chosen, picked_from):
            change += self._at_full_size(chosen)
            if self.scorer.exceeds(
                self.gain(chosen, self.baseline), self.helps_level / picked_from
            ):
                return "helps", f"Rebalancing helps {model}: {change}."
            return "uncertain", (
                f"Rebalancing helps {model} on average, but the gain varies too much between "
                f"periods to promise one: {change}."
            )
        if self.is_worse(chosen):
            return "worse", f"Rebalancing makes {model} worse: {self._change(chosen, self.plain)}."

        is_vague = self.pooled_gain(chosen, self.baseline).error > LARGE_ERROR * self._point
        needed_rows = FEW_RARE_ROWS if is_vague and self.learns(chosen) else LEAST_RARE_ROWS
        if self._rare_rows < needed_rows:
            return "not measured", (
                f"Too few rare rows to tell ({self._rare_rows}) if rebalancing helps {model}: "
                f"{change}."
            )
        if not self.learns(chosen, picked_from) and not self.learns(self.baseline):
            auc = estimate(self.draws[chosen]["auc"])
            return "no gain", (
                f"Rebalancing does not help {model}, which cannot be told from guessing "
                f"(ROC AUC {auc.mean:.1f} ± {auc.error:.1f}, where guessing gives 50)."
            )
        return "no gain", f"Rebalancing does not help {model} beyond the noise: {change}."

    def doubts(self, chosen: str, picked_from: int) -> list[str]:
        """Why even a gain that is more than luck may count for nothing."""
        if self.learns(chosen, picked_from) or self.learns(self.baseline):
            return []
        auc = estimate(self.draws[chosen]["auc"])
        return [
            f"The model cannot be told from guessing: its ROC AUC is {auc.mean:.1f} ± "
            f"{auc.error:.1f}, where guessing gives 50."
        ]

    def loss_in_known_groups(self, chosen: str, group: str) -> Loss | None:
        """The balanced table's loss on folds that mix the groups, or None unless it is clear.

        Where knowing the group all but gives the label away, nobody predicts for known groups.
        """
        if self.draws[self.plain]["auc"][0] > GIVEN_AWAY_AUC or not self.leads(self.plain, chosen):
            return None
        finding = (
            f"For further rows of a known {group!r}, rebalancing makes {self.model} worse: "
            f"{self._change(chosen, self.plain)}."
        )
        outcome: Outcome = "worse" if self.is_worse(chosen) else "no gain"
        return Loss(outcome, self.gain(chosen, self.plain), finding)

    def other_models(self) -> str:
        tried = [name for name in OTHER_MODELS if name in self.draws]
        scores = [f"{phrase(name)} gives {self._shown(name)}" for name in tried]
        return f"On the real rows, {', and '.join(scores)}."

    def difference(self, name: str, over: str) -> str:
        """The gain or loss in words. It is taken from the rounded scores, so the figures add up."""
        gain = self._sign * (float(self._shown(name)) - float(self._shown(over)))
        error = self.gain(name, over).error
        kind = "loss" if gain < 0 else "gain"
        return f"a {kind} of {abs(gain):.{self._digits}f} ± {error:.{self._digits}f}"

    def needed_gain(self, name: str, picked_from: int) -> float:
        """The gain over the baseline from which the outcome can be `helps`."""
        error = self.gain(name, self.baseline).error
        least = LEAST_GAIN * self._point * self.size_share**GAIN_BY_ROWS
        return self.scorer.bar(error, self.helps_level / picked_from, least)

    def _at_full_size(self, name: str) -> str:
        gain = self.full_size_gain(name, self.baseline).mean
        return (
            ". Each fold trained on only a part of the rows, and a gain shrinks as rows grow, so "
            f"expect a gain of about {gain:.{self._digits}f}"
        )

    def _change(self, name: str, over: str) -> str:
        # A threshold does not change how rows are ranked.
        is_unchanged = over == THRESHOLD and self.metric in RANKING_METRICS
        return (
            f"{METRIC_NAMES.get(self.metric, self.metric)} goes from {self._shown(over)} with "
            f"{phrase(UNTOUCHED if is_unchanged else over)} "
            f"to {self._shown(name)} ({self.difference(name, over)})"
        )

    def _shown(self, name: str) -> str:
        return f"{self.draws[name][self.metric][0]:.{self._digits}f}"

    @property
    def _digits(self) -> int:
        """Enough decimals to show a tenth of a point."""
        magnitude = np.floor(np.log10(self._point))
        return int(np.clip(1 - magnitude, 0, 8))

    @property
    def _sign(self) -> int:
        return -1 if self.metric in LOWER_IS_BETTER else 1

    @property
    def _point(self) -> float:
        """For a metric that is not in percent, a point is 1% of the untouched table's value."""
        if self.metric != "cost" and not self.scorer.goal.custom:
            return 1.0
        untouched = self.draws[self.plain][self.metric][0]
        return float(max(abs(untouched) / 100, 1e-6))

    @property
    def _rare_rows(self) -> int:
        return int(np.isin(self.scorer.labels, self.scorer.scored).sum())

    def is_worse(self, name: str) -> bool:
        """Whether the trial clearly loses to doing nothing."""
        least = LEAST_SHORTENED_LOSS if self.shortened else LEAST_LOSS
        return (
            self._rare_rows >= LEAST_RARE_ROWS
            and self.learns(self.plain)
            and self.scorer.exceeds(self.gain(self.plain, name), WORSE_LEVEL, least * self._point)
        )
