"""How new rows are made."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from lvqfro.methods import METHODS
from lvqfro.settings.base import Section


class MethodSettings(Section):
    method: str = Field(
        "auto",
        description="How new rows are made. auto cross-validates a few candidates on your table; "
        + "; ".join(f"{name} {method.summary}" for name, method in METHODS.items())
        + ".",
        json_schema_extra=lambda schema: schema.update(enum=["auto", *METHODS]),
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

    @field_validator("method")
    @classmethod
    def _registered(cls, method: str) -> str:
        if method != "auto" and method not in METHODS:
            raise ValueError(f"the methods are auto, {', '.join(METHODS)}")
        return method

    @field_validator("granularity")
    @classmethod
    def _two_terms_at_least(cls, granularity: int) -> int:
        if granularity == 1:
            raise ValueError("a column needs at least 2 terms")
        return granularity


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


class Limits(Section):
    max_columns: int = Field(5_000, ge=1, description="Refuse a table with more columns.")
    max_classes: int = Field(100, ge=2, description="Refuse a target with more classes.")
    max_cell_bytes: int = Field(10_000_000, ge=1, description="Refuse a table with a larger cell.")
    max_growth: float = Field(
        50.0, ge=1, description="Refuse an output with more than this many times the source's rows."
    )
