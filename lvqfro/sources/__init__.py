"""A file, folder, bucket or query as blocks of rows."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily
from lvqfro.sources.address import describe, is_database, is_frame, without_password

if TYPE_CHECKING:
    from lvqfro.sources.opening import Source, open_source

__all__ = ["Source", "describe", "is_database", "is_frame", "open_source", "without_password"]

export_lazily(__name__, Source="sources.opening", open_source="sources.opening")
