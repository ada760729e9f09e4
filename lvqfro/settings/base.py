"""What every group of settings shares."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from lvqfro.errors import InputError

Parsed = TypeVar("Parsed", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _as_name_values(given: Any) -> Any:
    if isinstance(given, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in given.items()]
    return given


NameValues = Annotated[list[str], BeforeValidator(_as_name_values)]  # or a mapping


def parse(model: type[Parsed], values: Any) -> Parsed:
    """Validate settings, with one message that names each wrong field."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(describe_errors(error)) from None


def describe_errors(error: ValidationError) -> str:
    """One message for all errors. Pydantic's own repeats the input, which may hold a password."""
    return f"Bad settings. {'; '.join(map(_describe, error.errors()))}."


def _describe(error: Mapping[str, Any]) -> str:
    field = ".".join(map(str, error["loc"]))
    reason = error["msg"].removeprefix("Value error, ") + _hint(error)
    return f"{field}: {reason}" if field else reason


def _hint(error: Mapping[str, Any]) -> str:
    """What to add to the message if a percentage was typed where a share belongs."""
    value = error["input"]
    limits = error.get("ctx", {})
    wants_a_share = 1 in (limits.get("lt"), limits.get("le"))
    if wants_a_share and re.fullmatch(r"\d\d?(\.\d+)?", str(value)):
        return f" (for {float(value):g}%, write {float(value) / 100:g})"
    return ""
