"""How a source is read."""

from typing import Literal

from pydantic import Field

from lvqfro.settings.base import Section


class ReadSettings(Section):
    separator: str = Field("", description="Between the cells of a text file. Empty: detect it.")
    encoding: str = Field("", description="Of a text file that is not Unicode, such as cp1252.")
    decimal: Literal["auto", ".", ","] = Field("auto", description="A text file's decimal mark.")
    date_format: str = Field("", description="How a text file writes dates, such as %d/%m/%Y.")
    text_columns: list[str] = Field(
        [], description="Columns of a text file to read as text, even if they look like numbers."
    )
    sheet: str = Field("", description="The Excel sheet. Empty: the one that names the target.")
    table: str = Field("", description="The database table to read.")
    query: str = Field("", description="The SQL query to read, in place of a table.")
