"""`lvqfro inspect`."""

from typing import Annotated

from cyclopts import Parameter

from lvqfro.cli.terminal import AsJson, say_json, say_lines, say_table
from lvqfro.settings import Settings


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

    found = preview(source, target, settings, output)
    if as_json:
        say_json(found.model_dump(mode="json"))
        return
    split = found.split
    reading = ", ".join(f"{k} {v!r}" for k, v in found.reading.items())
    classes = ", ".join(f"{name} {rows:,}" for name, rows in found.classes.items())
    planned = [
        f"{name} {kept:,} real"
        + (f" + {found.new_rows[name]:,} new" if found.new_rows[name] else "")
        for name, kept in found.kept_rows.items()
    ]
    parts = {
        "holdout": split.holdout_rows,
        "validation": split.validation_rows,
        "gap": split.gap_rows,
    }
    set_aside = ", ".join(f"{part} {rows:,}" for part, rows in parts.items() if rows)
    lines = [
        split.leak_warning,
        f"{found.rows:,} rows." + (reading and f" Read as: {reading}"),
        found.rare.description if found.rare else "",
        classes and f"Classes: {classes}",
        classes and f"The balanced table: {', '.join(planned)}",
        split.description and f"Split: {split.description}",
        set_aside and f"Set aside: {set_aside}",
        *found.notes,
    ]
    say_lines([*filter(None, lines), ""])
    rows = []
    for column in found.columns:
        role = column.role
        reason = column.reason
        if column.name in found.inherited_columns:
            role = "copied"
            reason = "from a real row, to keep a relation"
        rows.append((column.name, column.type, f"{column.empty_share:.0%}", role, reason))
    say_table(("column", "type", "null", "role", "why"), rows)
    if found.relations:
        say_lines(["", "Relations that new rows will keep:", *(f"  {r}" for r in found.relations)])
