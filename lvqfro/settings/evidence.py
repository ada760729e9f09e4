"""How rebalancing is measured, and how rows are set aside."""

from typing import Any, Literal

from pydantic import Field, field_validator

from lvqfro.settings.base import NameValues, Section

DEFAULT_MODEL = "LGBMClassifier"

Metric = Literal[
    "ranking", "auc", "ap", "f1", "gmean", "score", "recall_at_fpr", "precision_at_k", "cost"
]


class EvidenceSettings(Section):
    holdout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of real rows set aside for testing before anything is learned. "
        "Write 0.2 for 20%.",
    )
    validation_share: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of real rows set aside for early stopping and thresholds, such as 0.1.",
    )
    id_column: str = Field(
        "",
        description="Identifies a row, such as order_id, so it keeps its side in later versions.",
    )
    group_column: str = Field(
        "",
        description="Rows that share a value here, such as customer_id, stay on one side.",
    )
    time_column: str = Field(
        "", description="Tests are on later rows than training, by this column, such as created_at."
    )
    find_group: bool = Field(
        True, description="Without group_column, look for one that random folds would leak."
    )
    find_time: bool = Field(
        True, description="Without time_column, look for one that random folds would leak."
    )
    cutoff: str = Field(
        "", description="Rows from this time on are the holdout, such as 2024-10-01."
    )
    gap: float = Field(
        0.0,
        ge=0,
        description="For late labels: no model trains on the last days before the rows that test "
        "it. If the time column holds numbers, this is in its units.",
    )
    evaluate: bool = Field(
        True, description="Measure by cross-validation whether rebalancing helps the model."
    )
    model: str = Field(
        DEFAULT_MODEL,
        description="The model that the evidence is measured with: LGBMClassifier, XGBClassifier, "
        "CatBoostClassifier, or one of scikit-learn, such as LogisticRegression. For a numeric "
        "target, their regressors, or one such as Ridge.",
    )
    model_parameters: NameValues = Field(
        [], description="The model's parameters, as NAME=VALUE, such as num_leaves=15."
    )
    metric: Metric = Field(
        "ranking",
        description="What to compare. ranking is the mean of ROC AUC and average precision (ap); "
        "score is the mean of those two, F1 and G-mean. recall_at_fpr, precision_at_k and cost "
        "go by false_positive_rate, top_k and miss_cost. A numeric target goes by balanced error.",
    )
    false_positive_rate: float = Field(
        0.01, gt=0, lt=1, description="For recall_at_fpr: the share of other rows that is flagged."
    )
    top_k: float = Field(
        0.01,
        gt=0,
        description="For precision_at_k: how many of the table's rows are flagged. "
        "Under 1, their share.",
    )
    miss_cost: float = Field(
        10.0, gt=0, description="For cost: how many false alarms one missed rare row is worth."
    )
    allow_worse: bool = Field(
        True,
        description="Publish even if the balanced table is clearly worse than the untouched one. "
        "The verdict then says so, and load and train use the real rows.",
    )

    @field_validator("cutoff", mode="before")
    @classmethod
    def _accept_dates_and_numbers(cls, cutoff: Any) -> str:
        return "" if cutoff is None else str(cutoff)
