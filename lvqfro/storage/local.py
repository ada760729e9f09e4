"""Files on local disk."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Self

from lvqfro.storage.base import FileInfo, Location


@dataclass(frozen=True)
class LocalLocation(Location):
    path: Path
    flushes: bool = field(default=True, compare=False)

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        # A copy may write on another machine, whose cache no later flush of ours would reach.
        return type(self), (self.path,)

    def unflushed(self) -> Self:
        return replace(self, flushes=False)

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        with self._draft() as draft:
            with self._write(draft) as file:
                yield file
            draft.replace(self.path)

    def write_if_absent(self, content: bytes) -> bool:
        with self._draft() as draft:
            with self._write(draft) as file:
                file.write(content)
            try:
                # Unlike a rename, a link fails if the name is taken.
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
        if self.flushes:
            flush(self.path.parent)

    @contextmanager
    def _write(self, path: Path) -> Iterator[BinaryIO]:
        with path.open("wb") as file:
            yield file
            if self.flushes:
                file.flush()
                os.fsync(file.fileno())

    def info(self) -> FileInfo:
        return _info("", self.path.stat())

    def is_file(self) -> bool:
        return self.path.is_file()

    def real_address(self) -> str:
        return os.path.realpath(self.path)

    def files(self, follows: Callable[[str], bool] = lambda link: False) -> list[FileInfo]:
        def is_entered(folder: Path) -> bool:
            if not folder.is_symlink():
                return True
            target = os.path.realpath(folder)
            is_loop = any(os.path.realpath(above) == target for above in folder.absolute().parents)
            return not is_loop and follows(folder.relative_to(self.path).as_posix())

        files = []
        walk = os.walk(self.path, onerror=_raise_unless_missing, followlinks=True)
        for folder, subfolders, names in walk:
            # The walk enters only the subfolders that stay in this list.
            subfolders[:] = [name for name in subfolders if is_entered(Path(folder, name))]
            for name in names:
                path = Path(folder, name)
                try:
                    status = path.stat()
                except OSError as error:
                    # Another run removed it meanwhile, or it is a link that leads to no file.
                    if error.errno in (errno.ENOENT, errno.ELOOP):
                        continue
                    raise
                files.append(_info(path.relative_to(self.path).as_posix(), status))
        return sorted(files)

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
        shutil.rmtree(self.path, ignore_errors=True)  # another run may be removing it too
        if self.path.exists():
            with suppress(FileNotFoundError):
                shutil.rmtree(self.path)  # this time, to raise what is in the way


def _info(path: str, status: os.stat_result) -> FileInfo:
    # A copy can keep the old modification time, but not the time of the last change of status.
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return FileInfo(path, status.st_size, status.st_mtime, stamp)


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
