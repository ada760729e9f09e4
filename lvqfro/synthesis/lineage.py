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
    """`names` are the names of all classes, and `weight` is that of the new rows' class."""
    rows = len(origins.rules)
    parent_classes = pa.array(names, pa.string()).take(origins.parent_labels)
    parent_is_donor = origins.donor_rows == origins.parent_rows
    columns = [
        pa.repeat(True, rows),
        origins.rules,
        origins.parent_rows,
        np.full(rows, weight),
        parent_classes,
        pa.array(origins.donor_rows, mask=parent_is_donor),
    ]
    return pa.Table.from_arrays(columns, schema=LINEAGE_SCHEMA)


@dataclass(frozen=True)
class CompactLineage:
    """The lineage by parent, not by row. It holds row numbers, and no cell of any row."""

    real_labels: Ints
    weights: Floats
    names: list[str]
    # Each class has its label, its parents' origins, and each parent's number of new rows.
    classes: list[tuple[int, Origins, Ints]]

    @classmethod
    def of(cls, model: Model, real_labels: Ints) -> "CompactLineage":
        classes = []
        for place, fitted in enumerate(model.classes):
            parents = origins(model, place, np.arange(len(fitted.per_parent)))
            classes.append((fitted.label, parents, fitted.per_parent))
        names = model.plan.survey.target.names
        compact_labels = real_labels.astype(np.min_scalar_type(len(names)))
        return cls(compact_labels, lineage_weights(model.plan), names, classes)

    def table(self) -> pa.Table:
        tables = [real_lineage(self.weights[self.real_labels])]
        for label, parents, per_parent in self.classes:
            per_row = Origins._make(np.repeat(field, per_parent) for field in parents)
            tables.append(new_lineage(per_row, self.names, self.weights[label]))
        return pa.concat_tables(tables)
