"""An output that takes a version a night, with real splits and commits but no new rows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.monitoring.splits.splitting import split_source
from lvqfro.settings import Settings
from lvqfro.synthesis.planning import take_survey
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import count_classes
from lvqfro.versions import Store, describe_files
from tests.versions.publishing import manifest

PARTS = np.array(["data", "validation", "holdout", "gap"])  # by Side
ASIDE = {"holdout": 0.2, "validation_share": 0.1, "find_time": False, "n_jobs": 1}


class Nights:
    def __init__(self, folder):
        self.store = Store(folder / "out")

    def __call__(self, frame, **options):
        """Each row's part, by the frame's index, which the split never sees."""
        settings = Settings(**ASIDE | options)
        table = BlockTable.from_arrow(pa.Table.from_pandas(frame, preserve_index=False))
        classes = count_classes(table, "y", 100, map)
        survey, roles = take_survey(table, classes, classes.counts > 0, settings, map)
        with self.store.start_run() as run:
            found = split_source(
                table, survey, roles, settings, self.store, run.scratch, run.folder, map
            )
            found.ledgers.write(self.store, run.id)
            fields = {"split": found.record, "settings": settings.model_dump(mode="json")}
            run.commit(manifest(**fields, files=describe_files(run.folder)))
            found.ledgers.delete_replaced()
        self.notes, self.split = " ".join(found.notes), found.record
        sides = np.zeros(len(frame), int) if found.sides is None else found.sides
        return pd.Series(PARTS[sides], frame.index).sort_index()


def shuffled(table):
    return table.sample(frac=1, random_state=1)


def rows_in(parts, name):
    return set(parts.index[parts == name])
