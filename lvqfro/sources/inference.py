"""Decides the type of each column of text from all of its cells, or says why it cannot."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError, quoted
from lvqfro.settings import ReadSettings
from lvqfro.sources.raw import Cell, Holds
from lvqfro.sources.shapes import ColumnShapes
from lvqfro.table import dates
from lvqfro.table.numbers import (
    MARKS,
    are_codes,
    digit_groups,
    doubtful_negatives,
    exact_type,
    number_parsers,
    number_shape,
)
from lvqfro.table.text import Parser

# Up to so many cells of another kind, or such a share, are typos rather than a sign of text.
FEW_CELLS = 5
FEW_SHARE = 0.05
OR_TEXT = "or list the column in text_columns."


def _cast_to(kind: pa.DataType) -> Parser:
    return Parser(kind, lambda cells: cells.cast(kind))


class StringColumn:
    """Its shapes propose parsers, its values rule some out, and the best one left is chosen."""

    def __init__(self, name: str, holds: Holds) -> None:
        self.name = name
        self.holds = holds
        self.shapes = ColumnShapes(name)
        self.parser = _cast_to(pa.string())
        self.candidates: list[Parser] = []  # best first; these must be tried on the values
        self._failures: Counter[int] = Counter()  # by candidate
        self._years: set[int] = set()  # of the dates that end in a full one
        self._may_be_codes = False  # so a cell that is no date is no mistake
        self._first_failures: dict[int, Cell] = {}

    @property
    def may_be_typed(self) -> bool:
        return bool(self.shapes.counts) and not self.shapes.is_varied

    @property
    def null_markers(self) -> list[str]:
        if self.parser.type != pa.string():
            return self.shapes.null_markers
        return [] if self.holds is Holds.TEXT_OR_DATES else [""]

    def add(self, cells: pa.Array, file: str, rows: np.ndarray) -> None:
        self.shapes.add(cells, file, rows)
        shapes = self.shapes.counts.most_common(FEW_CELLS) if self.may_be_typed else []
        if any(dates.family(shape) for shape, _ in shapes):
            self._years |= dates.full_years(cells)

    def propose(self, mark: str, date_format: str) -> None:
        if self.holds is Holds.TEXT or not self.may_be_typed:
            return
        if self.holds is Holds.DECIMALS:
            self.parser = _decimals(self.shapes)
            return
        self.candidates = self._dates(date_format)
        if not self.candidates and self.holds is Holds.ANYTHING:
            self.candidates = _flags(self.shapes) or _numbers(self.shapes, mark)
            if len(self.candidates) == 1:  # the shapes leave no room for a cell to fail
                self.parser = self.candidates.pop()

    def try_candidates(self, cells: pa.Array, file: str, rows: np.ndarray) -> None:
        cells = _with_nulls(cells, self.shapes.null_markers)
        for rank, parser in enumerate(self.candidates):
            failed = pc.indices_nonzero(pc.and_(parser.parse(cells).is_null(), cells.is_valid()))
            if len(failed):
                first = failed[0].as_py()
                cell = Cell(file, int(rows[first]), self.name, cells[first].as_py())
                self._failures[rank] += len(failed)
                self._first_failures.setdefault(rank, cell)

    def choose(self, date_format: str) -> None:
        if fitting := [p for rank, p in enumerate(self.candidates) if not self._failures[rank]]:
            self.parser = fitting[0]
            if "date_format" in self.parser.notes:
                _refuse_ambiguous_dates(self.shapes, fitting, date_format)
        elif self.candidates:
            # Times with dots are a last guess, which proves nothing about a cell that does not fit.
            ranks = [n for n, p in enumerate(self.candidates) if p is not dates.DOTTED_TIMES]
            rank = min(ranks, key=self._failures.__getitem__)
            best = self.candidates[rank]
            mostly_fits = 2 * self._failures[rank] <= self.shapes.counts.total()
            if not mostly_fits or self._may_be_codes:  # the column stays text
                return
            cell = self._first_failures[rank]
            if dates.with_full_year(cell.value) != cell.value and self._years:
                raise InputError(
                    f"{cell}, which is no date, or one whose century the column's other years "
                    f"leave open. Write its year in full, {OR_TEXT}"
                )
            raise InputError(
                f"{cell}, which is no date in the column's format, "
                f"{best.notes['date_format']}. Correct or empty it, {OR_TEXT}"
            )

    def convert(self, cells: pa.Array) -> pa.Array:
        return self.parser.parse(_with_nulls(cells, self.null_markers))

    def _dates(self, date_format: str) -> list[Parser]:
        column = self.shapes
        examples = (cell.value for cell in column.examples.values())
        if date_format and (given := dates.given_parser(date_format, examples)):
            return [given]
        # Each shape, and the one that it is read as: 03/25/24 beside 03/25/2024 gains a century.
        read_as = {s: dates.with_full_year(s) if self._years else s for s in column.counts}
        families: Counter[tuple[str, ...]] = Counter()
        for shape, count in column.counts.items():
            families[dates.family(read_as[shape])] += count
        others = families.pop((), 0)
        total = column.counts.total()
        if not families or (others and not _are_few(others, total)):
            return []
        usual = max(families, key=families.__getitem__)
        shapes = {shape for shape in column.counts if dates.family(read_as[shape]) == usual}
        if odd := column.first_outside(shapes):
            if self.holds is Holds.TEXT_OR_DATES or usual in dates.MAY_BE_CODES:
                return []  # a typed source calls it text, or nothing shows that it is not
            like = next(cell.value for shape, cell in column.examples.items() if shape in shapes)
            raise InputError(
                f"{odd}, but the column's other cells are like {like!r}. "
                f"Write it in that way or empty it, {OR_TEXT}"
            )
        parsers = dates.date_parsers({read_as[shape] for shape in shapes}, date_format)
        # A cell such as 75:10 shows that the column holds durations or scores.
        self._may_be_codes = usual in (*dates.MAY_BE_CODES, ("time",))
        if usual in dates.MAY_BE_CODES:
            return [] if dates.are_school_years(column.values) else [dates.of_our_time(parsers[0])]
        if any(read_as[shape] != shape for shape in shapes):
            return [dates.with_centuries(parser, self._years) for parser in parsers]
        are_dotted = all(dates.DOTTED_SHAPE.fullmatch(shape) for shape in shapes)
        return [*parsers, dates.DOTTED_TIMES] if are_dotted else parsers


def propose_parsers(
    columns: Collection[StringColumn], settings: ReadSettings, expects_point: bool
) -> str:
    """Returns the table's decimal mark."""
    if settings.date_format:
        dates.check_format(settings.date_format)
    typed = [c.shapes for c in columns if c.holds is Holds.ANYTHING and c.may_be_typed]
    mark = _decimal_mark(typed, expects_point) if settings.decimal == "auto" else settings.decimal
    for column in columns:
        column.propose(mark, settings.date_format)
    return mark


def _with_nulls(cells: pa.Array, markers: list[str]) -> pa.Array:
    is_marker = pc.is_in(cells, pa.array(markers, pa.string()))
    return pc.if_else(is_marker, pa.scalar(None, pa.string()), cells) if markers else cells


def _are_few(cells: int, total: int) -> bool:
    return cells < total / 2 and cells <= max(FEW_CELLS, FEW_SHARE * total)


def _decimals(column: ColumnShapes) -> Parser:
    parts = [shape.lstrip("-").partition(".") for shape in column.counts]
    if not all(whole.isdigit() for whole, _, _ in parts):  # Infinity
        return _cast_to(pa.float64())
    return _cast_to(exact_type(max(len(p[0]) for p in parts), max(len(p[2]) for p in parts)))


def _flags(column: ColumnShapes) -> list[Parser]:
    # With both True and true the column stays text, so that no two labels become one.
    words = {shape.lower() for shape in column.counts}
    is_flag = words <= {"true", "false"} and len(words) == len(column.counts)
    return [_cast_to(pa.bool_())] if is_flag else []


def _refuse_ambiguous_dates(column: ColumnShapes, fitting: list[Parser], given: str) -> None:
    fitting = [parser for parser in fitting if parser.type == fitting[0].type]
    formats = [parser.notes["date_format"].split(" or ")[0] for parser in fitting]
    example = next(iter(column.examples.values()))
    if len(formats) > 1:
        raise InputError(
            f"{example}, and no date in the column shows which part is the day. "
            f"Set date_format to one of {quoted(formats)}."
        )
    if "%y" in formats[0] and "%y" not in given:
        raise InputError(
            f"{example}, which does not show its century. Write the years in full, or set "
            f"date_format to {formats[0]!r} to read them as 1969 to 2068."
        )


def _numeric(column: ColumnShapes, mark: str) -> set[str]:
    numbers = {shape for shape in column.counts if number_shape(shape, mark)}
    return numbers - doubtful_negatives(column.counts)


def _numbers(column: ColumnShapes, mark: str) -> list[Parser]:
    shapes = _numeric(column, mark)
    either = shapes.union(*(_numeric(column, other) for other in MARKS))
    if are_codes(column.counts) or not any("9" in shape or "0" in shape for shape in either):
        return []
    if odd := column.first_outside(either):
        if not _should_be_numbers(column, either):
            return []
        raise InputError(f"{odd}, but the column holds numbers. Correct or empty it, {OR_TEXT}")
    if odd := column.first_outside(shapes):
        raise InputError(
            f"{odd}, which is no number with the decimal mark {mark!r}. "
            f"Correct it, or set decimal, {OR_TEXT}"
        )
    _refuse_mixed_units(column, mark)
    return number_parsers(shapes, mark)


def _should_be_numbers(column: ColumnShapes, shapes: Collection[str]) -> bool:
    """Whether the words in a column of numbers are typos, and not categories or codes."""
    total = column.counts.total()
    words = total - sum(column.counts[shape] for shape in shapes)
    # A word or two that stand in for many of the measurements, such as "unknown" or "<0.5".
    stand_ins = len(column.counts) - len(shapes) <= 3 and not column.has_few_values
    lettered = any(
        shape not in shapes and "9" in shape and any(map(str.isalpha, shape))
        for shape in column.counts
    )
    return _are_few(words, total) or (stand_ins and not lettered and words < 0.9 * total)


def _refuse_mixed_units(column: ColumnShapes, mark: str) -> None:
    units: dict[str, Cell] = {}
    for shape, cell in column.examples.items():
        if number := number_shape(shape, mark):
            units.setdefault(number.unit, cell)
    if "%" not in units:  # beside 12%, 0.5 could be 50%; beside $12, it is surely dollars
        units.pop("", None)
    if len(units) > 1:
        first, second, *_ = units.values()
        raise InputError(
            f"{second}, but row {first.row} holds {first.value!r}. "
            f"Write the whole column in one unit, {OR_TEXT}"
        )


def _decimal_mark(columns: Iterable[ColumnShapes], expects_point: bool) -> str:
    """The one mark that the table's numbers show. 1,234 and 1.234 show neither."""
    shown: dict[str, Cell] = {}
    unclear: list[Cell] = []
    grouped: dict[Cell, int] = {}
    is_settled = False
    for column in columns:
        fitting = {mark: _numeric(column, mark) for mark in MARKS}
        if column.first_outside(fitting["."] | fitting[","]) or are_codes(column.counts):
            continue
        if groups := digit_groups(column.counts):
            grouped[next(iter(column.examples.values()))] = groups
            continue
        for shape, cell in column.examples.items():
            marks = [mark for mark in MARKS if shape in fitting[mark]]
            if len(marks) == 1:
                shown.setdefault(marks[0], cell)
                # A cell such as 13.5% may be text that a sheet with decimal commas left alone.
                number = number_shape(shape, marks[0])
                is_settled |= expects_point or marks[0] == "," or not (number and number.unit)
            elif "." in shape or "," in shape:
                unclear.append(cell)
    if len(shown) > 1:
        raise InputError(
            f"{shown[',']}, with a decimal comma, but row {shown['.'].row}, column "
            f"{shown['.'].column!r} holds {shown['.'].value!r}. Use one decimal mark, {OR_TEXT}"
        )
    for cell, groups in grouped.items():
        # Beside decimal commas, 45 000 and 1.234.567 are numbers. 600 100 200 may be a phone's.
        if "," not in shown or (groups > 2 and "." not in cell.value):
            raise InputError(
                f"{cell}, which may be a number or a code. For a number, set decimal to "
                f"{',' if '.' in cell.value else next(iter(shown), ',')!r}. "
                "For a code, list the column in text_columns."
            )
    # Only a point, in a format that suggests one, can be taken for a decimal mark unasked.
    unclear = [cell for cell in unclear if "," in cell.value or not expects_point]
    if unclear and not is_settled:
        raise InputError(
            f"{unclear[0]}, and no number shows whether that marks decimals or thousands. "
            "Set decimal to '.' or ','."
        )
    return next(iter(shown), ".")
