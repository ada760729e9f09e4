"""What a manifest records about the evidence, and about the rows set aside. Quick to import."""

from typing import Literal

from lvqfro.records.record import Record
from lvqfro.wording import some

# The trials that add no rows. Versions of earlier releases also have "random copies".
UNTOUCHED = "untouched table"
THRESHOLD = "tuned threshold"
WEIGHTS = "class weights"
SAMPLE_WEIGHTS = "sample weights"  # the same, for the strata of a numeric target
KEPT = "kept rows"  # the real rows that `majority_share` leaves
RESCALED = "rescaled predictions"  # the untouched table's, put through a straight line
THINNED = "thinning alone"  # balanced with no new rows, by keeping few of the largest class
# Other models, on the real rows. They are for comparison, and decide no outcome.
EARLY_STOPPED = "early-stopped LightGBM"
TEACHER = "teacher"
OTHER_MODELS = (EARLY_STOPPED, TEACHER)

METRIC_NAMES = {
    "ranking": "ranking",
    "auc": "ROC AUC",
    "ap": "average precision",
    "f1": "F1",
    "gmean": "G-mean",
    "score": "the score",
    "recall_at_fpr": "recall at the false-positive rate",
    "precision_at_k": "precision at k",
    "cost": "the cost of errors",
    "balanced_error": "balanced error",
    "sera": "SERA",
    "rare_error": "error on rare rows",
    "error": "error on all rows",
    "low_error": "error on low values",
    "high_error": "error on high values",
}
# For a numeric target: squared errors, in percent of the untouched table's. The first one decides.
ERRORS = ("balanced_error", "sera", "rare_error", "error")
# Cost is in false alarms per 100 rows, and all else in percent.
LOWER_IS_BETTER = {"cost", *ERRORS, "low_error", "high_error"}

Outcome = Literal["helps", "no gain", "worse", "uncertain", "not measured"]
# How many rows of the largest class a balanced table keeps, beside what `majority_share` says.
Majority = Literal["planned", "more", "fewest"]


def candidate_name(
    method: str, spread: float, redraw: float, majority: Majority = "planned"
) -> str:
    """A trial's name: its method, and the options that are not the default. That of redraw is 0."""
    if majority == "fewest":
        return THINNED
    parts = [method]
    if spread < 1:
        parts.append(f"spread {spread:g}")
    if redraw:
        parts.append(f"redraw {redraw:g}")
    if majority == "more":
        parts.append("more majority rows")
    return ", ".join(parts)


def not_covered(columns: list[str]) -> str:
    """Says which columns the evidence's model did not see, if any."""
    if not columns:
        return ""
    return f"These columns were not used to train or score: {some(columns)}."


class Estimate(Record):
    mean: float
    error: float  # the standard error


class Trial(Record):
    """One way to treat the table, cross-validated."""

    name: str
    method: str = ""  # empty for a trial that adds no rows
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size
    majority: Majority = "planned"
    metrics: dict[str, Estimate]  # by the keys of METRIC_NAMES; not all are always there
    gain: Estimate  # in the chosen metric, over the untouched table; above zero is better
    threshold: float | None = None  # as in Advice; none for the untouched table, which is untuned
    copied_share: float | None = None  # of new rows that equal a real row; stored up to 0.4
    precisions: list[float] = []  # in percent, at evenly spaced recalls from 0 to 1
    # For a numeric target, in its units:
    mean_prediction: float | None = None
    band_errors: list[float] = []  # the root mean squared error in each of the evidence's bands


class Flagged(Record):
    """The share of rows that are predicted to be of one class."""

    share: float  # at the advised threshold
    low: float  # at the two ends of the thresholds that do about as well
    high: float


class Advice(Record):
    """What to do with a version."""

    train_on: Literal["balanced", "real"]  # all of data/, or lvqfro.read(out, rows="real")
    class_weights: dict[str, float] = {}  # by label; empty for none
    threshold: float | None = None  # on the probability that a row is not of the largest class
    text: str  # the advice in sentences, with which the verdict ends
    # Versions of release 0.2 lack the rest.
    trial: str = ""  # the name of the one that is advised
    threshold_range: tuple[float, float] | None = None  # these do about as well
    flagged: dict[str, Flagged] = {}  # by label, for all classes but the largest
    best_if_tuned: str = ""  # the name of the trial that suits a user who tunes
    rescale: tuple[float, float] | None = None  # for a number: the slope and intercept to apply


class Evidence(Record):
    outcome: Outcome
    verdict: str  # a few plain sentences
    advice: Advice | None = None
    chosen: str = ""  # a trial's name
    baseline: str = UNTOUCHED  # the trial that `chosen` must beat
    gain: Estimate | None = None  # of `chosen` over `baseline` at full size; above zero is better
    needed_gain: float | None = None  # what the folds' gain had to exceed for the outcome `helps`
    caveats: list[str] = []  # sentences of the verdict that its scores do not show
    size_share: float = 1.0  # of the table's rare rows, that a fold's models trained on
    model: str = ""
    metric: str = ""
    split: str = ""  # how the folds were made, in words
    rows: int = 0  # how many rows were used
    trials: list[Trial] = []
    holdout: dict[str, dict[str, float]] = {}  # by trial and metric: scores on the holdout
    # For a numeric target: the tested rows' mean value, and that of each band along its range.
    mean_value: float | None = None
    bands: list[float] = []


class SetAside(Record):
    """The columns that put each row on its side. The next version goes by the same ones."""

    group_column: str | None = None
    time_column: str | None = None
    id_column: str | None = None
    key_columns: list[str] = []  # rows that are equal in these are the same row


class Split(Record):
    """How real rows were set aside, and what keeps the folds honest."""

    group_column: str | None = None
    time_column: str | None = None
    description: str = ""  # what was chosen and why, in a sentence or two
    holdout_rows: int = 0
    validation_rows: int = 0
    gap_rows: int = 0  # in no part, such as those whose labels would not have been known in time
    taken_for_new: int = 0  # rows set aside that only a named ID could prove untrained
    set_aside: SetAside | None = None
    is_later: bool = False  # whether each part's rows are all later than those of the part before
    periods: dict[str, tuple[str, str]] = {}  # by part, with a time column: its first and last time
    has_ledger: bool = False  # whether the run recorded the sides in the output's .work/sides/
    best_column_auc: float | None = None  # the highest ROC AUC that one column gives alone
    leak_warning: str = ""  # names the columns that seem to give the label away
