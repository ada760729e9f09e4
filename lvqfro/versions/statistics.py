"""What a version stores about its source, so that a later source can be compared with it."""

from typing import Literal

from pydantic import ValidationError

from lvqfro.versions.catalog import Version
from lvqfro.versions.profile import ColumnProfile
from lvqfro.versions.record import Record

STATISTICS_FILE = "drift/statistics.json"
PROFILED_ROWS = 20_000  # a manifest's profile is made from a sample of about this size


class ColumnStatistics(Record):
    name: str
    type: str  # the Arrow type
    kind: Literal["number", "time", "text", "other"] | None = None  # None if it was not recorded
    seconds_per_unit: float = 1.0  # of a time's quantiles
    null_share: float = 0.0
    # The rest describe the values that are not null. IDs and free text have none of them.
    distinct: int = 0  # in the sample
    quantiles: list[float] = []  # evenly spaced, from the least value to the greatest
    categories: dict[str, float] = {}  # the shares of the commonest


class SourceStatistics(Record):
    """Of a whole source, rows set aside included, or of its added rows."""

    rows: int
    sampled_rows: int
    classes: dict[str, int]  # for added rows, those in the sample
    columns: list[ColumnStatistics]  # all but the target
    row_key: list[str] = []  # the columns by which the row filter recognises a row
    # Breaks in the added rows that the user accepted. They stop no later run while they go on.
    accepted_breaks: list[str] = []

    @property
    def class_shares(self) -> dict[str, float]:
        total = sum(self.classes.values())
        return {label: rows / total for label, rows in self.classes.items() if rows}


def _from_profile(column: ColumnProfile) -> ColumnStatistics:
    shown = column.histogram
    return ColumnStatistics(
        name=column.name,
        type=column.type,
        null_share=column.empty_share,
        quantiles=column.quantiles,
        categories=dict(zip(shown.categories, shown.source, strict=False)) if shown else {},
    )


def read_statistics(version: Version) -> SourceStatistics:
    """Older versions have no such file, and then their manifest gives coarser statistics.

    The same goes for a damaged file, which must not block the run that replaces it.
    """
    try:
        return SourceStatistics.model_validate_json((version.folder / STATISTICS_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        source = version.manifest.source
        return SourceStatistics(
            rows=source.rows,
            sampled_rows=min(source.rows, PROFILED_ROWS),
            classes={count.label: count.before for count in version.manifest.classes},
            columns=[_from_profile(column) for column in source.profile],
        )


def shared_columns(
    old: SourceStatistics, new: SourceStatistics
) -> list[tuple[ColumnStatistics, ColumnStatistics]]:
    earlier = {column.name: column for column in old.columns}
    return [(earlier[column.name], column) for column in new.columns if column.name in earlier]
