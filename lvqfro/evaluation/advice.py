"""What to do: which rows to train on, and with which weights and threshold."""

from lvqfro.engine.plan import Plan
from lvqfro.evaluation.trials import class_weights
from lvqfro.records.evidence import WEIGHTS, Advice, Trial
from lvqfro.scoring.models import Classifier

MOST_WEIGHTS_SHOWN = 4


def advise(best: Trial, plan: Plan, classifier: Classifier) -> Advice:
    classes = plan.survey.classes
    largest = classes.names[classes.counts.argmax()]
    text = "Train on the balanced table" if best.method else "Train on the real rows alone"
    weights = {}
    if best.name == WEIGHTS:
        weights = dict(zip(classes.names, map(_rounded, class_weights(plan)), strict=True))
        raised = [f"{weight:g} for {name!r}" for name, weight in weights.items() if weight != 1]
        listed = f"a class weight of {', '.join(raised)}"
        text += f" with {listed if len(raised) <= MOST_WEIGHTS_SHOWN else 'class weights'}"
    threshold = None
    if best.threshold is None or not hasattr(classifier.estimator, "predict_proba"):
        text += ", and tune a threshold on real rows that the model has not seen."
    else:
        threshold = _rounded(best.threshold)
        if len(classes.names) == 2:
            rare = next(name for name in classes.names if name != largest)
            text += f", and predict {rare!r} from a probability of {threshold:.12g}."
        else:
            text += (
                f", and predict {largest!r} unless the other classes together have a probability "
                f"of {threshold:.12g} or more."
            )
    train_on = "balanced" if best.method else "real"
    return Advice(train_on=train_on, class_weights=weights, threshold=threshold, text=text)


def _rounded(number: float) -> float:
    """To three significant digits. Near 1, a probability needs them in what it lacks."""
    if 0.9 < number < 1:
        return round(1 - float(f"{1 - number:.2g}"), 12)
    return float(f"{number:.3g}")
