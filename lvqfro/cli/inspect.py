"""`lvqfro inspect`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lvqfro.cli.terminal import AsJson, say_json, say_lines, say_table
from lvqfro.settings import Settings

if TYPE_CHECKING:
    from lvqfro.tasks.preview import Preview


def inspect(
    source: str,
    /,
    *,
    target: str = "",
    output: str = "",
    direct: Annotated[bool, Parameter(negative=(), show=False)] = False,  # so a run's options fit
    as_json: AsJson = False,
    settings: Annotated[Settings, Parameter(name="*")] = Settings(),  # noqa: B008 (frozen)
) -> None:
    """Show what a run would decide: classes, column roles, relations and the split.

    It takes the options of `run`, and writes nothing.

    Parameters
    ----------
    source
        A file, glob, folder, s3:// address or database URL, or env:NAME for one in a variable.
    target
        The column to predict. It also helps to find a header below a title.
    output
        An output whose latest version the split should follow, as a run's would.
    """
    from lvqfro.tasks.preview import preview

    decisions = preview(source, target, settings, output)
    if as_json:
        say_json(decisions.model_dump(mode="json"))
        return
    say_lines([*_overview(decisions), ""])
    say_table(("column", "type", "null", "role", "why"), _column_rows(decisions))
    if decisions.relations:
        say_lines(["", "Relations that new rows will keep:"])
        say_lines(f"  {relation}" for relation in decisions.relations)


def _overview(decisions: "Preview") -> list[str]:
    split = decisions.split
    size = f"{decisions.rows:,} rows."
    if decisions.reading:
        reading = ", ".join(f"{name} {value!r}" for name, value in decisions.reading.items())
        size += f" Read as: {reading}"
    lines = [split.leak_warning, size]
    if decisions.rare:
        lines.append(decisions.rare.description)
    if decisions.classes:
        classes = ", ".join(f"{label} {rows:,}" for label, rows in decisions.classes.items())
        lines.append(f"Classes: {classes}")
        lines.append(f"The balanced table: {_planned_rows(decisions)}")
    if split.description:
        lines.append(f"Split: {split.description}")
    parts = {
        "holdout": split.holdout_rows,
        "validation": split.validation_rows,
        "in no part": split.gap_rows,
    }
    if set_aside := ", ".join(f"{part} {rows:,}" for part, rows in parts.items() if rows):
        lines.append(f"Set aside: {set_aside}")
    lines += decisions.notes
    return [line for line in lines if line]


def _planned_rows(decisions: "Preview") -> str:
    by_class = []
    for label, real_rows in decisions.kept_rows.items():
        text = f"{label} {real_rows:,} real"
        if new_rows := decisions.new_rows[label]:
            text += f" + {new_rows:,} new"
        by_class.append(text)
    return ", ".join(by_class)


def _column_rows(decisions: "Preview") -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for column in decisions.columns:
        role = column.role
        reason = column.reason
        if column.name in decisions.inherited_columns:
            role = "copied"
            reason = "from a real row, to keep a relation"
        rows.append((column.name, column.type, f"{column.empty_share:.0%}", role, reason))
    return rows
