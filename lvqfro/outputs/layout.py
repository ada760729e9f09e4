"""The order and the units of a version's features, which a model knows them by.

Both stay from version to version, so that last week's model can score what `to_features` gives.
"""

import re
from typing import NamedTuple

from lvqfro.records.manifest import FeatureKind, Manifest

_UNIT_IN_TYPE = re.compile(r"(?:date|time|duration)\w*\[(day|s|ms|us|ns)\b")
_SECONDS = {"day": 86_400.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class Layout(NamedTuple):
    kinds: dict[str, FeatureKind]  # in the order of the frame's columns
    time_units: dict[str, float]  # in seconds

    @classmethod
    def of(cls, manifest: Manifest) -> "Layout":
        """Where the manifest records no unit, it is that of the column's Arrow type."""
        kinds = manifest.features or {}
        units = {}
        for column in manifest.source.profile:
            unit = _UNIT_IN_TYPE.search(column.type)
            if unit and kinds.get(column.name) == "number":
                units[column.name] = _SECONDS[unit[1]]
        return cls(kinds, units | manifest.time_units)

    def following(self, earlier: "Layout") -> "Layout":
        """This layout in the earlier one's order and units. New features come last."""
        names = [name for name in earlier.kinds | self.kinds if name in self.kinds]
        units = {name: earlier.time_units.get(name, unit) for name, unit in self.time_units.items()}
        return Layout({name: self.kinds[name] for name in names}, units)

    def misread_by(self, earlier: "Layout") -> list[str]:
        """The features that a model of the earlier layout would take for something else.

        Given another number of columns, it would fail instead.
        """
        if len(self.kinds) != len(earlier.kinds):
            return []
        misread = []
        for name, earlier_name in zip(self.kinds, earlier.kinds, strict=True):
            same_feature = name == earlier_name and self.kinds[name] == earlier.kinds[name]
            same_unit = self.time_units.get(name) == earlier.time_units.get(name)
            if not (same_feature and same_unit):
                misread.append(name)
        return misread


def with_layout_of(earlier: Manifest | None, manifest: Manifest) -> Manifest:
    layout = Layout.of(manifest)
    if earlier:
        layout = layout.following(Layout.of(earlier))
    return manifest.model_copy(update={"features": layout.kinds, "time_units": layout.time_units})
