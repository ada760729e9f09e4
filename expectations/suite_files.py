"""Reading a user's suite, without loading Great Expectations."""

import json

from lvqfro.errors import InputError, LvqfroError
from lvqfro.storage import Secrets, locate


def read_suite(address: str, secrets: Secrets) -> str:
    """The suite's expectations as JSON, or "" if there is no address."""
    if not address:
        return ""
    try:
        suite = json.loads(locate(address, secrets).read_bytes())
    except LvqfroError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the suite {address} as JSON: {error}") from None
    expectations = suite.get("expectations") if isinstance(suite, dict) else None
    if not expectations or not isinstance(expectations, list):
        raise InputError(f"The suite {address} lists no expectations, so it could never fail.")
    return json.dumps(expectations, sort_keys=True, ensure_ascii=False)
