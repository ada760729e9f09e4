"""Turns the errors of reading a file into ones that say whether to try again."""

import errno
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from python_calamine import CalamineError

from lvqfro.errors import InputError, LvqfroError, TransientError

_DAMAGE = (pa.ArrowInvalid, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, CalamineError)
_LASTING = (errno.EACCES, errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


@contextmanager
def reading_file(file: object) -> Iterator[None]:
    try:
        yield
    except LvqfroError:
        raise
    except (OSError, *_DAMAGE) as error:
        # Arrow, gzip and bz2 report damage as an OSError too, but with no error number.
        if not isinstance(error, OSError) or error.errno is None:
            raise InputError(
                f"{file} is damaged, or not in the format that its name says. "
                f"Export or copy it again. ({str(error).strip()})"
            ) from None
        if error.errno in _LASTING:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        raise TransientError(f"Reading {file} failed: {error.strerror}.") from None
