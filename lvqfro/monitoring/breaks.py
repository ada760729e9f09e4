"""Changes too gross for drift: signs that a source is broken."""

from collections.abc import Iterator, Sequence

from lvqfro.errors import quoted
from lvqfro.monitoring.drift import advances, comparable_quantiles, share_up_to
from lvqfro.monitoring.statistics import shared_columns
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics

ENOUGH_ROWS = 20  # fewer added rows prove nothing
ENOUGH_VALUES = 10  # with fewer, a column may hold one value a day, such as the temperature
EXPECTED_CLASS_ROWS = 15  # chance gives none in 3 of 10 million runs
UNIT_FACTOR = 6.0  # a busy or quiet day scales values by less
SMALL_UNIT_FACTOR = 2.0  # enough if the values also leave their whole earlier range


def source_breaks(old: SourceStatistics, new: SourceStatistics) -> list[str]:
    breaks = []
    if lost := lost_columns(old, new):
        breaks.append(f"The source has lost the {_named('column', 'columns', lost)}.")
    if lost := [label for label in old.classes if label not in new.classes]:
        breaks.append(f"The source has lost the {_named('class', 'classes', lost)}.")
    if gained := [label for label in new.classes if label not in old.classes]:
        rows = sum(new.classes[label] for label in gained)
        breaks.append(
            f"The source has the new {_named('class', 'classes', gained)}, "
            f"in {rows:,} of its {new.rows:,} rows."
        )
    if 2 * new.rows < old.rows:
        breaks.append(f"The source has {new.rows:,} rows, under half of the earlier {old.rows:,}.")
    breaks += [
        f"Column {b.name!r} held {a.type} values, and now holds {b.type} values."
        for a, b in shared_columns(old, new)
        if a.quantiles and not a.categories and b.kind in ("text", "other") and b.null_share < 1
    ]
    return breaks


def lost_columns(old: SourceStatistics, new: SourceStatistics) -> list[str]:
    names = {column.name for column in new.columns}
    return [c.name for c in old.columns if c.name not in names and not is_pandas_index(c.name)]


def is_pandas_index(name: str) -> bool:
    """pandas stores its index only when it is not a plain range, so that column comes and goes."""
    return name.startswith("__index_level_")


def added_row_breaks(old: SourceStatistics, added: SourceStatistics) -> dict[str, str]:
    """A sentence for each break, under a key that stays the same while the break goes on."""
    breaks, where = {}, f"In the {added.rows:,} added rows,"
    labelled = sum(added.classes.values())
    for label, share in old.class_shares.items():
        if not added.classes.get(label) and share * labelled >= EXPECTED_CLASS_ROWS:
            breaks[f"no class: {label}"] = (
                f"{where} none is of class {label!r}, which had {share:.1%} of the earlier rows."
            )
    for a, b in shared_columns(old, added) if added.sampled_rows >= ENOUGH_ROWS else ():
        for kind, text in _column_breaks(a, b, old, added):
            breaks[f"{kind}: {b.name}"] = f"{where} column {b.name!r} {text}."
    return breaks


def _column_breaks(
    a: ColumnStatistics, b: ColumnStatistics, old: SourceStatistics, added: SourceStatistics
) -> Iterator[tuple[str, str]]:
    # A column that always had some nulls may have many on a bad day, such as delays in a storm.
    if b.null_share - a.null_share >= 0.4 and (a.null_share < 0.01 or b.null_share >= 0.9):
        yield "nulls", f"is {b.null_share:.0%} null, against {a.null_share:.0%} before"
    values, earlier = added.sampled_rows * (1 - b.null_share), comparable_quantiles(a, b)
    if b.kind != "number" or values < ENOUGH_ROWS or not earlier:
        return
    # The earlier rows brought new values at this rate, so these rows should have brought some.
    was_common = earlier.count(b.quantiles[0]) > len(earlier) / 10
    if b.distinct == 1 and not was_common and values * a.distinct / old.rows >= ENOUGH_VALUES:
        yield "constant", f"is always {b.quantiles[0]:,.6g}, where it varied before"
    if b.distinct < ENOUGH_VALUES or advances(a, b, added.rows / old.rows):
        return
    factor = _scale_factor(earlier, b.quantiles)
    size = max(factor, 1 / factor)
    inside = share_up_to(earlier[-1], b.quantiles) - share_up_to(earlier[0], b.quantiles)
    if size >= UNIT_FACTOR or (size >= SMALL_UNIT_FACTOR and inside <= 0.1):
        direction = "larger" if factor > 1 else "smaller"
        old_median, median = (each[len(each) // 2] for each in (earlier, b.quantiles))
        figures = f"its median is {median:,.6g}, against {old_median:,.6g} before"
        yield direction, f"has far {direction} values, as if in other units: {figures}"


def _scale_factor(old: list[float], new: list[float]) -> float:
    """The factor by which small and large magnitudes have all changed at least, or else 1.

    Another unit scales every value alike, where an unusual day moves some more than others.
    """
    a, b = (sorted(abs(value) for value in quantiles if value) for quantiles in (old, new))
    if min(len(a), len(b)) < ENOUGH_VALUES:
        return 1.0
    ratios = [b[int(at * len(b))] / a[int(at * len(a))] for at in (0.25, 0.5, 0.75, 0.9)]
    return min(ratios) if min(ratios) > 1 else min(max(ratios), 1.0) or 1.0


def _named(one: str, several: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 10} more" if names[10:] else ""
    return f"{several if names[1:] else one} {quoted(names[:10])}{more}"
