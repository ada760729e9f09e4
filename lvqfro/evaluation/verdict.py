"""From the trials' scores to a choice and a verdict. Each claim must outweigh the noise."""

from dataclasses import dataclass

import numpy as np

from lvqfro.core.arrays import Floats
from lvqfro.records.evidence import LOWER_IS_BETTER, METRIC_NAMES, THRESHOLD, WEIGHTS, Outcome
from lvqfro.scoring.metrics import Draws, Scorer, estimate

# How often luck alone may pass each test. A needless switch between equals costs little.
# "Worse" stops a publication, so it is the strictest.
SIGNAL_CHANCE, SWITCH_CHANCE, GAIN_CHANCE, WORSE_CHANCE = 0.005, 0.15, 0.1, 0.001
# On a large table a trifle can be significant. In points:
LEAST_GAIN, LEAST_LOSS = 0.3, 1.0
LEAST_ROUGH_LOSS = 5.0  # a shortened model on few rows per class overstates losses
# Under the first count of rare rows nothing is claimed. Under the second, an error this large
# leaves the question open.
LEAST_RARE_ROWS, FEW_RARE_ROWS, LARGE_ERROR = 20, 100, 2.0

BASELINES = {THRESHOLD: "the untouched table", WEIGHTS: "class weights"}


@dataclass(frozen=True)
class Judge:
    scorer: Scorer
    draws: dict[str, Draws]  # by trial
    rough: bool = False  # whether a shortened model stood in for the real one

    @property
    def metric(self) -> str:
        return self.scorer.goal.metric

    @property
    def baseline(self) -> str:
        """The best option that adds no rows."""
        return self._best([name for name in BASELINES if name in self.draws])

    def gain(self, name: str, over: str) -> Floats:
        after, before = self.draws[name][self.metric], self.draws[over][self.metric]
        return before - after if self.metric in LOWER_IS_BETTER else after - before

    def choose(self, candidates: list[str], incumbent: str) -> str:
        """The incumbent stays unless another is clearly better, or saves the publication."""
        best = self._best(candidates)
        if self._learns(best, len(candidates)) and self._beats(best, incumbent, SWITCH_CHANCE):
            return best
        bearable = [name for name in candidates if not self._is_worse(name)]
        return self._best(bearable) if bearable and incumbent not in bearable else incumbent

    def helps(self, name: str, picked_from: int = 1) -> bool:
        """The best of several looks better than it is, so they share each chance (Bonferroni)."""
        return (
            self._rare_rows >= LEAST_RARE_ROWS
            and self._learns(name, picked_from)
            and self._beats(name, self.baseline, GAIN_CHANCE / picked_from)
        )

    def verdict(self, chosen: str, picked_from: int) -> tuple[Outcome, str]:
        change = self._change(chosen, self.baseline)
        if self.helps(chosen, picked_from):
            return "helps", f"Rebalancing helps this table: {change}."
        if self._is_worse(chosen):
            return (
                "worse",
                f"Rebalancing makes this table worse: {self._change(chosen, THRESHOLD)}.",
            )
        vague = estimate(self.gain(chosen, self.baseline)).error > LARGE_ERROR * self._point
        if self._rare_rows < (FEW_RARE_ROWS if vague and self._learns(chosen) else LEAST_RARE_ROWS):
            return "not measured", f"Too few rare rows to tell ({self._rare_rows}): {change}."
        if not self._learns(chosen, picked_from) and not self._learns(self.baseline):
            auc = estimate(self.draws[chosen]["auc"])
            return "no gain", (
                "Rebalancing does not help this table: the model cannot be told from guessing "
                f"(ROC AUC {auc.mean:.1f} ± {auc.error:.1f}, where guessing gives 50)."
            )
        return "no gain", f"Rebalancing does not help this table beyond the noise: {change}."

    def _change(self, name: str, over: str) -> str:
        digits = int(np.clip(1 - np.floor(np.log10(self._point)), 0, 8))
        before, after = (round(self.draws[n][self.metric][0], digits) for n in (over, name))
        error = estimate(self.gain(name, over)).error
        return (
            f"{METRIC_NAMES.get(self.metric, self.metric)} goes from {before:.{digits}f} with "
            f"{BASELINES[over]} to {after:.{digits}f} "
            f"({after - before:+.{digits}f} ± {error:.{digits}f})"
        )

    @property
    def _point(self) -> float:
        """For a metric that is not in percent, a point is 1% of the untouched table's value."""
        if self.metric != "cost" and not self.scorer.goal.custom:
            return 1.0
        return float(max(abs(self.draws[THRESHOLD][self.metric][0]) / 100, 1e-6))

    @property
    def _rare_rows(self) -> int:
        return int(np.isin(self.scorer.labels, self.scorer.scored).sum())

    def _best(self, names: list[str]) -> str:
        return max(names, key=lambda name: self.gain(name, THRESHOLD)[0])

    def _beats(self, name: str, other: str, chance: float) -> bool:
        return self.scorer.exceeds(self.gain(name, other), chance, LEAST_GAIN * self._point)

    def _learns(self, name: str, picked_from: int = 1) -> bool:
        """G-mean and F1 rise on pure noise when more rows are called rare. ROC AUC does not."""
        return self.scorer.exceeds(self.draws[name]["auc"] - 50, SIGNAL_CHANCE / picked_from)

    def _is_worse(self, name: str) -> bool:
        loss, least = self.gain(THRESHOLD, name), LEAST_ROUGH_LOSS if self.rough else LEAST_LOSS
        return (
            self._rare_rows >= LEAST_RARE_ROWS
            and self._learns(THRESHOLD)
            and self.scorer.exceeds(loss, WORSE_CHANCE, least * self._point)
        )
