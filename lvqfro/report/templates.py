"""Filling in the pages' templates, so that users' text stays text. Quick to import."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lvqfro import wording


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("lvqfro.report", ""),
        autoescape=True,
        finalize=_inert,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        short=wording.short,
        some=wording.some,
        counted=wording.counted,
        percent=wording.percent,
        thousands="{:,}".format,
    )
    return environment


def _inert(value: Any) -> Any:
    """Jinja passes each printed value through this, which spells out control characters."""
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(value) if is_plain_text else value
