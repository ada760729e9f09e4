"""How new rows are made."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field, field_validator

from lvqfro.records.rare import SIDES, RareValues
from lvqfro.settings.base import Section

# What each method does. `lvqfro.synthesis.methods` has their functions.
METHODS = {
    "guided": "draws near every row that looks rare",
    "joint": "draws near the rare rows",
    "lvqfro": "is the published method",
    "fro": "is its forerunner",
}


class MethodSettings(Section):
    method: str = Field(
        "auto",
        description="How new rows are made. auto cross-validates a few candidates on your table; "
        + "; ".join(f"{name} {summary}" for name, summary in METHODS.items())
        + ".",
        json_schema_extra=lambda schema: schema.update(enum=["auto", *METHODS]),
    )
    rare: str = Field(
        "",
        description="For a target that is a number, the values that matter: high, low, both, or a "
        "bound such as '> 10000'. By default, the values that a boxplot shows as outliers.",
    )
    ratio: float = Field(
        1.0,
        gt=0,
        le=1,
        description="Raise each class to this share of the largest class: 1 makes them equal, "
        "and 0.5 half as large.",
    )
    majority_share: Literal["auto"] | float = Field(
        "auto",
        description="How much of the largest class the balanced table keeps. auto keeps about five "
        "rows per rare row of a large source, and stores all real rows beside it. A share, such as "
        "0.2, drops the others. 1 keeps all.",
    )
    seed: int = Field(
        0,
        ge=0,
        description="Any whole number, such as 7. The same seed and data give the same table.",
    )
    granularity: int = Field(
        0,
        ge=0,
        le=64,
        description="Into how many fuzzy terms, such as low and high, each number column is cut. "
        "0 gives the default: 6, or 7 for the method fro.",
    )
    spread: float = Field(
        1.0,
        gt=0,
        le=1,
        description="How far a synthetic row moves from its parent, the real row that it starts "
        "from. 0.5 is half as far as usual.",
    )
    redraw: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of a synthetic row's cells that differ from its parent's, such as "
        "0.25. 0 lets the method choose.",
    )

    @field_validator("method")
    @classmethod
    def _registered(cls, method: str) -> str:
        if method != "auto" and method not in METHODS:
            raise ValueError(f"the methods are auto, {', '.join(METHODS)}")
        return method

    @field_validator("rare")
    @classmethod
    def _side_or_bound(cls, rare: str) -> str:
        # The help shows a bound in the quotes that a shell needs, and people type them in the form.
        rare = rare.strip().strip("'\"").strip().lower()
        return rare if not rare or rare in SIDES else str(RareValues.parse(rare))

    @field_validator("majority_share", mode="before")
    @classmethod
    def _auto_or_a_share(cls, share: Any) -> Any:
        if isinstance(share, str) and share.strip().lower() == "auto":
            return "auto"
        with suppress(TypeError, ValueError):
            if 0 < float(share) <= 1:
                return float(share)
        raise ValueError("write auto, or a share above 0 and at most 1")

    @field_validator("granularity")
    @classmethod
    def _two_terms_at_least(cls, granularity: int) -> int:
        if granularity == 1:
            raise ValueError("a column needs at least 2 terms")
        return granularity


class ColumnSettings(Section):
    roles: list[str] = Field(
        [],
        description="How to treat a column, as NAME=ROLE, such as zip=category. In synthetic rows, "
        "a drawn column gets new numbers, a category gets existing values, a parent column is "
        "copied and is no feature, and an empty one is null. drop leaves a column out.",
    )
    weight_column: str = Field(
        "",
        description="A column of sample weights, such as exposure. New rows inherit them, and the "
        "teacher and the cross-validation use them.",
    )
    relations: list[str] = Field(
        [],
        description="Relations that new rows must keep, such as 'net + tax == gross', "
        "'start <= end' or 'city -> country'.",
    )
    ignore_relations: list[str] = Field(
        [], description="Found relations to switch off, such as 'start <= end', or 'all'."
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
