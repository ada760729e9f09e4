"""What the errors of writing to an output, or of reading its files, mean for the user."""

import errno
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from lvqfro.errors import CheckFailed, InputError, LvqfroError, TransientError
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


@contextmanager
def reading(what: str | Location) -> Iterator[None]:
    """Explain an error in reading a version's files that the user asked for."""
    try:
        yield
    except LvqfroError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = str(error).partition("\n")[0]  # later lines can quote the file
        raise CheckFailed(
            f"Cannot read {what}: {cause}. "
            "If it was not pruned just now, `lvqfro verify` shows what is damaged."
        ) from None


@contextmanager
def unless_damaged() -> Iterator[None]:
    """Leave the block at a missing or damaged file, so that a run can go on and replace it."""
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        # Arrow's error for a corrupt page is an OSError too. A disk's has a number, and may pass.
        is_of_disk = getattr(error, "errno", None) not in (None, errno.ENOENT)
        if is_of_disk or isinstance(error, LvqfroError):
            raise
