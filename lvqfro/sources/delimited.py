"""CSV and TSV files, as people save them."""

import re
from collections.abc import Iterator
from itertools import islice

import clevercsv

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.arff import is_arff, read_arff
from lvqfro.sources.layout import HEAD_ROWS, find_header, name_columns, refuse_totals
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import Holds, RawTable, Rows, text_schema
from lvqfro.sources.text import Dialect, find_encoding, open_lines, read_rows, records

SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}
SAMPLE_CHARACTERS = 1 << 16
HEAD_CHARACTERS = 1 << 22


def read_text(file: SourceFile, target: str, settings: Settings) -> RawTable:
    name, encoding = str(file), find_encoding(file, settings)
    with open_lines(file, encoding, settings) as lines:
        sample = lines.read(SAMPLE_CHARACTERS)
    if is_arff(sample):
        return read_arff(file, encoding, target, settings)
    if "\0" in sample.partition("\n")[0]:
        raise InputError(
            f"{file} is not a table in a known format. If it is UTF-16 text without a byte order "
            "mark, set encoding to utf-16-le."
        )
    dialect = Dialect(_separator(sample, target, settings))
    head, ends, size = {}, {}, 0
    with open_lines(file, encoding, settings) as lines:
        for start, end, cells in islice(records(name, lines, 1, dialect, settings), HEAD_ROWS):
            head[start], ends[start] = cells, end
            if (size := size + len(cells) + sum(map(len, cells))) > HEAD_CHARACTERS:
                break
    header = find_header(name, head, target, settings)
    names, reading = name_columns(header, target)
    if len(names) == 1:
        raise InputError(
            f"{file} has one column only. If its cells are separated by something other than "
            "commas, semicolons, tabs or bars, set separator."
        )
    schema = text_schema(names)

    def batches() -> Iterator[Rows]:
        with open_lines(file, encoding, settings) as lines:
            lines.skip(ends[header.row])
            yield from read_rows(lines, schema, dialect)

    return RawTable(
        name,
        schema,
        refuse_totals(name, batches()),
        {"format": "csv", "encoding": encoding, "separator": dialect.separator, **reading},
        dict.fromkeys(names, Holds.ANYTHING),
        expects_point=dialect.separator != ";",
    )


def _separator(sample: str, target: str, settings: Settings) -> str:
    if given := SEPARATOR_NAMES.get(settings.separator.lower(), settings.separator):
        if len(given) > 1 or not given.isascii() or given in '"\r\n':
            raise InputError(f"The separator must be one character, 'tab' or 'space': {given!r}.")
        return given
    # A column of lists, such as a|b|c, can outvote the separator, but not in the header.
    edge = f"[{SEPARATORS}\n]"
    naming = re.compile(rf'{edge}[ "]*{re.escape(target.strip())}[ "]*{edge}', re.IGNORECASE)
    lines = sample[: 4 * SAMPLE_CHARACTERS].split("\n")[:HEAD_ROWS]
    headers = "".join(line for line in lines if target and naming.search(f"\n{line}\n"))
    candidates = [mark for mark in SEPARATORS if mark in headers] or list(SEPARATORS)
    # Long cells say nothing of the separator, and the library's time grows with their square.
    shortened = re.sub(f'[^{SEPARATORS}"\n]{{40,}}', "text", "\n".join(lines))
    found = clevercsv.Detector().detect(shortened.replace("\0", ""), delimiters=candidates)
    return (found and found.delimiter) or candidates[0]
