"""Weka's ARFF files and KEEL's .dat files, which declare their columns above the rows."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import Holds, RawTable, Rows, check_width, text_schema, unique_names
from lvqfro.sources.text import Dialect, open_lines, read_rows

MISSING = pa.array(["?", "<null>"])

_START = re.compile(r"(?:\s*+%.*+)*+\s*+@(relation|attribute)\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*"""
    r"(\{|string|numeric|real|integer|date)",
    re.IGNORECASE,
)


def is_arff(sample: str) -> bool:
    return bool(_START.match(sample))


def read_arff(file: SourceFile, encoding: str, target: str, settings: Settings) -> RawTable:
    declared, kinds = [], []
    with open_lines(file, encoding, settings) as lines:
        for line in map(str.strip, lines):
            if line.lower().startswith("@data"):
                break
            if attribute := _ATTRIBUTE.match(line):
                declared.append((attribute[1] or attribute[2] or attribute[3]).replace("\\'", "'"))
                is_text = attribute[4].lower() in ("{", "string")
                kinds.append(Holds.TEXT if is_text else Holds.ANYTHING)
            elif line.lower().startswith("@attribute"):
                raise InputError(
                    f"{file}, row {lines.count} declares a column that is not numeric, real, "
                    "integer, date, string or {a list of values}. Correct it."
                )
        else:
            raise InputError(f"{file} has no @data line. Check that it was saved whole.")
        start, sample = lines.count, lines.read(1 << 20)
    check_width(str(file), len(declared), settings)
    if re.search(r"(?m)^\s*\{", sample):
        raise InputError(f"{file} is sparse ARFF. Save it with Weka's SparseToNonSparse filter.")
    schema = text_schema(unique_names(declared, target))
    quote = re.search(r"""(?m)^(?:[^%\n'"]*,)? *(['"])""", sample)
    dialect = Dialect(",", quote[1] if quote else "'", escape="\\", comment="%")

    def batches() -> Iterator[Rows]:
        with open_lines(file, encoding, settings) as lines:
            lines.skip(start)
            for table, numbers in read_rows(lines, schema, dialect):
                columns = [
                    pc.if_else(pc.is_in(cells, MISSING), "", cells) for cells in table.columns
                ]
                yield Rows(pa.table(columns, schema=schema), numbers)

    reading = {"format": "arff", "encoding": encoding}
    undecided = dict(zip(schema.names, kinds, strict=True))
    return RawTable(str(file), schema, batches(), reading, undecided)
