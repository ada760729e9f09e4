"""A file or folder on local disk or in a bucket, behind one small interface."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from lvqfro.errors import InputError

# Values by environment variable name. They take precedence over the environment.
Secrets = Mapping[str, str]


class FileInfo(NamedTuple):
    path: str  # relative to the listed folder, with forward slashes
    size: int
    modified: float  # seconds since the epoch


class Location(ABC):
    """Where a file or folder is. It can be pickled, and its text holds no secret."""

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def open(self) -> BinaryIO:
        """The file for reading, seekable. Raises FileNotFoundError."""

    @abstractmethod
    def create(self) -> AbstractContextManager[BinaryIO]:
        """Write the file durably. It appears whole when the block ends, or not at all."""

    @abstractmethod
    def write_if_absent(self, content: bytes) -> bool:
        """Create the file atomically, unless it exists. Says whether it did."""

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def files(self) -> list[FileInfo]:
        """Every file below this folder, sorted by path. A missing folder has none."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, if it is there."""

    @abstractmethod
    def delete_tree(self) -> None:
        """Remove the folder with all that it holds, if it is there."""

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write_bytes(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def names(self) -> list[str]:
        """The names directly in this folder, sorted. A missing folder has none."""
        return sorted({file.path.partition("/")[0] for file in self.files()})

    def move_to(self, target: "Location") -> None:
        """Move a small file within one disk or bucket. Raises FileNotFoundError."""
        target.write_bytes(self.read_bytes())
        self.delete()


@dataclass(frozen=True)
class LocalLocation(Location):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        with self._draft() as draft:
            with _write_durably(draft) as file:
                yield file
            draft.replace(self.path)

    def write_if_absent(self, content: bytes) -> bool:
        with self._draft() as draft:
            with _write_durably(draft) as file:
                file.write(content)
            try:
                os.link(draft, self.path)
            except FileExistsError:
                return False
        return True

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """A hidden name beside the file; Parquet readers pass over such names."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
        flush(self.path.parent)

    def is_file(self) -> bool:
        return self.path.is_file()

    def files(self) -> list[FileInfo]:
        found = []
        for folder, _, names in os.walk(self.path, onerror=_raise_unless_missing):
            for path in (Path(folder, name) for name in names):
                try:
                    status = path.stat()
                except FileNotFoundError:  # another run removed it meanwhile
                    continue
                relative = path.relative_to(self.path).as_posix()
                found.append(FileInfo(relative, status.st_size, status.st_mtime))
        return sorted(found)

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.path))
        except OSError as error:
            _raise_unless_missing(error)
            return []

    def move_to(self, target: Location) -> None:
        # A rename needs no free space, so it works on a full disk.
        destination = Path(str(target))
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.path.replace(destination)
        flush(destination.parent)
        flush(self.path.parent)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def delete_tree(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


@contextmanager
def _write_durably(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _raise_unless_missing(error: OSError) -> None:
    """An unreadable folder must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def flush(path: Path) -> None:
    """Make a file's content, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def locate(address: str | os.PathLike[str] | Location, secrets: Secrets | None = None) -> Location:
    """The location that a path or an `s3://bucket/key` address names."""
    if isinstance(address, Location):
        return address
    text = os.fspath(address)
    if text.startswith("s3://"):
        from lvqfro.buckets import BucketLocation

        return BucketLocation.parse(text, secrets or {})
    if "://" in text:
        scheme = text.partition("://")[0]
        raise InputError(f"Cannot use a {scheme}:// address here. Give a path or s3://bucket/key.")
    return LocalLocation(Path(text).expanduser().absolute())
