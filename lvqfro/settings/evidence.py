"""How rebalancing is measured."""

from typing import Literal

from pydantic import Field

from lvqfro.settings.base import NameValues, Section

DEFAULT_MODEL = "LGBMClassifier"

Metric = Literal[
    "ranking", "auc", "ap", "f1", "gmean", "score", "recall_at_fpr", "precision_at_k", "cost"
]


class EvidenceSettings(Section):
    evaluate: bool = Field(
        True, description="Measure by cross-validation whether rebalancing helps the model."
    )
    model: str = Field(
        DEFAULT_MODEL,
        description="The model that is cross-validated: LGBMClassifier, XGBClassifier, "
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
