"""Changes in the columns that are too gross for drift: signs that a source is broken."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from lvqfro.columns.names import ColumnName
from lvqfro.errors import quoted
from lvqfro.monitoring.drift import advances, comparable_quantiles, share_up_to
from lvqfro.monitoring.measuring import shared_columns
from lvqfro.monitoring.usual import ENOUGH_NIGHTS, Usual, top_share
from lvqfro.records.statistics import ColumnStatistics, Scope, SourceStatistics
from lvqfro.splits.identity import is_pandas_index

ENOUGH_ROWS = 20  # fewer prove nothing
ENOUGH_VALUES = 10  # with fewer, a column may hold one value a day, such as the temperature
SOME_VALUES = 5  # more than a night's weather has, as a rule
FAR_SHARE = 0.1  # of the rows; fewer far values are outliers
FAR_FACTOR = 3.0  # beyond the earlier extremes
NULL_RISE = 0.4
MOSTLY = 0.9  # as a share of the rows
SELDOM = 0.01  # likewise
UNIT_FACTOR = 6.0  # a busy or quiet day scales values by less
SMALL_UNIT_FACTOR = 2.0  # enough if the values also leave their whole earlier range
RECORD_FACTOR = 10.0  # no record beats the last by more
NIGHTLY_DISTANCE = 0.4  # a column that usually lies further out, such as rain, belongs to its night
MOST_NAMED = 10
CALENDAR_WORDS = {
    *("day", "weekday", "weekend", "holiday", "dow", "doy", "yday", "dayofweek", "dayofyear"),
    *("week", "month", "quarter", "season", "year"),
}


class Finding(NamedTuple):
    check: str
    text: str  # completes "In these rows, ..."
    column: ColumnStatistics | None = None  # as it is in those rows


def source_breaks(old: SourceStatistics, new: SourceStatistics) -> list[str]:
    """Those in the table's shape, which no part of its rows can show."""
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
        if a.type != b.type
    ]
    return breaks


def lost_columns(old: SourceStatistics, new: SourceStatistics) -> list[str]:
    names = {column.name for column in new.columns}
    return [c.name for c in old.columns if c.name not in names and not is_pandas_index(c.name)]


class ColumnCheck(NamedTuple):
    """One column in some of tonight's rows, against the earlier table."""

    old: ColumnStatistics
    new: ColumnStatistics
    old_rows: int
    rows: int
    scope: Scope
    usual: Usual

    def findings(self) -> Iterator[Finding]:
        if self.rows >= ENOUGH_ROWS:
            units = self._other_units() or self._far_out()
            yield from filter(None, [self._nulls(), self._stuck(), units])

    def _finding(self, check: str, text: str) -> Finding:
        return Finding(check, f"column {self.new.name!r} {text}", self.new)

    @property
    def _values(self) -> float:
        return self.rows * (1 - self.new.null_share)

    @property
    def _has_long_past(self) -> bool:
        return self.old_rows >= ENOUGH_NIGHTS * self.rows

    def _nearly_gone(self, before: float, now: float) -> bool:
        """Of a share of the rows. A few edited rows can pass for added ones, so some may remain."""
        return before * self.rows >= ENOUGH_ROWS and now <= (1 - MOSTLY) * before

    def _nulls(self) -> Finding | None:
        before, now = self.old.null_share, self.new.null_share
        # A column that is sparse anyway is only broken if it is empty where it should have values.
        emptied = self._nearly_gone(1 - before, 1 - now)
        if now - before < NULL_RISE and not emptied:
            return None
        if self.scope == "changed":  # values that are cleared are all null, however ordinary
            broken = before < SELDOM
        else:
            # A column that always had some nulls may have many on a bad day, as delays in a storm.
            most = max([before, *(night.null_share for night in self.usual.column(self.old))])
            gross = now - most >= NULL_RISE and (most < SELDOM or now >= MOSTLY)
            broken = gross or self._nearly_gone(1 - most, 1 - now)
        text = f"is {now:.0%} null, against {before:.0%} before"
        return self._finding("nulls", text) if broken else None

    def _stuck(self) -> Finding | None:
        old, new = self.old, self.new
        if (
            self._values < ENOUGH_ROWS
            or not old.distinct
            or (new.kind == "time" and not new.is_amount)
        ):
            return None
        top = top_share(new)
        if top < MOSTLY or self._follows_the_date():
            return None
        if earlier := comparable_quantiles(old, new):
            value = median(new.quantiles)
            shown, share = f"{value:,.6g}", earlier.count(value) / len(earlier)
            filler = value <= 0 or not earlier[0] <= value <= earlier[-1]
            zeroed = value == 0 and share < SELDOM and earlier[-1] > 1  # and no flag
        elif old.categories and new.categories:
            name = max(new.categories, key=new.categories.__getitem__)
            shown, share = repr(name), old.categories.get(name, 0.0)
            filler, zeroed = not share, False
        else:
            return None
        if not self._nearly_gone(1 - share, 1 - top) or (top_share(old) >= MOSTLY and not zeroed):
            return None
        if self.scope == "changed":  # ordinary updates also set many rows to one value
            stuck = filler and share < SELDOM and new.kind == "number"
        else:
            nights = [night.top_share for night in self.usual.column(old)]
            varied = max(nights, default=0) < (1 + top_share(old)) / 2
            # Few nights cannot show that a column never has one value a night, as the weather may.
            new_values = self._values * old.distinct / self.old_rows >= ENOUGH_VALUES
            if nights:
                telling = filler or new_values
            else:
                telling = share < 0.5 and (new_values or (filler and old.distinct >= ENOUGH_VALUES))
            stuck = varied and (self.scope == "whole" or self.usual.established or telling)
            stuck |= zeroed and not self._belongs_to_its_night()
        text = f"is {'always' if top == 1 else 'nearly always'} {shown}, unlike before"
        return self._finding("constant", text) if stuck else None

    def _other_units(self) -> Finding | None:
        new, earlier = self.new, comparable_quantiles(self.old, self.new)
        if not new.is_amount or not earlier or self._values < ENOUGH_ROWS:
            return None
        before, now = (sorted(abs(v) for v in values if v) for values in (earlier, new.quantiles))
        if not before or len(now) < 2:
            return None
        factor = _scale_factor(before, now)
        size = max(factor, 1 / factor)
        if size < SMALL_UNIT_FACTOR or self._follows_the_date():
            return None
        inside = share_up_to(earlier[-1], new.quantiles) - share_up_to(earlier[0], new.quantiles)
        beyond = sum(not before[0] <= value <= before[-1] for value in now) / len(now)
        if top_share(new) == 1:  # one value a night sets a record now and then
            broken = not before[0] / RECORD_FACTOR <= now[0] <= before[-1] * RECORD_FACTOR
        elif self._belongs_to_its_night():
            broken = size >= UNIT_FACTOR and beyond >= MOSTLY
        elif min(new.distinct, len(before), len(now)) < ENOUGH_VALUES:
            # A column that is mostly 0 may be such as rain, whose range only many nights show.
            dense = 2 * len(now) > len(earlier)
            known = dense or self.scope != "added" or self._has_long_past
            spread_out = dense and new.distinct >= SOME_VALUES
            broken = known and size >= UNIT_FACTOR and (beyond >= 0.5 or spread_out)
        else:
            broken = size >= UNIT_FACTOR or inside <= 1 - MOSTLY
        direction = "larger" if factor > 1 else "smaller"
        figures = f"its median size is {median(now):,.6g}, against {median(before):,.6g} before"
        text = f"has far {direction} values, as if in other units: {figures}"
        return self._finding(direction, text) if broken else None

    def _far_out(self) -> Finding | None:
        """Other units in only some of the rows."""
        earlier = comparable_quantiles(self.old, self.new)
        greatest = max(map(abs, earlier), default=0)
        if not self.new.is_amount or not greatest or not self._has_long_past:
            return None
        now = [abs(value) for value in self.new.quantiles]
        # The least magnitude is only known where it is the least value.
        least = earlier[0] / FAR_FACTOR if earlier[0] > 0 else 0
        shares = {
            "larger": sum(value > FAR_FACTOR * greatest for value in now) / len(now),
            "smaller": sum(0 < value < least for value in now) / len(now),
        }
        direction, share = max(shares.items(), key=lambda item: item[1])
        few = share < FAR_SHARE or share * self._values < ENOUGH_ROWS or top_share(self.new) == 1
        if few or self._follows_the_date():
            return None
        if any(night.distance > NIGHTLY_DISTANCE for night in self.usual.column(self.old)):
            return None  # some nights are far out anyway
        text = f"has far {direction} values than any before in about {share:.0%} of its cells"
        return self._finding(direction, text)

    def _belongs_to_its_night(self) -> bool:
        distances = [night.distance for night in self.usual.column(self.old)]
        return bool(distances) and median(distances) > NIGHTLY_DISTANCE

    def _follows_the_date(self) -> bool:
        """A counter that goes on, or a part of the calendar, which also starts over."""
        old, new = self.old, self.new
        if advances(old, new, self.rows / self.old_rows):
            return True
        words = ColumnName(new.name).words
        named = words[-1] in CALENDAR_WORDS or {"day", "of"} <= set(words)
        if not (old.quantiles and new.quantiles):
            return named
        if any(value % 1 for value in old.quantiles + new.quantiles):
            return False
        (low, high), last = (new.quantiles[0], new.quantiles[-1]), old.quantiles[-1]
        days_of_year = 360 <= last <= 366 and old.quantiles[0] >= 0 and 1 <= high <= 62
        in_calendar = low >= 0 and ((high <= 366 and last <= 366) or 1900 <= low <= high <= 2100)
        return self.scope != "changed" and in_calendar and (named or days_of_year)


def _scale_factor(old: Sequence[float], new: Sequence[float]) -> float:
    """The factor by which small and large magnitudes have all changed at least, or else 1.

    Another unit scales every value alike, where an unusual day moves some more than others.
    """
    ratios = [new[int(at * len(new))] / old[int(at * len(old))] for at in (0.25, 0.5, 0.75, 0.9)]
    return float(min(ratios) if min(ratios) > 1 else min(max(ratios), 1.0) or 1.0)


def _named(one: str, several: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    return f"{several if names[1:] else one} {quoted(names[:MOST_NAMED])}{more}"
