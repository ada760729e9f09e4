"""The study's settings, for the command line and the flow's form alike."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from lvqfro.settings import ReadSettings, Section


class ProtocolSettings(Section):
    classifier: Literal["sfm", "svm"] = Field(
        "sfm", description="The support function machine, or an SVM with an RBF kernel."
    )
    penalty: float = Field(1.0, gt=0, le=1e6, description="The classifier's C.")
    folds: int = Field(5, ge=2, description="Stratified folds.")
    repeats: int = Field(5, ge=1, le=100, description="How often the cross-validation is repeated.")
    granularities: list[Annotated[int, Field(ge=2, le=64)]] = Field(
        [5, 6, 7, 8, 9], description="The fuzzy terms per column to try LVQFRO with."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same figures.")
    leaky: bool = Field(
        False,
        description="Sample before the split, to show how that mistake inflates the figures.",
    )


class TableSettings(Section):
    target: list[str] = Field(
        [],
        description="The class column: once for all sources, or once for each. "
        "KEEL and ARFF files default to their last column.",
    )
    positive: list[str] = Field(
        [],
        description="The class to score against all others: once for all sources, or once for "
        "each. The default is the rarer of two.",
    )
    drop: list[str] = Field([], description="Columns to leave out of every table that has them.")
    max_rows: int = Field(10_000, ge=1, description="Refuse a table with more rows.")
    max_columns: int = Field(
        300, ge=1, description="Refuse a table with more columns, before or after encoding."
    )

    @field_validator("target", "positive", "drop", mode="before")
    @classmethod
    def _accept_one(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class StudySettings(ReadSettings, TableSettings, ProtocolSettings):
    """How to run the study. The defaults are the paper's."""

    overwrite: bool = Field(False, description="Replace an earlier study in the output folder.")
    n_jobs: int = Field(-1, description="Processes to use. -1 means every core.")
