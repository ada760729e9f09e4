"""The hashes of a version's files, and whether the files still match them."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from lvqfro.outputs.catalog import Version
from lvqfro.records.manifest import StoredFile
from lvqfro.storage import Location

if TYPE_CHECKING:
    from lvqfro.table.mappers import Mapper

CHUNK_BYTES = 8 << 20  # each is one request to a bucket


def describe_files(folder: Location, mapper: "Mapper | None" = None) -> dict[str, StoredFile]:
    """The size and hash of every file below the folder, by relative path."""
    paths = [file.path for file in folder.files()]
    files = [folder / path for path in paths]
    described = mapper(describe_file, files) if mapper else map(describe_file, files)
    return dict(zip(paths, described, strict=True))


def describe_file(location: Location) -> StoredFile:
    digest = hashlib.sha256()
    size = 0
    with location.open() as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            size += len(chunk)
    return StoredFile(size=size, sha256=digest.hexdigest())


def verify(version: Version) -> list[str]:
    """A line for each changed, missing or extra file. An intact version has none."""
    return differences(version.folder, version.manifest.files, hashes=True)


def differences(folder: Location, expected: Mapping[str, StoredFile], hashes: bool) -> list[str]:
    """Without `hashes`, only names and sizes are compared, and no file is read."""
    sizes = {file.path: file.size for file in folder.files()}
    problems = []
    for path in sorted(sizes.keys() | expected.keys()):
        if path not in sizes:
            problems.append(f"{path} is missing")
        elif path not in expected:
            problems.append(f"{path} is extra")
        elif sizes[path] != expected[path].size or (
            hashes and describe_file(folder / path) != expected[path]
        ):
            problems.append(f"{path} has changed")
    return problems
