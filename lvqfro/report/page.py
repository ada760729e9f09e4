"""report.html: one offline file, with no script and no source row."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from lvqfro.evaluation.verdict import METRIC_NAMES
from lvqfro.report import plots, summary, wording
from lvqfro.report.cards import class_cards
from lvqfro.report.rules import LEAST_SHARED_ROWS, main_rules
from lvqfro.settings import Settings
from lvqfro.versions import Manifest, Version

MOST_RULES, MOST_COLUMNS, MOST_LINES = 12, 60, 20


def render_report(version: Version) -> str:
    """The page shows no version number, since it is written before the commit gives one."""
    manifest = version.manifest
    evidence, new_rows = manifest.evidence, summary.count_new_rows(manifest)
    return _template().render(
        manifest=manifest,
        title=_table_name(manifest),
        verdict=summary.verdict(manifest),
        outcome=evidence.outcome if evidence and new_rows else "not measured",
        method=summary.method_name(manifest),
        new_rows=new_rows,
        real_rows=sum(count.before for count in manifest.classes),
        raised=sum(count.after > count.before for count in manifest.classes),
        balance_plot=plots.class_balance(manifest),
        evidence_plot=plots.evidence(manifest),
        classes=class_cards(manifest),
        rules=main_rules(version, MOST_RULES, least_rows=LEAST_SHARED_ROWS),
        # On a wide table, the columns that were treated unusually must make the cut.
        columns=sorted(manifest.source.profile, key=lambda c: c.role in ("drawn", "category")),
        settings=_changed_settings(manifest),
    )


@cache
def _template() -> Template:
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
        by_change=_by_change,
        thousands="{:,}".format,
    )
    environment.globals.update(
        LEAST_SHARED_ROWS=LEAST_SHARED_ROWS,
        METRIC_NAMES=METRIC_NAMES,
        MOST_COLUMNS=MOST_COLUMNS,
        MOST_LINES=MOST_LINES,
        ROLE_PHRASES=summary.ROLE_PHRASES,
        drift_lines=summary.drift_lines,
    )
    return environment.get_template("report.jinja")


def _inert(value: Any) -> Any:
    plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(value) if plain_text else value


def _table_name(manifest: Manifest) -> str:
    address = manifest.source.address
    last_step = re.split(r"[/\\]", address.rstrip("/\\"))[-1]
    return manifest.settings.get("table") or last_step or address


def _changed_settings(manifest: Manifest) -> dict[str, Any]:
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in manifest.settings.items() if value != defaults.get(name)}


def _by_change(shares: dict[str, tuple[float, float]]) -> list[tuple[str, tuple[float, float]]]:
    return sorted(shares.items(), key=lambda entry: -abs(entry[1][1] - entry[1][0]))
