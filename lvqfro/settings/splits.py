"""How real rows are set aside for validation and testing."""

from typing import Any

from pydantic import Field, field_validator

from lvqfro.settings.base import Section


class SplitSettings(Section):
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
        description="Identifies a row, such as order_id, so later versions recognize it.",
    )
    group_column: str = Field(
        "",
        description="Rows that share a value here, such as customer_id, stay in one split.",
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

    @field_validator("cutoff", mode="before")
    @classmethod
    def _accept_dates_and_numbers(cls, cutoff: Any) -> str:
        return "" if cutoff is None else str(cutoff)
