"""One way to read a column of text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Spelling:
    type: pa.DataType
    parse: Callable[[pa.Array], pa.Array]  # gives null for a cell that it cannot read
    notes: Mapping[str, str] = field(default_factory=dict)  # for the manifest


def cast_to(kind: pa.DataType) -> Spelling:
    return Spelling(kind, lambda cells: cells.cast(kind))


TEXT = cast_to(pa.string())


def emptied(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    """The cells with null for each of these spellings of an empty one."""
    if not missing:
        return cells
    return pc.if_else(pc.is_in(cells, pa.array(missing)), pa.scalar(None, pa.string()), cells)
