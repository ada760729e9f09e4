"""A stored version's target."""

from lvqfro.records.manifest import Manifest
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import count_classes
from lvqfro.table.mappers import Mapper
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.target import Target


def stored_target(manifest: Manifest, table: BlockTable, mapper: Mapper) -> Target:
    """The target as the version's run understood it, with its classes counted in `table`."""
    if manifest.rare:
        return NumericTarget.of(manifest.target, manifest.rare).counted_in(table, mapper)
    return count_classes(table, manifest.target, len(manifest.classes), mapper)
