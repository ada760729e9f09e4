"""The interface that local disk and buckets share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Self

from lvqfro.errors import LvqfroError

# Values by environment variable name. They take precedence over the environment.
Secrets = Mapping[str, str]


class FileChanged(LvqfroError):
    """A source file changed while a run was reading it, so the run must start again."""


class FileInfo(NamedTuple):
    path: str  # relative to the listed folder, with forward slashes
    size: int
    modified: float  # seconds since the epoch
    stamp: str  # changes whenever the file is written or replaced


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
    def info(self) -> FileInfo:
        """This file's size and stamp, with an empty path. Raises FileNotFoundError."""

    @abstractmethod
    def is_file(self) -> bool: ...

    def unflushed(self) -> Self:
        """The same folder, where writing does not wait for the disk and so is not durable."""
        return self

    def real_address(self) -> str:
        """An address that is the same by whichever link the file is reached."""
        return str(self)

    @abstractmethod
    def files(self, follows: Callable[[str], bool] = lambda link: False) -> list[FileInfo]:
        """Every file below this folder, sorted by path. A missing folder has none.

        `follows` says, by its path, whether to enter a link to a folder.
        """

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, if it is there."""

    @abstractmethod
    def delete_tree(self) -> None:
        """Remove the folder with all that it holds, if it is there."""

    def client_options(self) -> dict[str, str]:
        """What another library needs to reach this location as we do. It may hold keys."""
        return {}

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
