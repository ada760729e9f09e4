"""The errors of reading a file, as messages for the user."""

import errno
import lzma
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError

from lvqfro.errors import InputError, LvqfroError, TransientError

DAMAGE = (
    pa.ArrowInvalid,
    EOFError,
    UnicodeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    CalamineError,
    OSError,  # without an error number, from Arrow, gzip and bz2
)
PERMANENT = (errno.EACCES, errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


def explained(error: Exception, file: object) -> LvqfroError | None:
    """The error to show in its place, or None if it does not come from reading the file."""
    if isinstance(error, pa.ArrowNotImplementedError):
        return InputError(
            f"{file} has a column of a type that Arrow cannot read, such as Polars' Int128. "
            f"Cast it to Int64, a decimal or text. ({error})"
        )
    if isinstance(error, OSError) and error.errno in PERMANENT:
        return InputError(f"Cannot read {file}: {error.strerror}.")
    if isinstance(error, OSError) and error.errno is not None:
        return TransientError(f"Reading {file} failed: {error.strerror}.")
    if isinstance(error, DAMAGE):
        return InputError(
            f"{file} is damaged, or not in the format that its name says. "
            f"Export or copy it again. ({str(error).strip()})"
        )
    return None
