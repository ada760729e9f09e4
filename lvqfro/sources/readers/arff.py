"""Weka's ARFF files and KEEL's .dat files, which declare their columns above the rows."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width
from lvqfro.sources.splitting import Dialect, read_rows, whole_rows

NULLS = pa.array(["?", "<null>"])

_START = re.compile(r"(?:\s*+%.*+)*+\s*+@(relation|attribute)\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*"""
    r"(\{|string|numeric|real|integer|date)",
    re.IGNORECASE,
)


class _Attribute(NamedTuple):
    name: str
    holds: Holds


def is_arff(sample: str) -> bool:
    return bool(_START.match(sample))


def read_arff(
    name: str, encoding: str, blocks: Iterator[str], target: str, settings: Settings
) -> Iterator[RawBatch]:
    sections = re.split(r"(?im)^[ \t]*@data.*", next(blocks), maxsplit=1)
    if len(sections) == 1:
        raise InputError(f"{name} has no @data line. Check that it was saved whole.")
    head, first_rows = sections
    head_lines = head.split("\n")
    attributes = _attributes(name, head_lines)
    check_width(name, len(attributes), settings)
    if re.search(r"(?m)^[ \t]*\{", first_rows):
        raise InputError(f"{name} is sparse ARFF. Save it with Weka's SparseToNonSparse filter.")

    names = unique_names([attribute.name for attribute in attributes], target)
    holds = [attribute.holds for attribute in attributes]
    undecided = dict(zip(names, holds, strict=True))
    origin = Origin(name, {"format": "arff", "encoding": encoding}, undecided)

    # A file may use either kind of quote. The first that opens a cell decides.
    first_quote = re.search(r"""(?m)^(?:[^%\n'"]*,)? *(['"])""", first_rows)
    quote = first_quote[1] if first_quote else "'"
    dialect = Dialect(",", quote, escape="\\", comment="%")
    chunks = whole_rows(name, chain([first_rows], blocks), dialect, settings, len(head_lines))
    for batch in read_rows(origin, chunks, dialect, settings):
        columns = [pc.if_else(pc.is_in(cells, NULLS), "", cells) for cells in batch.table.columns]
        yield batch._replace(table=pa.table(columns, names))


def _attributes(file: str, lines: list[str]) -> list[_Attribute]:
    """The columns that the lines above @data declare."""
    attributes = []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if declaration := _ATTRIBUTE.match(line):
            single_quoted, double_quoted, bare, kind = declaration.groups()
            name = (single_quoted or double_quoted or bare).replace("\\'", "'")
            is_text = kind.lower() in ("{", "string")
            attributes.append(_Attribute(name, Holds.TEXT if is_text else Holds.ANYTHING))
        elif line.lower().startswith("@attribute"):
            raise InputError(
                f"{file}, row {number} declares a column that is not numeric, real, "
                "integer, date, string or {a list of values}. Correct it."
            )
    if not attributes:
        raise InputError(f"{file} declares no columns. Check that it was saved whole.")
    return attributes
