"""The highest version number ever used, which outlives a manifest that was deleted by hand."""

from contextlib import suppress

from lvqfro.errors import LvqfroError
from lvqfro.outputs.catalog import Catalog, manifest_name, manifest_numbers


def highest_used(catalog: Catalog) -> int:
    return max(manifest_numbers(catalog.work / "numbers"), default=0)


def mark_used(catalog: Catalog, number: int) -> None:
    """Only for a number whose manifest exists. If this fails, the next writer does it."""
    folder = catalog.work / "numbers"
    with suppress(LvqfroError, OSError):
        marked = manifest_numbers(folder)
        if number > max(marked, default=0):
            (folder / manifest_name(number)).write_bytes(b"")
            for lower in marked:
                (folder / manifest_name(lower)).delete()
