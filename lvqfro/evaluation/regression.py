"""Cross-validation for a numeric target, which scores squared errors."""

from collections.abc import Sequence

import numpy as np

from lvqfro.evaluation.advice import advised_trial, advised_weights
from lvqfro.evaluation.folds import Fold
from lvqfro.evaluation.scoring.errors import ErrorScorer, fit_line
from lvqfro.evaluation.scoring.metrics import Draws
from lvqfro.evaluation.trials import Experiment, Predictions, Treatment
from lvqfro.evaluation.validation import Holdout, Validation, tuning_parts
from lvqfro.evaluation.verdict import NUMERIC_GAIN_LEVEL, Judge, phrase
from lvqfro.records.evidence import (
    KEPT,
    RESCALED,
    SAMPLE_WEIGHTS,
    TEACHER,
    UNTOUCHED,
    Advice,
    Evidence,
    Trial,
)
from lvqfro.records.rare import HIGH, LOW
from lvqfro.table.arrays import Flags, Floats
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import as_numbers

SMALL_BIAS = 0.02  # of the mean size of the values
UNTOUCHED_ERROR = 100  # each trial's errors are in percent of the untouched table's
MULTIPLIED_ERROR = 180  # from here, an error is shown as a factor


class RegressionValidation(Validation):
    def __init__(
        self, experiment: Experiment, folds: list[Fold], scorer: ErrorScorer, threads: Mapper
    ) -> None:
        super().__init__(experiment, folds, threads)
        self.scorer = scorer
        self.fold_of_row = tuning_parts(folds, scorer.clusters)

    @property
    def judge(self) -> Judge:
        title = self.experiment.model.title
        return Judge(
            self.scorer,
            self.draws,
            model=title,
            plain=UNTOUCHED,
            size_share=self.size_share,
            helps_level=NUMERIC_GAIN_LEVEL,
        )

    def remedies(self) -> list[str]:
        return [UNTOUCHED, *self.experiment.weighings(SAMPLE_WEIGHTS)]

    def run(self, treatments: Sequence[Treatment]) -> None:
        self.predictions |= self._predict(self.folds, treatments)
        if UNTOUCHED in treatments:
            self.predictions[RESCALED] = Predictions(self._rescaled()[:, np.newaxis])
        self.draws = _compare(self.scorer, self.predictions)

    def _rescaled(self) -> Floats:
        """Each fold goes by the line that suits the other folds, so none fits its own."""
        rescaled = self.predictions[UNTOUCHED].values[:, 0].copy()
        for fold in np.unique(self.fold_of_row):
            in_fold = self.fold_of_row == fold
            fitted_on = in_fold if in_fold.all() else ~in_fold
            rescaled[in_fold] = np.polyval(self._line(fitted_on), rescaled[in_fold])
        return rescaled

    def _line(self, among: Flags | slice = slice(None)) -> tuple[float, float]:
        """The slope and intercept that rescale the untouched table's predictions for these rows."""
        predicted = self.predictions[UNTOUCHED].values[among, 0]
        values = self.scorer.values[among]
        strata = self.scorer.labels[among]
        weights = self.scorer.weights[among]
        return fit_line(predicted, values, strata, weights)

    def conclude(self, evidence: Evidence) -> Evidence:
        advice = self._advise(evidence)
        scorer = self.scorer
        costs = self._costs(evidence.chosen)
        caveats = [*evidence.caveats, costs]
        if advice.trial not in (evidence.chosen, UNTOUCHED):
            overall = _change(self.draws[advice.trial]["error"][0])
            tails = self._worse_tails(advice.trial)
            caveats.append(f"The advised option, {advice.trial}, {overall} over all rows.{tails}")
        trial_names = [*self.remedies(), RESCALED, *self.candidates]
        details = {
            "verdict": f"{evidence.verdict} {costs} {advice.text}",
            "advice": advice,
            "caveats": caveats,
            "trials": [self._trial(name) for name in trial_names],
            "mean_value": scorer.mean(scorer.values),
            "bands": [scorer.mean(scorer.values, rows) for rows in scorer.bands()],
        }
        return evidence.model_copy(update=details)

    def _score_holdout(self, holdout: Holdout) -> dict[str, Draws]:
        target = self.scorer.target
        values = as_numbers(holdout.survey.sample[target.column])
        scorer = ErrorScorer(holdout.tested, values, holdout.scored, target, seed=0, resamples=0)
        rescaled = np.polyval(self._line(), holdout.predictions[UNTOUCHED].values)
        return _compare(scorer, holdout.predictions | {RESCALED: Predictions(rescaled)})

    def _trial(self, name: str) -> Trial:
        scorer = self.scorer
        predicted = self.predictions[name].values[:, 0]
        details = {
            "mean_prediction": scorer.mean(predicted),
            "band_errors": [scorer.root_error(predicted, rows) for rows in scorer.bands()],
        }
        return super()._trial(name).model_copy(update=details)

    def _costs(self, chosen: str) -> str:
        """What the balanced error hides, and any simpler option that does better."""
        judge = self.judge
        draws = self.draws[chosen]
        text = (
            f"Beside the untouched table, the balanced one {_change(draws['rare_error'][0])} on "
            f"rare rows, and {_change(draws['error'][0])} over all rows."
        )
        text += self._worse_tails(chosen)
        simpler = (*self.remedies(), RESCALED)
        better = [phrase(name) for name in simpler if judge.best([chosen, name]) == name]
        if better:
            text += f" Balanced error is lower with {' and with '.join(better)}."
        return text

    def _worse_tails(self, trial: str) -> str:
        """A sentence to append for each of two tails that the trial predicts less well."""
        text = ""
        for tail in (LOW, HIGH):
            tail_error = self.draws[trial].get(f"{tail}_error")
            if tail_error is not None and tail_error[0] > UNTOUCHED_ERROR:
                rise = tail_error[0] - UNTOUCHED_ERROR
                text += f" The {tail} values get worse: their error rises by {rise:.0f}%."
        return text

    def _advise(self, evidence: Evidence) -> Advice:
        trial = advised_trial(self.judge, evidence.chosen, evidence.outcome)
        is_balanced = trial == evidence.chosen
        rows = phrase(trial) if is_balanced or trial == KEPT else "the real rows"
        text = f"Train on {rows}"
        weights: dict[str, float] = {}
        line = None
        if trial == SAMPLE_WEIGHTS:
            weights, listed = advised_weights(self.experiment.plan)
            text += f" with sample weights{listed}"
        elif trial == RESCALED:
            line = self._line()
            slope, intercept = line
            if slope:
                text += f", multiply the predictions by {slope:.3g}, and add {_shown(intercept)}"
            else:
                text = f"No model did better than always predicting {_shown(intercept)}"
        return Advice(
            train_on="balanced" if is_balanced else "real",
            class_weights=weights,
            trial=trial,
            rescale=line,
            text=f"{text}." if trial == UNTOUCHED else f"{text}. {self._bias(trial)}",
        )

    def _bias(self, trial: str) -> str:
        """Sentences on how far the trial's predictions miss the real total."""
        scorer = self.scorer
        mean_prediction = scorer.mean(self.predictions[trial].values[:, 0])
        mean_value = scorer.mean(scorer.values)
        if abs(mean_prediction - mean_value) <= SMALL_BIAS * scorer.mean(np.abs(scorer.values)):
            finding = "That can skew the total of the predictions, though little here"
        else:
            direction = "high" if mean_prediction > mean_value else "low"
            finding = f"Predictions then run {direction}, so their total is wrong"
        return (
            f"{finding}: they average {_shown(mean_prediction)}, "
            f"and the real values {_shown(mean_value)}. "
            "For totals, use lvqfro.correct_predictions with real rows that the model has not seen."
        )


def _compare(scorer: ErrorScorer, predictions: dict[str, Predictions]) -> dict[str, Draws]:
    """The teacher predicts whether a row is rare, and not its value, so it is left out."""
    untouched = predictions[UNTOUCHED].values[:, 0]
    return {
        name: scorer.compare(predictions[name].values[:, 0], untouched)
        for name in predictions
        if name != TEACHER
    }


def _change(error: float) -> str:
    """`error` is in percent of the untouched table's."""
    if error >= MULTIPLIED_ERROR:
        return f"multiplies the squared error by {error / UNTOUCHED_ERROR:.1f}"
    verb = "raises" if error > UNTOUCHED_ERROR else "lowers"
    return f"{verb} the squared error by {abs(error - UNTOUCHED_ERROR):.0f}%"


def _shown(number: float) -> str:
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"
