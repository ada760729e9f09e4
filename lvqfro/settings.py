"""Every setting, with its default and help text, for the command line, jobs file and UI form.

The Prefect form renders `X | None` and dicts badly, so "not set" is an empty text, list or 0.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from lvqfro.errors import InputError

Method = Literal["joint", "lvqfro", "fro"]
Metric = Literal["score", "gmean", "f1", "auc", "ap"]
Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MethodSettings(Section):
    method: Literal["auto", "joint", "lvqfro", "fro"] = Field(
        "auto",
        description="How new rows are drawn. auto cross-validates a few candidates on your table.",
    )
    ratio: float = Field(
        1.0, gt=0, le=1, description="Raise each class to this share of the largest class."
    )
    seed: int = Field(0, ge=0, description="The same seed and data give the same table.")
    granularity: int = Field(
        0, ge=0, le=64, description="Fuzzy terms per column. 0 means 6, or 7 for fro."
    )
    spread: float = Field(
        1.0, gt=0, le=1, description="How far joint rows move from their parent: 1 is all the way."
    )
    redraw: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Share of a joint row's numbers that are drawn anew. 0 sets it by table size.",
    )
    holdout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of real rows set aside for testing before anything is learned.",
    )

    @field_validator("granularity")
    @classmethod
    def _two_terms_at_least(cls, granularity: int) -> int:
        if granularity == 1:
            raise ValueError("a column needs at least 2 terms")
        return granularity


class EvidenceSettings(Section):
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


class ColumnSettings(Section):
    roles: list[str] = Field(
        [],
        description="Override a column's role, as NAME=ROLE. "
        "The roles are drawn, category, parent, empty and drop.",
    )
    relations: list[str] = Field(
        [],
        description="Relations that new rows must keep, such as 'net + tax == gross', "
        "'start <= end' or 'city -> country'.",
    )
    ignore_relations: list[str] = Field(
        [], description="Found relations to switch off, as they are listed, or 'all'."
    )

    @field_validator("roles", mode="before")
    @classmethod
    def _accept_mapping(cls, roles: Any) -> Any:
        if isinstance(roles, Mapping):
            return [f"{name}={role}" for name, role in roles.items()]
        return roles


class ReadSettings(Section):
    separator: str = Field("", description="Between the cells of a text file. Empty: detect it.")
    encoding: str = Field("", description="Of a text file, such as cp1252. Empty: detect it.")
    decimal: Literal["auto", ".", ","] = Field("auto", description="A text file's decimal mark.")
    date_format: str = Field("", description="How a text file spells dates, such as %d/%m/%Y.")
    text_columns: list[str] = Field(
        [], description="Columns of a text file to read as text, even if they look like numbers."
    )
    sheet: str = Field("", description="The Excel sheet. Empty: the one that names the target.")
    table: str = Field("", description="The database table to read.")
    query: str = Field("", description="The SQL query to read, in place of a table.")


class Limits(Section):
    max_columns: int = Field(5_000, ge=1, description="Refuse a table with more columns.")
    max_classes: int = Field(100, ge=2, description="Refuse a target with more classes.")
    max_cell_bytes: int = Field(10_000_000, ge=1, description="Refuse a table with a larger cell.")
    max_growth: float = Field(
        50.0, ge=1, description="Refuse an output with more than this many times the source's rows."
    )


class RunSettings(Section):
    force: bool = Field(
        False, description="Publish even if nothing changed since the last version."
    )
    accept_source_change: bool = Field(
        False, description="Publish even if the source lost a column, a class or half of its rows."
    )
    source_suite: str = Field(
        "", description="A Great Expectations suite (JSON file) that the source must pass."
    )
    output_suite: str = Field(
        "", description="A Great Expectations suite (JSON file) that the balanced table must pass."
    )
    keep_versions: int = Field(
        0, ge=0, description="After publishing, prune all but this many versions. 0 keeps all."
    )
    secret_block: str = Field(
        "",
        description="A Prefect Secret block that maps environment variable names to credentials.",
    )
    n_jobs: int = Field(-1, description="Threads to use. -1 means every core.")
    dask_scheduler: str = Field(
        "", description="Address of a Dask scheduler whose workers will process the blocks."
    )


class Settings(RunSettings, Limits, ReadSettings, ColumnSettings, EvidenceSettings, MethodSettings):
    """How to rebalance a table. The defaults suit most tables."""


def parse(model: type[Model], values: Any) -> Model:
    """Validate settings, with one message that names each wrong field."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(describe_faults(error)) from None


def describe_faults(error: ValidationError) -> str:
    """Pydantic's own text repeats the input, which may hold a password."""
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
    return f"Bad settings. {'; '.join(faults)}."
