"""One file of a source: its bytes, its text, and what can go wrong in reading them."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any

from lvqfro.errors import InputError, LvqfroError
from lvqfro.storage import FileChanged, Location

BLOCK_BYTES = 1 << 22
MAGIC_BYTES = 16  # so many of a file's first bytes show its format
ZIP_ENCRYPTED = 1  # a bit in the flags of an archive's member
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def _open_zstd(file: IO[bytes]) -> IO[bytes]:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}


def is_hidden(path: str) -> bool:
    """True for _SUCCESS, .DS_Store, or the ~$ file that Excel keeps beside an open workbook."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.split("/"))


@dataclass(frozen=True)
class SourceFile:
    location: Location
    size: int
    stamp: str  # as it was when the file was listed
    keys: dict[str, str | None] = field(default_factory=dict)  # from folders such as year=2024

    def __str__(self) -> str:
        return str(self.location)

    @property
    def suffix(self) -> str:
        """The suffix that names the format: .csv for both a.csv and a.csv.gz."""
        path = PurePosixPath(str(self).lower())
        if path.suffix in DECOMPRESSORS or path.suffix == ".zip":
            path = path.with_suffix("")
        return path.suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's content, decompressed if need be."""
        suffix = PurePosixPath(str(self).lower()).suffix
        decompress = self._unzip if suffix == ".zip" else DECOMPRESSORS.get(suffix, nullcontext)
        with self.location.open() as file, decompress(file) as content:
            yield content

    def _unzip(self, file: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(file)
        files = [member for member in archive.infolist() if not member.is_dir()]
        members = [member for member in files if not is_hidden(member.filename)]
        if len(members) != 1 or members[0].flag_bits & ZIP_ENCRYPTED:
            raise InputError(f"{self} must hold one table, without a password. Unpack it first.")
        return archive.open(members[0])

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Wraps a read, and raises FileChanged if the file is no longer as it was listed."""
        with reading_errors(self):
            try:
                yield
            except Exception:  # a change makes a sound file look damaged
                self._confirm_unchanged()
                raise
            self._confirm_unchanged()

    def _confirm_unchanged(self) -> None:
        with suppress(FileNotFoundError):
            if self.location.info().stamp == self.stamp:
                return
        raise FileChanged(
            f"{self} was changed, replaced or deleted while the run was reading it."
        ) from None

    def first_bytes(self) -> bytes:
        with self.open() as content:
            return content.read(MAGIC_BYTES)

    def encoding(self, given: str) -> str:
        """The given encoding, or the one that a byte order mark declares, or UTF-8."""
        try:
            "".encode(given or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {given!r}. Try cp1252.") from None
        start = self.first_bytes()
        declared = (name for name, marks in BYTE_ORDER_MARKS.items() if start.startswith(marks))
        return codecs.lookup(given or next(declared, "utf-8")).name

    def text(self, encoding: str) -> Iterator[str]:
        """The text in blocks, with every kind of line end as a newline."""
        byte_decoder = codecs.getincrementaldecoder(encoding)()
        decoder = io.IncrementalNewlineDecoder(byte_decoder, translate=True)
        row = 1
        with self.open() as content:
            try:
                while data := content.read(BLOCK_BYTES):
                    block = decoder.decode(data)
                    yield block
                    row += block.count("\n")
                yield decoder.decode(b"", final=True)
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    row += error.object[: error.start].count(b"\n")
                raise InputError(
                    f"{self}, row {row} is not {encoding} text. Save the file as UTF-8, or set "
                    "encoding to the file's own. For a file from Excel, that is usually cp1252."
                ) from None


@contextmanager
def reading_errors(file: object) -> Iterator[None]:
    """Turns the errors of reading into ones that name the file and say whether to retry."""
    try:
        yield
    except LvqfroError:
        raise
    except Exception as error:
        from lvqfro.sources.errors import explained  # which loads the readers' libraries

        if explanation := explained(error, file):
            raise explanation from None
        raise
