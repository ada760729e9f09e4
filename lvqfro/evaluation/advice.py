"""What to do: which rows to train on, with which weights and threshold, and what if you tune."""

from typing import Protocol

from lvqfro.evaluation.scoring.metrics import Goal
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
TUNED_FOR_F1 = ("ranking", "auc", "ap", "f1")  # the first three do not depend on a threshold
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
    rows = {chosen: phrase(chosen), KEPT: phrase(KEPT)}.get(trial, "the real rows")
    text = f"Train on {rows}"
    weights = dict[str, float]()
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
    shares = [validation.flagged_shares(trial, each) for each in (threshold, high, low)]
    flagged = {
        name: Flagged(share=share, low=least, high=most)
        for name, share, least, most in zip(names, *shares, strict=True)
    }
    largest = names[judge.scorer.largest]
    del flagged[largest]
    return advice.model_copy(
        update={
            "threshold": threshold,
            "threshold_range": (low, high),
            "flagged": flagged,
            "text": f"{text}. {_how_many_to_flag(flagged, largest, judge.scorer.goal)} {tuning}",
        }
    )


def advised_weights(plan: Plan) -> tuple[dict[str, float], str]:
    """The weight of each class, and those that are not 1 as the end of a sentence, if few."""
    weights = dict(zip(plan.survey.target.names, map(rounded, class_weights(plan)), strict=True))
    raised = [f"{weight:g} for {name!r}" for name, weight in weights.items() if weight != 1]
    return weights, f" ({', '.join(raised)})" if len(raised) <= MOST_WEIGHTS_SHOWN else ""


def advised_trial(judge: Judge, chosen: str, outcome: Outcome) -> str:
    """Only rows that the version holds can be advised, and it may not hold the untouched table."""
    held = [KEPT if KEPT in judge.draws else judge.plain, WEIGHTS, SAMPLE_WEIGHTS]
    if KEPT not in judge.draws:
        held.append(RESCALED)
    real = judge.best([name for name in held if name in judge.draws])
    # Where the rows are too few to tell, the better figure is still the better bet.
    is_open = outcome in ("uncertain", "not measured")
    if outcome == "helps" or (is_open and judge.best([real, chosen]) == chosen):
        return chosen
    is_second_best = real != judge.baseline and judge.learns(chosen) and judge.leads(chosen, real)
    return chosen if is_second_best else real


def _how_many_to_flag(flagged: dict[str, Flagged], largest: str, goal: Goal) -> str:
    """A share of the rows holds for any model, where a probability holds only for one."""
    label = f"as {next(iter(flagged))!r}" if len(flagged) == 1 else f"as not {largest!r}"
    share, low, high = (
        sum(getattr(each, field) for each in flagged.values()) for field in ("share", "low", "high")
    )
    text = f"When you predict, flag the likeliest {percent(share)} of the rows {label}."
    if high > WIDE_RANGE * low:
        text += " That share is uncertain, so also consider what a false alarm costs you."
    elif goal.metric in TUNED_FOR_F1 and not goal.custom:
        text += " That share gave the best F1, so it need not be the class's own."
    return text


def _for_users_who_tune(judge: Judge, advised: str) -> tuple[str, str]:
    """Such a user would go on to better the early-stopped model, so a tie is not enough."""
    best = judge.best([name for name in OTHER_MODELS if name in judge.draws])
    best = advised if judge.leads(advised, best) else best
    if best == EARLY_STOPPED:
        return best, f"If you tune your models, use {phrase(best)} on the real rows."
    lead = f"{judge.difference(best, EARLY_STOPPED)} over {phrase(EARLY_STOPPED)}"
    if best == TEACHER:
        return (
            best,
            f"If you tune your models, skip the balanced table: our teacher does better ({lead}).",
        )
    return best, f"If you tune your models, this still does best ({lead})."


def rounded(number: float) -> float:
    """To three significant digits. Near 1, a probability needs them in what it lacks."""
    if 0.9 < number < 1:
        return round(1 - float(f"{1 - number:.3g}"), 12)
    return float(f"{number:.3g}")
