"""From a run's parameters to its request and its stored record."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from lvqfro.errors import InputError
from lvqfro.settings import Section, Settings, parse
from lvqfro.sources.address import is_frame, without_password
from lvqfro.tasks.state import Request

STORED_PASSWORD = (
    "The source's address holds a password, which Prefect stores in clear with a deployment's "
    "parameters. Write env:NAME, and put the address in that environment variable or in a "
    "Prefect Secret block that the setting secret_block names."
)


def _as_text(value: Any) -> Any:
    """The form's boxes keep a line break that was pasted or typed after the text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.strip("\r\n") if isinstance(value, str) else value


# An unset {{ $VARIABLE }} in prefect.yaml arrives as an empty text.
Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]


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
    # A table in memory is no text, so a placeholder is checked in its place.
    in_memory = is_frame(source)
    address = "a table" if in_memory else source
    values = {"source": address, "target": target, "output": output, "settings": settings}
    given = parse(Parameters, values)
    source = source if in_memory else given.source
    return Request(source, given.target, given.output, given.settings)


def holds_password(address: str) -> bool:
    return without_password(address) != address.strip()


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
