"""What a manifest records about the evidence, and about the rows set aside."""

from typing import Literal

from lvqfro.versions.record import Record


class Estimate(Record):
    """In percent."""

    mean: float
    error: float  # the standard error


class Trial(Record):
    """One way to treat the table, cross-validated."""

    name: str
    method: str = ""  # empty for a baseline
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size
    metrics: dict[str, Estimate]  # score, gmean, f1, auc and ap
    gain: Estimate  # in the chosen metric, over the untouched table on the same folds
    copied_share: float | None = None  # of new rows that equal a real row
    precisions: list[float] = []  # in percent, at evenly spaced recalls from 0 to 1


class Advice(Record):
    """What to do with a version."""

    train_on: Literal["balanced", "real"]  # all of data/, or lvqfro.read(out, rows="real")
    class_weights: dict[str, float] = {}  # by label; empty for none
    threshold: float | None = None  # for two classes: on the model's probability of the rarer one
    text: str  # the same in one sentence


class Evidence(Record):
    outcome: Literal["helps", "no gain", "worse", "not measured"]
    verdict: str  # one or two plain sentences
    advice: Advice | None = None
    chosen: str = ""  # a trial's name
    model: str = ""
    metric: str = ""
    split: str = ""  # how the folds were made, in words
    rows: int = 0  # how many rows were used
    baseline: str = "untouched table"  # the trial that `chosen` must beat
    trials: list[Trial] = []
    holdout: dict[str, dict[str, float]] = {}  # by trial and metric: scores on the holdout


class Split(Record):
    """How real rows were set aside, and what keeps the folds honest."""

    group_column: str | None = None
    time_column: str | None = None
    validation_rows: int = 0
    description: str = ""  # what was chosen and why, in a sentence or two
