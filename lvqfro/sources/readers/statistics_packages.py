"""The files of SAS, SPSS and Stata, through ReadStat."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count

import pyarrow as pa

from lvqfro.errors import InputError, import_extra
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width
from lvqfro.sources.readers.statistics_times import with_time_type

# A compressed file is decoded from its start for each chunk, so chunks are large.
CHUNK_CELLS = 5_000_000


@each_file
def read_stata(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    return _read("read_dta", "stata", file, settings)


@each_file
def read_spss(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    return _read("read_sav", "spss", file, settings)


@each_file
def read_sas(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    is_transport = file.first_bytes().startswith(b"HEADER RECORD")
    return _read("read_xport" if is_transport else "read_sas7bdat", "sas", file, settings)


def _read(function: str, kind: str, file: SourceFile, settings: Settings) -> Iterator[RawBatch]:
    library = import_extra("pyreadstat", "readstat")
    # The library seeks to and fro, which is slow in a bucket or a compressed file.
    with file.open() as content, tempfile.NamedTemporaryFile(prefix="lvqfro-") as copy:
        shutil.copyfileobj(content, copy)
        copy.flush()
        options = {"output_format": "dict", "encoding": settings.encoding or None}
        read = partial(getattr(library, function), copy.name, **options)
        try:
            _, about = read(metadataonly=True)
            check_width(str(file), len(about.column_names), settings)
            stored = about.readstat_variable_types
            # These programs write an empty text for a missing one.
            texts = {name: Holds.TEXT for name in stored if stored[name] == "string"}
            origin = Origin(str(file), {"format": kind}, texts)
            rows = max(CHUNK_CELLS // max(len(stored), 1), 1)
            for start in count(0, rows):
                columns, _ = read(
                    row_offset=start, row_limit=rows, disable_datetime_conversion=True
                )
                for name, values in columns.items():
                    cells = pa.array(
                        values, pa.string() if name in texts else None, from_pandas=True
                    )
                    columns[name] = with_time_type(cells, kind, about.original_variable_types[name])
                table = pa.table(columns)
                for batch in origin.batches(table.schema, [table]):
                    yield batch._replace(numbers=batch.numbers + start)
                if len(table) < rows:
                    return
        except (library.ReadstatError, library.PyreadstatError, OverflowError) as error:
            raise InputError(
                f"Cannot read {file}: {error}. Export it again or, if its text is the cause, "
                "set encoding."
            ) from None
