"""The operating system's errors on an output, as messages for the user."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from lvqfro.errors import InputError, LvqfroError, TransientError
from lvqfro.storage import Location

TRANSIENT = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}


@contextmanager
def writing_to(output: Location) -> Iterator[None]:
    try:
        yield
    except LvqfroError:
        raise
    except OSError as error:
        cause = f"Cannot write to {output}: {error.strerror or error}."
        if error.errno in TRANSIENT:
            raise TransientError(f"{cause} Check the disk and its free space.") from None
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = f"Cannot write to {output}: a file is in the way of {error.filename}."
        raise InputError(f"{cause} The output must be a folder that you may write to.") from None
