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
        description="A column that identifies each row, such as order_id. Later runs then keep a "
        "row in its split, even if it is edited.",
    )
    group_column: str = Field(
        "",
        description="A column such as customer_id. The rows of one customer are then never in both "
        "training and testing.",
    )
    time_column: str = Field(
        "",
        description="The column that dates each row, such as created_at. Models are then tested "
        "on later rows than they train on.",
    )
    find_group: bool = Field(True, description="If group_column is empty, look for such a column.")
    find_time: bool = Field(True, description="If time_column is empty, look for such a column.")
    cutoff: str = Field(
        "", description="Rows from this time on are the holdout, such as 2024-10-01."
    )
    gap: float = Field(
        0.0,
        ge=0,
        description="For labels that arrive late: how many days to leave out between training and "
        "test rows. If the time column holds numbers, this is in its units.",
    )

    @field_validator("cutoff", mode="before")
    @classmethod
    def _accept_dates_and_numbers(cls, cutoff: Any) -> str:
        return "" if cutoff is None else str(cutoff)
