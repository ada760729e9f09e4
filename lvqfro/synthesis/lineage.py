"""Each output row's origin and weight, for a version's files and a sampler's attribute alike."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.generate import Origins, origins
from lvqfro.synthesis.model import Model
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats, Ints

LINEAGE_SCHEMA = pa.schema(
    {
        "synthetic": pa.bool_(),
        "rule": pa.int64(),
        "parent_row": pa.int64(),
        "weight": pa.float64(),
        "parent_class": pa.string(),
        "donor_row": pa.int64(),
    }
)


def lineage_weights(plan: Plan) -> Floats:
    """Per class, and last for unlabelled rows: the weight that restores the source's shares."""
    return np.append(plan.survey.target.counts / plan.wanted, 1.0)


def real_lineage(weights: Floats) -> pa.Table:
    known = {"synthetic": pa.repeat(False, len(weights)), "weight": weights}
    columns = [
        known.get(field.name, pa.nulls(len(weights), field.type)) for field in LINEAGE_SCHEMA
    ]
    return pa.Table.from_arrays(columns, schema=LINEAGE_SCHEMA)


def new_lineage(origins: Origins, names: list[str], weight: float) -> pa.Table:
    """`names` are the classes', and `weight` is that of the new rows' class."""
    rows = len(origins.rules)
    columns = [
        pa.repeat(True, rows),
        origins.rules,
        origins.parent_rows,
        np.full(rows, weight),
        pa.array(names, pa.string()).take(origins.parent_labels),
        pa.array(origins.donor_rows, mask=origins.donor_rows == origins.parent_rows),
    ]
    return pa.Table.from_arrays(columns, schema=LINEAGE_SCHEMA)


@dataclass(frozen=True)
class CompactLineage:
    """The lineage by parent, not by row. It holds row numbers, and no cell of any row."""

    real_labels: Ints
    weights: Floats
    names: list[str]
    classes: list[tuple[int, Origins, Ints]]  # a label, its parents, and each one's new rows

    @classmethod
    def of(cls, model: Model, real_labels: Ints) -> "CompactLineage":
        classes = []
        for place, fitted in enumerate(model.classes):
            parents = origins(model, place, np.arange(len(fitted.per_parent)))
            classes.append((fitted.label, parents, fitted.per_parent))
        names = model.plan.survey.target.names
        small = real_labels.astype(np.min_scalar_type(len(names)))
        return cls(small, lineage_weights(model.plan), names, classes)

    def table(self) -> pa.Table:
        tables = [real_lineage(self.weights[self.real_labels])]
        for label, parents, new_rows in self.classes:
            per_row = Origins(*(np.repeat(field, new_rows) for field in parents))
            tables.append(new_lineage(per_row, self.names, self.weights[label]))
        return pa.concat_tables(tables)
