"""Reading a user's suite, without loading Great Expectations."""

import json
from typing import Any

from lvqfro.errors import InputError, LvqfroError
from lvqfro.storage import Secrets, locate

# These name a batch or shape a result, and change no outcome.
IGNORED_ARGUMENTS = {"batch_id", "include_config", "result_format"}


def read_suite(address: str, secrets: Secrets) -> str:
    """The suite's expectations and parameters as JSON, or "" if there is no address."""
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
    parameters = suite.get("suite_parameters") or suite.get("evaluation_parameters") or {}
    upgraded = {"expectations": list(map(_upgraded, expectations)), "parameters": parameters}
    return json.dumps(upgraded, sort_keys=True, ensure_ascii=False)


def _upgraded(entry: Any) -> Any:
    """An expectation of Great Expectations 0.18 as 1.x writes it. Others stay as they are."""
    if not isinstance(entry, dict) or not isinstance(entry.get("kwargs"), dict):
        return entry
    kwargs = {key: value for key, value in entry["kwargs"].items() if key not in IGNORED_ARGUMENTS}
    if kwargs.get("condition_parser") == "great_expectations__experimental__":
        kwargs["condition_parser"] = "great_expectations"
    kind = entry.get("type", entry.get("expectation_type"))
    return entry | {"type": kind, "kwargs": kwargs}
