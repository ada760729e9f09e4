"""Whether a target holds classes or a number, and for a number which values are rare."""

import re
from functools import cache, partial

import numpy as np
import pyarrow as pa

from lvqfro.errors import InfiniteValue, InputError
from lvqfro.records.rare import HIGH, LOW, SIDES, Bound, RareValues
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.classes import NotClasses, count_classes
from lvqfro.table.columns.inference import infer_role
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.columns.placeholders import AT_AN_END, REPEATED
from lvqfro.table.columns.roles import Role
from lvqfro.table.mappers import Mapper
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.picking import scramble
from lvqfro.table.target import Target
from lvqfro.table.values import as_array, as_numbers, is_number, plain

SAMPLED_VALUES = 500_000  # that the quartiles are taken from
WHISKER = 1.5  # a boxplot's fence lies so many interquartile ranges past a quartile
FENCE_DIGITS = 3  # of the interquartile range, so that a fence is a number that people can read
FEW_VALUES = 6  # so few are never taken for a measurement
MOST_GRADES = 11  # a scale from 0 to 10 stays classes, however thin its ends are
CODE_STEPS = 5  # usual steps between values, that part a missing-value code from the others
SHARE_FACTOR = 5  # by which the rare share must change before we choose another bound
SUGGESTED_SHARE = 0.05  # of the rows, beyond the bound that a message suggests

_NINES = re.compile(r"-99[\d.]*|999[\d.]*")  # such as -99, -999.9 and 9999


def read_target(
    table: BlockTable,
    column: str,
    rare: str,
    max_classes: int,
    mapper: Mapper,
    *,
    earlier: RareValues | None = None,
    earlier_share: float = 0.0,
    may_be_classes: bool = False,
    expect_classes: bool = False,
) -> Target:
    """The target as classes, or as a number with bounds beyond which its values are rare.

    `rare` is the setting. While it stays the same, so do the bounds that we chose `earlier`, by
    which `earlier_share` of the rows were rare. A target with such bounds is tried as classes only
    if it `may_be_classes`.
    """
    kind = table.schema.field(column).type
    if rare and not is_number(kind):
        raise InputError(
            f"Rare values need a target of numbers, but {column!r} holds {kind}. "
            "Make its values numbers, or rebalance it as classes."
        )
    side = rare or "auto"
    bounds = earlier if earlier and earlier.side == side else None
    sample = cache(partial(_sample, table, column, mapper))  # classes usually need none

    def role() -> Role:
        # A column called weight is no feature, but it is a common thing to predict.
        name = "y" if ColumnName(column).is_bookkeeping else column
        return infer_role(name, sample(), table.rows, FEW_VALUES)[0]

    why_not_classes = ""  # for a message, which also says how to make them classes
    stays_a_number = bounds and is_number(kind) and not may_be_classes
    if not rare and not stays_a_number:
        try:
            classes = count_classes(table, column, max_classes, mapper)
            if expect_classes or not is_number(kind) or len(classes.labels) == max_classes:
                return classes
            if not _is_a_count(classes):
                _refuse_missing_value_code(column, as_numbers(classes.labels), classes.counts)
                return classes
        except NotClasses as error:
            if not is_number(kind) or role() is not Role.DRAWN:
                raise
            if expect_classes:
                raise NotClasses(
                    f"{error} To rebalance it as a number, set rare, or use RegressionLVQFRO."
                ) from None
            why_not_classes = f" {error}"

    # The target is a number. The setting has either its bounds, or the side to look for them on.
    values = as_numbers(sample())
    if not len(values):
        raise InputError(f"The target {column!r} has no values.")
    if side in SIDES:
        if rare and not bounds and role() is Role.PARENT:
            raise InputError(
                f"The target {column!r} looks like an ID. Name the column to predict. If it is an "
                "amount, give rare a bound, such as '> 10000'."
            )
        _refuse_missing_value_code(column, *np.unique(values, return_counts=True))
    else:
        bounds = RareValues.parse(rare)
    if bounds and bounds.side and _has_lost_its_meaning(bounds, earlier_share, values):
        bounds = None  # the comparison with the last version then says what has changed
    if not bounds:
        bounds = _fences(column, values, side, why_not_classes)

    target = NumericTarget.of(column, bounds)
    target = target.counted_in(table, mapper)
    _refuse_unless_rare(target, values)
    return target


def _is_a_count(classes: Target) -> bool:
    """Whether whole numbers thin out into a tail of single rows, as hours of absence do."""
    labels = classes.labels
    if len(labels) <= MOST_GRADES:
        return False
    numbers = as_numbers(labels)
    # Class numbers run without gaps, and codes such as 404 start far from zero.
    if not 0 <= numbers[0] <= 1 or numbers[-1] < 2 * len(numbers):
        return False
    share_up_to = np.cumsum(classes.counts) / classes.counts.sum()
    lower_quartile, upper_quartile = numbers[np.searchsorted(share_up_to, [0.25, 0.75])]
    spread = upper_quartile - lower_quartile
    is_in_tail = numbers > upper_quartile + WHISKER * spread
    rare_values_in_tail = np.count_nonzero(is_in_tail & (classes.counts <= 2))
    return bool(spread > 0 and rare_values_in_tail > 1)


def _refuse_missing_value_code(column: str, distinct: Floats, counts: Ints) -> None:
    """A code such as -999 would be taken for the rare extreme, and every new row would get it."""
    if len(distinct) <= FEW_VALUES:
        return
    usual_step = float(np.median(np.diff(distinct)))
    # Surveys have several codes side by side, such as -9 and -8.
    most_codes = min(AT_AN_END, len(distinct) - FEW_VALUES)
    for size in range(1, most_codes + 1):
        for end in (slice(None, size), slice(-size, None)):
            codes = distinct[end]
            others = np.delete(distinct, end)
            share = counts[end].sum() / counts.sum()
            # A lone fraction, such as one refund, is a real value.
            is_lone_fraction = (counts[end] < REPEATED) & (codes % 1 != 0)
            may_be_codes = counts[end].max() >= REPEATED and not is_lone_fraction.any()
            if may_be_codes and _look_like_codes(codes, share, others, usual_step):
                listed = " or ".join(f"{code:g}" for code in codes)
                raise InputError(
                    f"The target {column!r} is {listed} in {share:.1%} of the rows, "
                    f"and otherwise runs from {others[0]:g} to {others[-1]:g}. That looks like a "
                    "code for a missing value. Empty those cells. If it is a real value, give "
                    "rare a bound of your own or, for classes, set max_classes to their number."
                )


def _look_like_codes(codes: Floats, share: float, others: Floats, usual_step: float) -> bool:
    """Whether the values at one end, with this share of the rows, are missing-value codes."""
    # Real values below zero would go on in the usual steps, and losses may be most of the rows.
    only_codes_are_negative = codes[-1] < 0 <= others[0]
    widest_step = np.diff(codes, append=others[0]).max()
    if only_codes_are_negative and widest_step > CODE_STEPS * usual_step and share < 0.5:
        return True

    gap = max(others[0] - codes[-1], codes[0] - others[-1])
    has_nines = any(_NINES.fullmatch(f"{code:.15g}") for code in codes)
    # A price of 999 may be a real one, so a high code must lie much further out.
    least_spans = 0.5 if codes[0] < 0 else 5
    is_far = gap > (others[-1] - others[0]) * least_spans
    return bool(has_nines and is_far)


def _has_lost_its_meaning(rare: RareValues, earlier_share: float, values: Floats) -> bool:
    """Whether far more or far fewer values lie beyond the bounds now, as after a change of unit."""
    if not earlier_share:
        return False
    target = NumericTarget.of("", rare)
    share = np.mean(target.codes(pa.array(values)) != target.largest)
    is_far = not earlier_share / SHARE_FACTOR < share < earlier_share * SHARE_FACTOR
    return bool(is_far or share >= 0.5)


def _sample(table: BlockTable, column: str, mapper: Mapper) -> pa.Array:
    """Values in the table's order, without nulls. They depend on no seed."""
    pick = partial(_sample_block, column, SAMPLED_VALUES / table.rows)
    parts = mapper(pick, list(zip(table.blocks, table.starts, strict=True)))
    return as_array(pa.chunked_array([chunk for chunks in parts for chunk in chunks]))


def _sample_block(column: str, share: float, placed: tuple[Block, int]) -> list[pa.Array]:
    block, start = placed
    chunks = []
    for batch in block.batches([column]):
        cells = plain(batch[column])
        rows = np.arange(start, start + len(batch))
        if np.isinf(as_numbers(cells)).any():
            raise InfiniteValue.in_target(column)
        is_picked = scramble(rows, 0) / 2.0**64 < share
        chunks.append(cells.filter(is_picked).drop_null())
        start += len(batch)
    return chunks


def _fences(column: str, values: Floats, side: str, why_not_classes: str) -> RareValues:
    """The boxplot's fences on the sides asked for, where values lie beyond them."""
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75]).tolist()
    spread = upper_quartile - lower_quartile
    low = lower_quartile - WHISKER * spread
    high = upper_quartile + WHISKER * spread
    if spread > 0:
        decimals = FENCE_DIGITS - int(np.ceil(np.log10(spread)))
        low = round(low, decimals)
        high = round(high, decimals)

    rows_beyond = {HIGH: int((values > high).sum()), LOW: int((values < low).sum())}
    if side == "auto":
        asked = [HIGH if rows_beyond[HIGH] >= rows_beyond[LOW] else LOW]
    elif side == "both":
        asked = [LOW, HIGH]
    else:
        asked = [side]
    rare_sides = [name for name in asked if rows_beyond[name]]
    if not rare_sides:
        extremes = f"{side} extremes" if side in (LOW, HIGH) else "extremes"
        raise InputError(
            f"The target {column!r} is a measurement with no {extremes}: "
            f"the boxplot's fences are {low:g} and {high:g}. "
            f"{_suggestion(values, asked[0])}{why_not_classes}"
        )
    fences = {LOW: Bound(value=low), HIGH: Bound(value=high)}
    return RareValues(side=side, **{name: fences[name] for name in rare_sides})


def _refuse_unless_rare(target: NumericTarget, values: Floats) -> None:
    counts = target.counts
    rare = target.rare
    for name in rare.bounds:
        rows = counts[target.names.index(name)]
        if 0 < rows < counts[target.largest]:
            continue
        which = f"{rows:,} of the {counts.sum():,} values" if rows else "No values"
        origin = ", the bound that an earlier version chose" if rare.side else ""
        consequence = "they are not rare" if rows else "there is nothing to raise"
        raise InputError(
            f"{which} of {target.column!r} are {rare.condition(name)}{origin}, so {consequence}. "
            f"{_suggestion(values, name)}"
        )


def _suggestion(values: Floats, stratum: str) -> str:
    if stratum == HIGH:
        bound = f">= {np.quantile(values, 1 - SUGGESTED_SHARE):g}"
    else:
        bound = f"<= {np.quantile(values, SUGGESTED_SHARE):g}"
    return (
        f"Its values run from {values.min():g} to {values.max():g}. Set rare to a bound such as "
        f"'{bound}'."
    )
