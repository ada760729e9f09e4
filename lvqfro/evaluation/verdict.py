"""From the trials' scores to a choice and a verdict. Each claim must outweigh the noise."""

from dataclasses import dataclass
from typing import Literal

from lvqfro.core.arrays import Floats
from lvqfro.evaluation.metrics import Draws, Scorer, estimate
from lvqfro.evaluation.trials import THRESHOLD, UNTOUCHED, WEIGHTS
from lvqfro.versions.evidence import METRIC_NAMES

# How often luck alone may pass each test. A needless switch between equals costs little.
# "Worse" stops a publication, so it is the strictest.
SIGNAL_CHANCE, SWITCH_CHANCE, GAIN_CHANCE, WORSE_CHANCE = 0.005, 0.06, 0.025, 0.001
# On a large table a trifle can be significant. In points:
LEAST_GAIN, LEAST_LOSS = 0.3, 1.0


@dataclass(frozen=True)
class Judge:
    scorer: Scorer
    draws: dict[str, Draws]  # by trial
    metric: str

    def gain(self, name: str, over: str = UNTOUCHED) -> Floats:
        return self.draws[name][self.metric] - self.draws[over][self.metric]

    def choose(self, candidates: list[str], incumbent: str) -> str:
        best = max(candidates, key=lambda name: self.draws[name][self.metric][0])
        if best == incumbent or not self._learns(best, len(candidates)):
            return incumbent
        clear = self._beats(best, incumbent, SWITCH_CHANCE)
        return (
            best if clear or (self._is_worse(incumbent) and not self._is_worse(best)) else incumbent
        )

    def verdict(
        self, chosen: str, picked_from: int
    ) -> tuple[Literal["helps", "no gain", "worse"], str]:
        """The best of several looks better than it is, so they share each chance (Bonferroni)."""
        before, after = (self.draws[name][self.metric][0] for name in (UNTOUCHED, chosen))
        gain = estimate(self.gain(chosen))
        change = (
            f"{METRIC_NAMES[self.metric]} goes from {before:.1f} to {after:.1f} "
            f"({gain.mean:+.1f} ± {gain.error:.1f})"
        )
        if self._is_worse(chosen):
            return "worse", f"Rebalancing makes this table worse: {change}.{self._advice()}"
        if not self._learns(chosen, picked_from):
            auc = estimate(self.draws[chosen]["auc"])
            return "no gain", (
                "Rebalancing does not help this table: the model cannot be told from guessing "
                f"(ROC AUC {auc.mean:.1f} ± {auc.error:.1f}, where guessing gives 50). Any rise "
                "in G-mean or F1 may only come from calling more rows rare."
            )
        if not self._beats(chosen, UNTOUCHED, GAIN_CHANCE / picked_from):
            return "no gain", (
                f"Rebalancing does not help this table beyond the noise: {change}.{self._advice()}"
            )
        return "helps", f"Rebalancing helps this table: {change}.{self._rivals(chosen)}"

    def _beats(self, name: str, other: str, chance: float = GAIN_CHANCE) -> bool:
        return self.scorer.exceeds(self.gain(name, other), chance, LEAST_GAIN)

    def _learns(self, name: str, picked_from: int = 1) -> bool:
        """G-mean and F1 rise on pure noise when more rows are called rare. ROC AUC does not."""
        return self.scorer.exceeds(self.draws[name]["auc"] - 50, SIGNAL_CHANCE / picked_from)

    def _is_worse(self, name: str) -> bool:
        loss = -self.gain(name)
        return self._learns(UNTOUCHED) and self.scorer.exceeds(loss, WORSE_CHANCE, LEAST_LOSS)

    def _simpler(self) -> dict[str, str]:
        phrases = {THRESHOLD: "a tuned threshold", WEIGHTS: "class weights"}
        return {name: phrase for name, phrase in phrases.items() if name in self.draws}

    def _advice(self) -> str:
        useful = [text for name, text in self._simpler().items() if self._beats(name, UNTOUCHED)]
        return f" You would gain from {' or '.join(useful)}." if useful else ""

    def _rivals(self, chosen: str) -> str:
        simpler = self._simpler()
        if better := [text for name, text in simpler.items() if self._beats(name, chosen)]:
            return f" You would do better still with {' or '.join(better)}, and no new rows."
        if level := [text for name, text in simpler.items() if not self._beats(chosen, name)]:
            return f" Within the noise, you would do as well with {' or '.join(level)}."
        return f" It also beats {' and '.join(simpler.values())}."
