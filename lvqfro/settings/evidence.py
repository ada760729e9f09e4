"""How rebalancing is measured, and how rows are set aside."""

from typing import Literal

from pydantic import Field

from lvqfro.settings.base import Section

Metric = Literal["score", "gmean", "f1", "auc", "ap"]


class EvidenceSettings(Section):
    holdout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of real rows set aside for testing before anything is learned.",
    )
    evaluate: bool = Field(
        True, description="Measure by cross-validation whether rebalancing helps this table."
    )
    model: str = Field(
        "HistGradientBoostingClassifier",
        description="The scikit-learn classifier that the evidence is measured with.",
    )
    metric: Metric = Field(
        "score",
        description="What to compare: G-mean, F1, ROC AUC, average precision, or their mean.",
    )
    group_column: str = Field(
        "", description="Rows that share a value here stay on one side of every fold and holdout."
    )
    time_column: str = Field(
        "", description="Folds and holdout test on later rows than they train on, by this column."
    )
    allow_worse: bool = Field(
        False, description="Publish even if the result is clearly worse than the untouched table."
    )
