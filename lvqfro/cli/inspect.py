"""`lvqfro inspect`."""

from typing import Annotated

from cyclopts import Parameter

from lvqfro.cli.terminal import AsJson, say, say_json, say_table
from lvqfro.settings import ColumnSettings, Limits, ReadSettings, Settings


class InspectSettings(Limits, ReadSettings, ColumnSettings):
    pass


def inspect(
    source: str,
    /,
    *,
    target: str = "",
    as_json: AsJson = False,
    settings: Annotated[InspectSettings, Parameter(name="*")] = InspectSettings(),  # noqa: B008
) -> None:
    """Show how a table is read: classes, column roles and relations.

    Parameters
    ----------
    source
        A file, glob, folder, s3:// address or database URL, or env:NAME for one in a variable.
    target
        The column that holds the classes. It also helps to find a header below a title.
    """
    from lvqfro.tasks.preview import preview

    found = preview(source, target, Settings(**settings.model_dump()))
    if as_json:
        say_json(found.model_dump(mode="json"))
        return
    say(
        f"{found.rows:,} rows. Read as: "
        + ", ".join(f"{k} {v!r}" for k, v in found.reading.items())
    )
    if found.classes:
        say("Classes: " + ", ".join(f"{name} {rows:,}" for name, rows in found.classes.items()))
    say("")
    rows = [(c.name, c.type, f"{c.empty_share:.0%}", c.role, c.reason) for c in found.columns]
    say_table(("column", "type", "empty", "role", "why"), rows)
    if found.relations:
        say("\n  ".join(["\nRelations that new rows will keep:", *found.relations]))
