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
COLUMNS_PER_BLOCK = 512  # a chunk gets one more block of text for each so many columns
MOST_BLOCKS_PER_CHUNK = 10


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
    larger_blocks = _joined_blocks(blocks, lines, dialect)
    chunks = whole_rows(name, chain([start], larger_blocks), dialect, settings)

    first_chunk = next(chunks)
    row_matches = re.finditer(dialect.row, first_chunk.text)
    head_rows = [match[0] for match in islice(row_matches, HEAD_ROWS)]
    head = _cells_by_line(name, "".join(head_rows), dialect, settings)
    header = find_header(name, head, target, settings)
    if len(header.cells) == 1:
        raise InputError(
            f"{file} has one column only. If its cells are separated by something other than "
            "commas, semicolons, tabs or bars, set separator."
        )
    origin = header.origin(
        name, target, format="csv", encoding=encoding, separator=dialect.separator
    )

    # The table's rows start in the first chunk, after the header and any titles above it.
    skipped_rows = sum(line <= header.row for line in head)
    skipped = "".join(head_rows[:skipped_rows])
    body = Chunk(1 + skipped.count("\n"), first_chunk.text[len(skipped) :] + "\n")
    yield from read_rows(origin, chain([body], chunks), dialect, settings)


def _joined_blocks(blocks: Iterator[str], lines: list[str], dialect: Dialect) -> Iterator[str]:
    """Each column of a chunk costs some time, so a wide table gets larger chunks."""
    separators = max(line.count(dialect.separator) for line in lines)
    blocks_per_chunk = min(1 + separators // COLUMNS_PER_BLOCK, MOST_BLOCKS_PER_CHUNK)
    while text := "".join(islice(blocks, blocks_per_chunk)):
        yield text


def _cells_by_line(
    name: str, text: str, dialect: Dialect, settings: Settings
) -> dict[int, list[str]]:
    """The cells of the file's first rows, in order, by the line on which each row starts."""
    rows = {}
    for table, numbers in split_rows(name, Chunk(1, text), 1, dialect, settings):
        for number, cells in zip(numbers, table.to_pylist(), strict=True):
            rows[int(number)] = list(cells.values())
    return dict(sorted(rows.items()))


def _separator(lines: list[str], target: str, settings: Settings) -> str:
    if given := SEPARATOR_NAMES.get(settings.separator.lower(), settings.separator):
        if len(given) > 1 or not given.isascii() or given in '"\r\n':
            raise InputError(f"The separator must be one character, 'tab' or 'space': {given!r}.")
        return given

    # A column of lists, such as a|b|c, can outvote the separator, but not in the header.
    edge = f"[{SEPARATORS}\n]"
    target_cell = re.compile(rf'{edge}[ "]*{re.escape(target.strip())}[ "]*{edge}', re.IGNORECASE)
    headers = [line for line in lines if target and target_cell.search(f"\n{line}\n")]
    sample = "".join(headers) or "".join(lines)
    candidates = [separator for separator in SEPARATORS if separator in sample]
    if not candidates:
        return ","
    if len(candidates) == 1:
        return candidates[0]

    import clevercsv  # slow to load, and most files leave no doubt

    # Long cells say nothing of the separator, and the library's time grows with their square.
    shortened = re.sub(f'[^{SEPARATORS}"\n]{{40,}}', "text", "\n".join(lines))
    detected = clevercsv.Detector().detect(shortened.replace("\0", ""), delimiters=candidates)
    return (detected and detected.delimiter) or candidates[0]
