"""Reading what a version stores about its source."""

from pydantic import ValidationError

from lvqfro.records.profile import ColumnProfile
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.versions.catalog import Version

STATISTICS_FILE = "drift/statistics.json"
PROFILED_ROWS = 20_000  # a manifest's profile is made from a sample of about this size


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
