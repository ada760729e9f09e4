"""A file or folder on local disk or in a bucket, behind one small interface."""

import os
from pathlib import Path

from lvqfro.errors import InputError
from lvqfro.storage.base import FileChanged, FileInfo, Location, Secrets
from lvqfro.storage.local import LocalLocation, flush

__all__ = ["FileChanged", "FileInfo", "LocalLocation", "Location", "Secrets", "flush", "locate"]


def locate(address: str | os.PathLike[str] | Location, secrets: Secrets | None = None) -> Location:
    """The location that a path or an `s3://bucket/key` address names."""
    if isinstance(address, Location):
        return address
    text = os.fspath(address)
    if text.startswith("s3://"):
        from lvqfro.storage.buckets import BucketLocation  # needs the s3 extra

        return BucketLocation.parse(text, secrets or {})
    if "://" in text:
        scheme = text.partition("://")[0]
        raise InputError(f"Cannot use a {scheme}:// address here. Give a path or s3://bucket/key.")
    return LocalLocation(Path(text).expanduser().absolute())
