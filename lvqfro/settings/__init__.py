"""Every setting, with its default and help text, for the command line, jobs file and UI form.

The Prefect form renders `X | None` and dicts badly, so "not set" is an empty text, list or 0.
"""

from lvqfro.settings.base import Section, describe_errors, parse
from lvqfro.settings.evidence import EvidenceSettings
from lvqfro.settings.method import ColumnSettings, Limits, MethodSettings
from lvqfro.settings.reading import ReadSettings
from lvqfro.settings.running import RunSettings

__all__ = [
    "ColumnSettings",
    "EvidenceSettings",
    "Limits",
    "MethodSettings",
    "ReadSettings",
    "RunSettings",
    "Section",
    "Settings",
    "describe_errors",
    "parse",
]


class Settings(RunSettings, Limits, ReadSettings, ColumnSettings, EvidenceSettings, MethodSettings):
    """How to rebalance a table. The defaults suit most tables."""
