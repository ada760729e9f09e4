"""report.html: one offline file, with no script and no source row."""

import re
from typing import Any

from lvqfro.outputs.catalog import Version
from lvqfro.outputs.profile import read_profile
from lvqfro.records.manifest import Manifest
from lvqfro.report import plots, scores, summary, target_plots
from lvqfro.report.cards import class_cards
from lvqfro.report.code import code_lines, parent_lines
from lvqfro.report.new_rows import new_row_lines
from lvqfro.report.rules import LEAST_SHARED_ROWS, main_rules
from lvqfro.report.templates import render
from lvqfro.report.units import column_units
from lvqfro.settings import Settings
from lvqfro.table.parquet import parquet_table
from lvqfro.wording import short_names

FIRST_RULES = 4  # the others are folded away
MOST_RULES = 12


def render_report(version: Version) -> str:
    manifest = version.manifest
    folder = version.folder
    columns = read_profile(folder, manifest.source.profile)
    schema = parquet_table(version.files("data")[:1]).schema
    units = column_units(schema, manifest.source.reading)
    roles = {column.name: summary.actual_role(manifest, column) for column in columns}
    labels = [count.label for count in manifest.classes]
    first_rules = main_rules(version, FIRST_RULES, least_rows=LEAST_SHARED_ROWS)
    rules = main_rules(version, MOST_RULES, least_rows=LEAST_SHARED_ROWS)
    output = str(folder).rsplit("/", 2)[0]  # the folder is OUTPUT/runs/ID

    # The page lists only so many columns, so those that were treated unusually come first.
    unusual_first = sorted(columns, key=lambda column: roles[column.name] in ("drawn", "category"))
    return render(
        "report.jinja",
        plots=plots,
        scores=scores,
        summary=summary,
        LEAST_SHARED_ROWS=LEAST_SHARED_ROWS,
        manifest=manifest,
        new_row_lines=new_row_lines(manifest),
        title=_table_name(manifest),
        data=str(folder / "data"),
        code=code_lines(manifest, output),
        parent_code=parent_lines(manifest, output),
        names=short_names([manifest.target, *roles, *labels], 160),
        classes=class_cards(manifest.classes, columns, units),
        distribution=target_plots.distribution(manifest, units[manifest.target]),
        errors=target_plots.errors_along_range(manifest, units[manifest.target]),
        rules=first_rules,
        more_rules=[rule for rule in rules if rule not in first_rules],
        roles=roles,
        columns=unusual_first,
        class_shares=_class_shares(manifest),
        settings=_changed_settings(manifest),
    )


def _table_name(manifest: Manifest) -> str:
    address = manifest.source.address
    last_step = re.split(r"[/\\]", address.rstrip("/\\"))[-1]
    return manifest.settings.get("table") or last_step or address


def _changed_settings(manifest: Manifest) -> dict[str, Any]:
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in manifest.settings.items() if value != defaults.get(name)}


def _class_shares(manifest: Manifest) -> list[tuple[str, tuple[float, float]]]:
    """Each class with its earlier and its present share. The largest change comes first."""
    shares = manifest.comparison.class_shares if manifest.comparison else {}
    changes = {label: abs(now - earlier) for label, (earlier, now) in shares.items()}
    labels = sorted(shares, key=lambda label: -changes[label])
    return [(label, shares[label]) for label in labels]
