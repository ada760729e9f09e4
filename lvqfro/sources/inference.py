"""Decides the type of each column of text from all of its cells, or says why it cannot."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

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
# A stand-in is a word in place of a measurement, such as "unknown" or "<0.5".
MOST_STAND_IN_SHAPES = 3
MOST_STAND_IN_SHARE = 0.9
COMMON_SHAPES = 5  # a column's years are collected if a date is among so many commonest shapes
OR_TEXT = "or list the column in text_columns."


def _cast_to(kind: pa.DataType) -> Parser:
    return Parser(kind, lambda cells: cells.cast(kind))


class StringColumn:
    """A column of strings whose type is being inferred, in five steps.

    1. `add` counts the shapes of each batch's cells.
    2. `propose` lists the parsers that those shapes allow.
    3. `try_candidates` counts the cells of each batch that each parser fails on.
    4. `choose` takes the best parser that never failed.
    5. `convert` applies it to each batch.
    """

    def __init__(self, name: str, holds: Holds) -> None:
        self.name = name
        self.holds = holds
        self.shapes = ColumnShapes(name)
        self.parser = _cast_to(pa.string())
        self.candidates: list[Parser] = []  # best first; these must be tried on the values
        self._failures: Counter[int] = Counter()  # by rank among the candidates
        self._first_failures: dict[int, Cell] = {}  # likewise
        self._years: set[int] = set()  # of the dates that end in a four-digit year
        self._may_be_codes = False  # if so, a cell that is no date is no mistake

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
        if not self.may_be_typed:
            return
        commonest = self.shapes.counts.most_common(COMMON_SHAPES)
        if any(dates.family(shape) for shape, _ in commonest):
            self._years |= dates.full_years(cells)

    def propose(self, mark: str, date_format: str) -> None:
        if self.holds is Holds.TEXT or not self.may_be_typed:
            return
        if self.holds is Holds.DECIMALS:
            self.parser = _decimal_parser(self.shapes)
            return
        self.candidates = self._date_parsers(date_format)
        if not self.candidates and self.holds is Holds.ANYTHING:
            self.candidates = _flag_parsers(self.shapes) or _number_parsers(self.shapes, mark)
            if len(self.candidates) == 1:  # the shapes leave no room for a cell to fail
                self.parser = self.candidates.pop()

    def try_candidates(self, cells: pa.Array, file: str, rows: np.ndarray) -> None:
        cells = _with_nulls(cells, self.shapes.null_markers)
        for rank, parser in enumerate(self.candidates):
            has_failed = pc.and_(parser.parse(cells).is_null(), cells.is_valid())
            failed = pc.indices_nonzero(has_failed)
            if len(failed):
                first = failed[0].as_py()
                cell = Cell(file, int(rows[first]), self.name, cells[first].as_py())
                self._failures[rank] += len(failed)
                self._first_failures.setdefault(rank, cell)

    def choose(self, date_format: str) -> None:
        fitting = [
            parser for rank, parser in enumerate(self.candidates) if not self._failures[rank]
        ]
        if fitting:
            self.parser = fitting[0]
            if "date_format" in self.parser.notes:
                _refuse_ambiguous_dates(self.shapes, fitting, date_format)
        elif self.candidates:
            self._refuse_bad_dates()

    def convert(self, cells: pa.Array) -> pa.Array:
        return self.parser.parse(_with_nulls(cells, self.null_markers))

    def _refuse_bad_dates(self) -> None:
        """Every candidate has failed. Refuses the column if most cells are dates all the same."""
        # Times with dots are a last guess, which proves nothing about a cell that does not fit.
        ranks = [
            rank for rank, parser in enumerate(self.candidates) if parser is not dates.DOTTED_TIMES
        ]
        best = min(ranks, key=lambda rank: self._failures[rank])
        mostly_fits = 2 * self._failures[best] <= self.shapes.counts.total()
        if not mostly_fits or self._may_be_codes:  # the column stays text
            return

        cell = self._first_failures[best]
        has_short_year = dates.with_full_year(cell.value) != cell.value
        if has_short_year and self._years:
            raise InputError(
                f"{cell}, which is no date, or one whose century the column's other years "
                f"leave open. Write its year in full, {OR_TEXT}"
            )
        raise InputError(
            f"{cell}, which is no date in the column's format, "
            f"{self.candidates[best].notes['date_format']}. Correct or empty it, {OR_TEXT}"
        )

    def _date_parsers(self, date_format: str) -> list[Parser]:
        """The parsers that the shapes allow, or none if the column holds no dates or times."""
        column = self.shapes
        if date_format:
            examples = (cell.value for cell in column.examples.values())
            if given := dates.given_parser(date_format, examples):
                return [given]

        # Each shape maps to the one that it is read as: 03/25/24 beside 03/25/2024 gains a century.
        read_as = {
            shape: dates.with_full_year(shape) if self._years else shape for shape in column.counts
        }
        family = _usual_date_family(column, read_as)
        if not family:
            return []
        shapes = {shape for shape in column.counts if dates.family(read_as[shape]) == family}
        if odd_cell := column.first_outside(shapes):
            if self.holds is Holds.TEXT_OR_DATES or family in dates.MAY_BE_CODES:
                return []  # a typed source calls it text, or nothing shows that it is not
            usual_cell = next(cell for shape, cell in column.examples.items() if shape in shapes)
            raise InputError(
                f"{odd_cell}, but the column's other cells are like {usual_cell.value!r}. "
                f"Write it in that way or empty it, {OR_TEXT}"
            )

        parsers = dates.date_parsers({read_as[shape] for shape in shapes}, date_format)
        # Among times, a cell such as 75:10 shows that the column holds durations or scores.
        self._may_be_codes = family in dates.MAY_BE_CODES or family == ("time",)
        if family in dates.MAY_BE_CODES:
            if dates.are_school_years(column.values):
                return []
            return [dates.of_our_time(parsers[0])]
        if any(read_as[shape] != shape for shape in shapes):
            return [dates.with_centuries(parser, self._years) for parser in parsers]
        if all(dates.DOTTED_SHAPE.fullmatch(shape) for shape in shapes):
            return [*parsers, dates.DOTTED_TIMES]
        return parsers


def propose_parsers(
    columns: Collection[StringColumn], settings: ReadSettings, expects_point: bool
) -> str:
    """Lets each column propose its parsers, and returns the table's decimal mark.

    `expects_point` says whether the file's format suggests a decimal point.
    """
    if settings.date_format:
        dates.check_format(settings.date_format)
    mark: str = settings.decimal
    if mark == "auto":
        may_be_numbers = [
            column.shapes
            for column in columns
            if column.holds is Holds.ANYTHING and column.may_be_typed
        ]
        mark = _decimal_mark(may_be_numbers, expects_point)
    for column in columns:
        column.propose(mark, settings.date_format)
    return mark


def _with_nulls(cells: pa.Array, markers: list[str]) -> pa.Array:
    is_marker = pc.is_in(cells, pa.array(markers, pa.string()))
    return pc.if_else(is_marker, pa.scalar(None, pa.string()), cells) if markers else cells


def _are_few(cells: int, total: int) -> bool:
    return cells < total / 2 and cells <= max(FEW_CELLS, FEW_SHARE * total)


def _usual_date_family(column: ColumnShapes, read_as: dict[str, str]) -> tuple[str, ...]:
    """The commonest family of dates. It is empty if more than a few cells are no dates."""
    cells_by_family: Counter[tuple[str, ...]] = Counter()
    for shape, count in column.counts.items():
        cells_by_family[dates.family(read_as[shape])] += count
    other_cells = cells_by_family.pop((), 0)
    if not cells_by_family:
        return ()
    if other_cells and not _are_few(other_cells, column.counts.total()):
        return ()
    return max(cells_by_family, key=lambda family: cells_by_family[family])


def _decimal_parser(column: ColumnShapes) -> Parser:
    """A parser that keeps every digit of a database's exact numbers, if a type can hold them."""
    whole_digits = 0
    fraction_digits = 0
    for shape in column.counts:
        whole, _, fraction = shape.lstrip("-").partition(".")
        if not whole.isdigit():  # it is Infinity
            return _cast_to(pa.float64())
        whole_digits = max(whole_digits, len(whole))
        fraction_digits = max(fraction_digits, len(fraction))
    return _cast_to(exact_type(whole_digits, fraction_digits))


def _flag_parsers(column: ColumnShapes) -> list[Parser]:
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


def _numeric_shapes(column: ColumnShapes, mark: str) -> set[str]:
    numbers = {shape for shape in column.counts if number_shape(shape, mark)}
    return numbers - doubtful_negatives(column.counts)


def _number_parsers(column: ColumnShapes, mark: str) -> list[Parser]:
    """The parsers that the shapes allow, or none if the column holds no numbers."""
    with_this_mark = _numeric_shapes(column, mark)
    with_any_mark = _numeric_shapes(column, ".") | _numeric_shapes(column, ",")
    has_digits = any("9" in shape or "0" in shape for shape in with_any_mark)
    if are_codes(column.counts) or not has_digits:
        return []
    if word := column.first_outside(with_any_mark):
        if not _should_be_numbers(column, with_any_mark):
            return []
        raise InputError(f"{word}, but the column holds numbers. Correct or empty it, {OR_TEXT}")
    if odd_cell := column.first_outside(with_this_mark):
        raise InputError(
            f"{odd_cell}, which is no number with the decimal mark {mark!r}. "
            f"Correct it, or set decimal, {OR_TEXT}"
        )
    _refuse_mixed_units(column, mark)
    return number_parsers(with_this_mark, mark)


def _should_be_numbers(column: ColumnShapes, numeric_shapes: Collection[str]) -> bool:
    """Whether the words in a column of numbers are typos, and not categories or codes."""
    total = column.counts.total()
    word_shapes = [shape for shape in column.counts if shape not in numeric_shapes]
    word_cells = sum(column.counts[shape] for shape in word_shapes)
    if _are_few(word_cells, total):
        return True

    # A word or two may stand in for many of the measurements. One such as A12 is rather a code.
    are_stand_ins = len(word_shapes) <= MOST_STAND_IN_SHAPES and not column.has_few_values
    has_codes = any("9" in shape and any(map(str.isalpha, shape)) for shape in word_shapes)
    return are_stand_ins and not has_codes and word_cells < MOST_STAND_IN_SHARE * total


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


@dataclass
class _MarkEvidence:
    """What the table's numbers show of its decimal mark."""

    # For each mark, this has the first cell that is a number with that mark alone, such as 1,5.
    shown: dict[str, Cell] = field(default_factory=dict)
    # These cells are numbers with either mark, such as 1,234.
    unclear: list[Cell] = field(default_factory=list)
    # For each column like 600 100 200, this has its first cell and its fewest groups of digits.
    grouped: dict[Cell, int] = field(default_factory=dict)
    is_settled: bool = False  # whether a shown mark also decides the unclear cells

    def add(self, column: ColumnShapes, expects_point: bool) -> None:
        numeric = {mark: _numeric_shapes(column, mark) for mark in MARKS}
        has_words = column.first_outside(numeric["."] | numeric[","])
        if has_words or are_codes(column.counts):
            return
        if groups := digit_groups(column.counts):
            first_cell = next(iter(column.examples.values()))
            self.grouped[first_cell] = groups
            return
        for shape, cell in column.examples.items():
            marks = [mark for mark in MARKS if shape in numeric[mark]]
            if len(marks) == 1:
                mark = marks[0]
                self.shown.setdefault(mark, cell)
                # A cell such as 13.5% may be text that a sheet with decimal commas left alone.
                number = number_shape(shape, mark)
                has_unit = number and number.unit
                if expects_point or mark == "," or not has_unit:
                    self.is_settled = True
            elif "." in shape or "," in shape:
                self.unclear.append(cell)


def _decimal_mark(columns: Iterable[ColumnShapes], expects_point: bool) -> str:
    """The one mark that the table's numbers show. 1,234 and 1.234 show neither."""
    evidence = _MarkEvidence()
    for column in columns:
        evidence.add(column, expects_point)

    if len(evidence.shown) > 1:
        with_comma = evidence.shown[","]
        with_point = evidence.shown["."]
        raise InputError(
            f"{with_comma}, with a decimal comma, but row {with_point.row}, column "
            f"{with_point.column!r} holds {with_point.value!r}. Use one decimal mark, {OR_TEXT}"
        )
    shown_mark = next(iter(evidence.shown), None)

    # Beside decimal commas, 45 000 and 1.234.567 are numbers. 600 100 200 may be a phone's.
    for cell, groups in evidence.grouped.items():
        has_points = "." in cell.value
        may_be_phone = groups > 2 and not has_points
        if shown_mark != "," or may_be_phone:
            advised_mark = "," if has_points else shown_mark or ","
            raise InputError(
                f"{cell}, which may be a number or a code. For a number, set decimal to "
                f"{advised_mark!r}. For a code, list the column in text_columns."
            )

    # Only a point, in a format that suggests one, can be taken for a decimal mark unasked.
    unclear = [cell for cell in evidence.unclear if "," in cell.value or not expects_point]
    if unclear and not evidence.is_settled:
        raise InputError(
            f"{unclear[0]}, and no number shows whether that marks decimals or thousands. "
            "Set decimal to '.' or ','."
        )
    return shown_mark or "."
