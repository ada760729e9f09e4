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
    most = min(most, SAMPLE_CELLS // len(table.schema))
    sizes = np.append(share_rows(target.counts, most), 0)  # the 0 is for rows without a label
    return survey_table(table, target, sizes, settings.seed, settings.max_cell_bytes, mapper)


def strongest_columns(rows: pa.Table, labels: Ints, columns: list[Column]) -> list[Column]:
    """On a wide table, the columns whose means differ most between the classes of these rows."""
    if len(columns) <= MOST_COLUMNS:
        return columns
    from sklearn.feature_selection import f_classif

    features = Features(rows, columns)
    X = features.matrix(rows)
    # After centring, the 0 that fills a null is the column's mean.
    f_statistics, _ = f_classif(np.nan_to_num(X - np.nanmean(X, axis=0)), labels)
    strongest = np.argsort(-f_statistics, kind="stable")[:MOST_COLUMNS]
    return [columns[place] for place in np.sort(strongest)]


def share_rows(counts: Ints, most: int) -> Ints:
    """Rows to take per class: small classes whole, and equal parts of the larger ones."""
    # For each class in order of size: if the smaller ones are taken whole, how many rows are left
    # for it and for each larger one? The greatest of these answers is the cap that fills `most`.
    ordered = np.sort(counts)
    in_smaller_classes = np.cumsum(ordered) - ordered
    classes_left = np.arange(len(counts), 0, -1)
    equal_parts = (most - in_smaller_classes) // classes_left
    cap = max(equal_parts.max(), LEAST_ROWS_PER_CLASS)
    return np.asarray(np.minimum(counts, cap))
