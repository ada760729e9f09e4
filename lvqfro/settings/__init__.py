"""Every setting, with its default and help text, for the command line, jobs file and UI form.

The Prefect form renders `X | None` and dicts badly, so "not set" is an empty text, list or 0.
"""

from typing import Any, Self

from pydantic import model_validator

from lvqfro.settings.base import Section, describe_errors, parse
from lvqfro.settings.evidence import DEFAULT_MODEL, EvidenceSettings
from lvqfro.settings.method import ColumnSettings, Limits, MethodSettings
from lvqfro.settings.reading import ReadSettings
from lvqfro.settings.running import RunSettings
from lvqfro.settings.splits import SplitSettings
from lvqfro.settings.teacher import DEFAULT_TEACHER, TeacherSettings

__all__ = [
    "ColumnSettings",
    "CommonSettings",
    "EvidenceSettings",
    "Limits",
    "MethodSettings",
    "ReadSettings",
    "RunSettings",
    "Section",
    "Settings",
    "SplitSettings",
    "TeacherSettings",
    "describe_errors",
    "parse",
]


class CommonSettings(Section):
    """The settings that --help and the form list first. Their own sections define them."""

    holdout: Any
    time_column: Any
    group_column: Any
    roles: Any
    ratio: Any
    rare: Any


class Settings(
    RunSettings,
    Limits,
    ReadSettings,
    ColumnSettings,
    EvidenceSettings,
    SplitSettings,
    TeacherSettings,
    MethodSettings,
    CommonSettings,
):
    """How to rebalance a table. The defaults suit most tables."""

    @model_validator(mode="after")
    def _teacher_has_a_use(self) -> Self:
        if self.teacher != DEFAULT_TEACHER and self.method not in ("auto", "guided"):
            raise ValueError(f"a teacher is for the method guided, not {self.method}")
        return self

    def check_models(self) -> None:
        """Refuse an unknown model, teacher or parameter. Any but the defaults loads its library."""
        self.own_teacher()
        if self.evaluate and (self.model_parameters or self.model != DEFAULT_MODEL):
            from lvqfro.table.models.lookup import find_model, find_regressor, names_a_regressor

            is_regression = self.rare or names_a_regressor(self.model)
            find = find_regressor if is_regression else find_model
            find(self.model, self.model_parameters)
