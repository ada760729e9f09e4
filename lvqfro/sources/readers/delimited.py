"""CSV and TSV files, as people save them."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.layout import HEAD_ROWS, find_header
from lvqfro.sources.raw import RawBatch
from lvqfro.sources.readers.arff import is_arff, read_arff
from lvqfro.sources.splitting import Chunk, Dialect, read_rows, split_rows, whole_rows

SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}
SAMPLE_CHARACTERS = 1 << 18


@each_file
def read_text(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    name = str(file)
    encoding = file.encoding(settings.encoding)
    blocks = file.text(encoding)
    start = next(blocks).removeprefix("\ufeff")
    if is_arff(start):
        yield from read_arff(name, encoding, chain([start], blocks), target, settings)
        return
    lines = start[:SAMPLE_CHARACTERS].split("\n")[:HEAD_ROWS]
    if "\0" in lines[0]:
        raise InputError(
            f"{file} is not a table in a known format. If it is UTF-16 text without a byte order "
            "mark, set encoding to utf-16-le."
        )
    dialect = Dialect(_separator(lines, target, settings))
    # Each column of a chunk costs some time, so a wide table gets larger chunks.
    joined = 1 + min(max(line.count(dialect.separator) for line in lines) // 512, 9)
    larger = iter(lambda: "".join(islice(blocks, joined)), "")
    chunks = whole_rows(name, chain([start], larger), dialect, settings)
    first = next(chunks)
    rows = [row[0] for row in islice(re.finditer(dialect.row, first.text), HEAD_ROWS)]
    head = {
        int(number): list(cells.values())
        for table, numbers in split_rows(name, Chunk(1, "".join(rows)), 1, dialect, settings)
        for number, cells in zip(numbers, table.to_pylist(), strict=True)
    }
    header = find_header(name, dict(sorted(head.items())), target, settings)
    if len(header.cells) == 1:
        raise InputError(
            f"{file} has one column only. If its cells are separated by something other than "
            "commas, semicolons, tabs or bars, set separator."
        )
    origin = header.origin(
        name, target, format="csv", encoding=encoding, separator=dialect.separator
    )
    above = "".join(rows[: sum(number <= header.row for number in head)])
    body = Chunk(1 + above.count("\n"), first.text[len(above) :] + "\n")
    yield from read_rows(origin, chain([body], chunks), dialect, settings)


def _separator(lines: list[str], target: str, settings: Settings) -> str:
    if given := SEPARATOR_NAMES.get(settings.separator.lower(), settings.separator):
        if len(given) > 1 or not given.isascii() or given in '"\r\n':
            raise InputError(f"The separator must be one character, 'tab' or 'space': {given!r}.")
        return given
    # A column of lists, such as a|b|c, can outvote the separator, but not in the header.
    edge = f"[{SEPARATORS}\n]"
    naming = re.compile(rf'{edge}[ "]*{re.escape(target.strip())}[ "]*{edge}', re.IGNORECASE)
    headers = "".join(line for line in lines if target and naming.search(f"\n{line}\n"))
    candidates = [mark for mark in SEPARATORS if mark in (headers or "".join(lines))]
    if len(candidates) < 2:
        return "".join(candidates) or ","
    import clevercsv  # slow to load, and most files leave no doubt

    # Long cells say nothing of the separator, and the library's time grows with their square.
    shortened = re.sub(f'[^{SEPARATORS}"\n]{{40,}}', "text", "\n".join(lines))
    found = clevercsv.Detector().detect(shortened.replace("\0", ""), delimiters=candidates)
    return (found and found.delimiter) or candidates[0]
