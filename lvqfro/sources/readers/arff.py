"""Weka's ARFF files and KEEL's .dat files, which declare their columns above the rows."""

import re
from collections.abc import Iterator
from itertools import chain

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


def is_arff(sample: str) -> bool:
    return bool(_START.match(sample))


def read_arff(
    name: str, encoding: str, blocks: Iterator[str], target: str, settings: Settings
) -> Iterator[RawBatch]:
    head, *body = re.split(r"(?im)^[ \t]*@data.*", next(blocks), maxsplit=1)
    if not body:
        raise InputError(f"{name} has no @data line. Check that it was saved whole.")
    declared = []
    kinds = []
    lines = head.split("\n")
    for number, line in enumerate(map(str.strip, lines), start=1):
        if attribute := _ATTRIBUTE.match(line):
            declared.append((attribute[1] or attribute[2] or attribute[3]).replace("\\'", "'"))
            kinds.append(Holds.TEXT if attribute[4].lower() in ("{", "string") else Holds.ANYTHING)
        elif line.lower().startswith("@attribute"):
            raise InputError(
                f"{name}, row {number} declares a column that is not numeric, real, "
                "integer, date, string or {a list of values}. Correct it."
            )
    if not declared:
        raise InputError(f"{name} declares no columns. Check that it was saved whole.")
    check_width(name, len(declared), settings)
    if re.search(r"(?m)^[ \t]*\{", body[0]):
        raise InputError(f"{name} is sparse ARFF. Save it with Weka's SparseToNonSparse filter.")
    names = unique_names(declared, target)
    origin = Origin(
        name, {"format": "arff", "encoding": encoding}, dict(zip(names, kinds, strict=True))
    )
    quote = re.search(r"""(?m)^(?:[^%\n'"]*,)? *(['"])""", body[0])
    dialect = Dialect(",", quote[1] if quote else "'", escape="\\", comment="%")
    chunks = whole_rows(name, chain(body, blocks), dialect, settings, len(lines))
    for batch in read_rows(origin, chunks, dialect, settings):
        columns = [pc.if_else(pc.is_in(cells, NULLS), "", cells) for cells in batch.table.columns]
        yield batch._replace(table=pa.table(columns, names))
