"""From a run's parameters to its request, its secrets and its stored record."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from prefect.blocks.system import Secret
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from lvqfro.errors import InputError
from lvqfro.settings import Section, Settings, parse
from lvqfro.sources.address import is_frame, without_password
from lvqfro.storage import Secrets
from lvqfro.tasks.state import Request


def _as_text(value: Any) -> Any:
    """The form's boxes keep a line break that was pasted or typed after the text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.strip("\r\n") if isinstance(value, str) else value


# An unset {{ $VARIABLE }} in prefect.yaml arrives as an empty text.
Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
_VARIABLES = TypeAdapter(dict[str, str], config=ConfigDict(coerce_numbers_to_str=True))


class Parameters(Section):
    source: Text
    target: Text
    output: Text
    settings: Settings = Settings()

    @field_validator("output")
    @classmethod
    def _no_keys(cls, output: str) -> str:
        if holds_password(output):
            raise ValueError(
                "the address holds a password. Put credentials in the environment, "
                "or in a Prefect Secret block that the setting secret_block names"
            )
        return output


def read_request(source: object, target: object, output: object, settings: object) -> Request:
    in_memory = is_frame(source)
    values = {"target": target, "output": output, "settings": settings}
    given = parse(Parameters, values | {"source": "a table" if in_memory else source})
    source = source if in_memory else given.source
    return Request(source, given.target, given.output, given.settings)


def holds_password(address: str) -> bool:
    return without_password(address) != address.strip()


def read_secrets(block: str) -> Secrets:
    if not block:
        return {}
    try:
        held = Secret.load(block, _sync=True).get()  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise InputError(
            f"There is no Prefect Secret block {without_password(block)!r}. "
            "Create it, or correct the setting secret_block."
        ) from None
    try:
        return (
            _VARIABLES.validate_json(held)
            if isinstance(held, str)
            else _VARIABLES.validate_python(held)
        )
    except ValidationError:
        pass  # its text quotes the secret, so the error below must not be chained to it
    raise InputError(
        f"The Secret block {block!r} must hold a JSON object that maps environment variable "
        'names to values, such as {"PGPASSWORD": "..."}.'
    )


def redact(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """What Prefect may store of unchecked parameters: no password, and no cell of a table."""
    record: dict[str, Any] = {}
    for name, given in parameters.items():
        value = _as_text(given)
        record[name] = without_password(value) if isinstance(value, str) else _type_only(value)
    try:
        record["settings"] = parse(Settings, parameters["settings"]).model_dump(mode="json")
    except InputError:
        record["settings"] = _type_only(parameters["settings"])
    return record


def _type_only(value: object) -> str:
    return f"<{type(value).__name__}>"
