"""What to do: which rows to train on, with which weights and threshold, and what if you tune."""

from typing import Protocol

from lvqfro.evaluation.scoring.metrics import RANKING_METRICS, Goal
from lvqfro.evaluation.scoring.thresholds import Threshold
from lvqfro.evaluation.trials import Experiment, class_weights
from lvqfro.evaluation.verdict import Judge, phrase
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    OTHER_MODELS,
    RESCALED,
    SAMPLE_WEIGHTS,
    TEACHER,
    THRESHOLD,
    WEIGHTS,
    Advice,
    Flagged,
    Outcome,
)
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats
from lvqfro.wording import percent

MOST_WEIGHTS_SHOWN = 4
TUNED_FOR_F1 = (*RANKING_METRICS, "f1")
WIDE_RANGE = 10  # between the least and the greatest share of flagged rows that do about as well


class Thresholds(Protocol):
    """What the advice needs to know about each trial's thresholds."""

    thresholds: dict[str, Threshold]

    def flagged_shares(self, trial: str, threshold: float, /) -> Floats: ...


def advise(
    judge: Judge, experiment: Experiment, validation: Thresholds, chosen: str, outcome: Outcome
) -> Advice:
    names = experiment.plan.survey.target.names
    trial = advised_trial(judge, chosen, outcome)
    rows = phrase(trial) if trial in (chosen, KEPT) else "the real rows"
    text = f"Train on {rows}"
    weights: dict[str, float] = {}
    if trial == WEIGHTS:
        weights, listed = advised_weights(experiment.plan)
        text += f" with class weights{listed}"
    elif trial == THRESHOLD:
        text += " with a tuned threshold"
    best_if_tuned, tuning = _for_users_who_tune(judge, trial)
    advice = Advice(
        train_on="balanced" if trial == chosen else "real",
        class_weights=weights,
        trial=trial,
        best_if_tuned=best_if_tuned,
        text=f"{text}. Tune the threshold on real rows that the model has not seen. {tuning}",
    )
    if not hasattr(experiment.model.estimator, "predict_proba"):
        return advice

    threshold, low, high = map(rounded, validation.thresholds[trial])
    shares = validation.flagged_shares(trial, threshold)
    # The highest threshold flags the fewest rows.
    least_shares = validation.flagged_shares(trial, high)
    most_shares = validation.flagged_shares(trial, low)
    flagged = {
        name: Flagged(share=share, low=least, high=most)
        for name, share, least, most in zip(names, shares, least_shares, most_shares, strict=True)
    }
    largest = names[judge.scorer.largest]
    del flagged[largest]
    counts = experiment.plan.survey.target.counts
    true_share = 1 - counts[judge.scorer.largest] / counts.sum()
    flagging = _how_many_to_flag(flagged, largest, true_share, judge.scorer.goal)
    return advice.model_copy(
        update={
            "threshold": threshold,
            "threshold_range": (low, high),
            "flagged": flagged,
            "text": f"{text}. {flagging} {tuning}",
        }
    )


def advised_weights(plan: Plan) -> tuple[dict[str, float], str]:
    """The weight of each class, and those that are not 1 as the end of a sentence, if few."""
    weights = dict(zip(plan.survey.target.names, map(rounded, class_weights(plan)), strict=True))
    raised = [f"{weight:g} for {name!r}" for name, weight in weights.items() if weight != 1]
    listed = f" ({', '.join(raised)})" if len(raised) <= MOST_WEIGHTS_SHOWN else ""
    return weights, listed


def advised_trial(judge: Judge, chosen: str, outcome: Outcome) -> str:
    """Only rows that the version holds can be advised, and it may not hold the untouched table."""
    if KEPT in judge.draws:
        held = [KEPT, WEIGHTS, SAMPLE_WEIGHTS]
    else:
        held = [judge.plain, WEIGHTS, SAMPLE_WEIGHTS, RESCALED]
    best_real = judge.best([name for name in held if name in judge.draws])

    # Where the rows are too few to tell, the better figure is still the better bet.
    is_open = outcome in ("uncertain", "not measured")
    if outcome == "helps" or (is_open and judge.best([best_real, chosen]) == chosen):
        return chosen
    # Where the version lacks the baseline's rows, the balanced table may beat all that it holds.
    if best_real != judge.baseline and judge.learns(chosen) and judge.leads(chosen, best_real):
        return chosen
    return best_real


def _how_many_to_flag(
    flagged: dict[str, Flagged], largest: str, true_share: float, goal: Goal
) -> str:
    """A share of the rows holds for any model, where a probability holds only for one."""
    rare_names = list(flagged)
    label = f"as {rare_names[0]!r}" if len(rare_names) == 1 else f"as not {largest!r}"
    share = sum(of_class.share for of_class in flagged.values())
    low = sum(of_class.low for of_class in flagged.values())
    high = sum(of_class.high for of_class in flagged.values())
    text = f"When you predict, flag the likeliest {percent(share)} of the rows {label}."
    if high > WIDE_RANGE * low:
        text += " That share is uncertain, so also consider what a false alarm costs you."
    elif goal.metric in TUNED_FOR_F1 and not goal.custom:
        text += f" That gave the best F1, though {percent(true_share)} of the rows truly are."
    return text


def _for_users_who_tune(judge: Judge, advised: str) -> tuple[str, str]:
    """The best trial for a user who tunes their models, and a sentence that says so.

    Such a user would go on to better the early-stopped model, so a tie with it is not enough.
    """
    rival = judge.best([name for name in OTHER_MODELS if name in judge.draws])
    best = advised if judge.leads(advised, rival) else rival
    if best == EARLY_STOPPED:
        return best, f"If you tune your models, use {phrase(best)} on the real rows."
    lead = f"{judge.difference(best, EARLY_STOPPED)} over {phrase(EARLY_STOPPED)}"
    if best == TEACHER:
        return (
            best,
            "If you tune your models, use the real rows. "
            f"On those, our teacher scored best ({lead}).",
        )
    return best, f"If you tune your models, this still does best ({lead})."


def rounded(number: float) -> float:
    """Round to three significant digits. Just below 1, they count in the distance from 1."""
    if 0.9 < number < 1:
        return round(1 - float(f"{1 - number:.3g}"), 12)
    return float(f"{number:.3g}")
