"""The model that guides the new rows."""

import uuid
from collections.abc import Callable, Mapping
from pickle import PicklingError
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from lvqfro.errors import InputError
from lvqfro.settings.base import NameValues, Section

DEFAULT_TEACHER = "TeacherClassifier"


class TeacherSettings(Section):
    teacher: str = Field(
        DEFAULT_TEACHER,
        description="The classifier that guides the new rows: the default ensemble, or a name as "
        "for model, such as CatBoostClassifier.",
    )
    teacher_parameters: NameValues = Field(
        [], description="A named teacher's parameters, as NAME=VALUE, such as depth=4."
    )
    teacher_rows: int = Field(
        20_000, ge=100, description="The most rows that a teacher of your own is fitted to."
    )
    _own_teacher: Any = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _accept_a_classifier(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """Accept a classifier object as the teacher.

        The setting then holds its name and a digest, for the manifest and the run's key.
        """
        teacher = values.get("teacher", "") if isinstance(values, Mapping) else ""
        if isinstance(teacher, str):
            return validate(values)
        if teacher is None or _is_default(teacher):
            return validate({**values, "teacher": DEFAULT_TEACHER})
        from lvqfro.table.models.lookup import refuse_unless_classifier, with_parameters

        refuse_unless_classifier(teacher, "teacher")
        teacher = with_parameters(teacher, values.get("teacher_parameters", ()))
        name = f"{type(teacher).__name__} {_digest(teacher)}"
        settings = validate({**values, "teacher": name, "teacher_parameters": []})
        settings._own_teacher = teacher
        return settings

    def own_teacher(self) -> Any:
        """The user's classifier, not fitted. None for the default teacher."""
        if self.teacher == DEFAULT_TEACHER:
            if self.teacher_parameters:
                raise InputError("teacher_parameters are for a teacher of your own. Name one.")
            return None
        if self._own_teacher is not None:
            return self._own_teacher
        from lvqfro.table.models.lookup import find_model

        return find_model(self.teacher, self.teacher_parameters)


def _is_default(teacher: Any) -> bool:
    # We go by a mark on the class itself, since a user's class may have its name or derive from it.
    return bool(vars(type(teacher)).get("_is_default_teacher"))


def _digest(estimator: Any) -> str:
    import joblib

    try:
        return str(joblib.hash(estimator))[:12]
    except (PicklingError, TypeError, AttributeError):
        return uuid.uuid4().hex[:12]  # it holds a lambda, say, so no two runs count as the same
