"""Reading credentials from a Prefect Secret block."""

from prefect.blocks.system import Secret
from pydantic import ConfigDict, TypeAdapter, ValidationError

from lvqfro.errors import InputError
from lvqfro.sources.address import without_password
from lvqfro.storage import Secrets

_VARIABLES = TypeAdapter(dict[str, str], config=ConfigDict(coerce_numbers_to_str=True))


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
        if isinstance(held, str):
            return _VARIABLES.validate_json(held)
        return _VARIABLES.validate_python(held)
    except ValidationError:
        pass  # its text quotes the secret, so the error below must not be chained to it
    raise InputError(
        f"The Secret block {block!r} must hold a JSON object that maps environment variable "
        'names to values, such as {"PGPASSWORD": "..."}.'
    )
