"""The bounded samples that the evidence is measured on, and the columns that a model gets."""

import numpy as np
import pyarrow as pa

from lvqfro.settings import Settings
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey, survey_table
from lvqfro.table.target import Target

LEAST_ROWS_PER_CLASS = 100
MOST_COLUMNS = 80  # that one model gets, as its time grows with them
SAMPLE_CELLS = 8_000_000  # bounds the memory of a wide table's sample


def draw_sample(
    table: BlockTable, target: Target, most: int, settings: Settings, mapper: Mapper
) -> Survey:
    """About `most` labelled rows at the most, with small classes whole."""
    sizes = np.append(share_rows(target.counts, min(most, SAMPLE_CELLS // len(table.schema))), 0)
    return survey_table(table, target, sizes, settings.seed, settings.max_cell_bytes, mapper)


def strongest_columns(rows: pa.Table, labels: Ints, columns: list[Column]) -> list[Column]:
    """On a wide table, the columns whose means differ most between the classes of these rows."""
    if len(columns) <= MOST_COLUMNS:
        return columns
    from sklearn.feature_selection import f_classif

    features = Features(rows, columns)
    X = features.matrix(rows)
    strength = f_classif(np.nan_to_num(X - np.nanmean(X, axis=0)), labels)[0]
    return [columns[at] for at in np.sort(np.argsort(-strength, kind="stable")[:MOST_COLUMNS])]


def share_rows(counts: Ints, most: int) -> Ints:
    """Rows to take per class: small classes whole, and equal parts of the larger ones."""
    ordered = np.sort(counts)
    room = (most - (np.cumsum(ordered) - ordered)) // np.arange(len(counts), 0, -1)
    return np.asarray(np.minimum(counts, max(room.max(), LEAST_ROWS_PER_CLASS)))
