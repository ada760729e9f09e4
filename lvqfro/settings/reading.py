"""How a source is read."""

from typing import Literal

from pydantic import Field

from lvqfro.settings.base import Section


class ReadSettings(Section):
    separator: str = Field(
        "", description="The character between a text file's cells, such as ;. Empty: detect it."
    )
    encoding: str = Field(
        "", description="The encoding of a text file, such as cp1252. Empty: it is Unicode."
    )
    decimal: Literal["auto", ".", ","] = Field(
        "auto", description="The decimal mark in a text file, such as the comma in 1.234,5."
    )
    date_format: str = Field(
        "", description="How a text file writes dates, such as %d/%m/%Y. Empty: detect it."
    )
    text_columns: list[str] = Field(
        [], description="Columns to read as text although they look like numbers, such as zip."
    )
    header: Literal["auto", "present", "absent"] = Field(
        "auto",
        description="Whether a text file or sheet has a row of names. If it is absent, the "
        "columns are column_1, column_2 and so on.",
    )
    skip_footer: bool = Field(
        False, description="Leave out the notes and totals below a text file's or sheet's rows."
    )
    keep_last_rows: bool = Field(
        False,
        description="Read a file's last rows even if they look like notes, totals, or cut off.",
    )
    sheet: str = Field(
        "", description="The sheet to read, such as Orders. Empty: the one that names the target."
    )
    table: str = Field("", description="The database table to read, such as public.orders.")
    query: str = Field(
        "", description="An SQL query to read in place of a table, such as SELECT a, b FROM orders."
    )
