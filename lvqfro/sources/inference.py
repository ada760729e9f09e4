"""Decides the type of each column of text from all of its cells, or says why it cannot."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError, quoted
from lvqfro.settings import ReadSettings
from lvqfro.sources import dates
from lvqfro.sources.numbers import MARKS, exact_type, is_code, number_spellings, read_number
from lvqfro.sources.raw import Cell, Holds
from lvqfro.sources.spelling import TEXT, Spelling, cast_to, emptied
from lvqfro.sources.survey import Survey

# Up to so many cells of another kind, or such a share, are slips rather than a sign of text.
FEW_CELLS = 5
FEW_SHARE = 0.05
OR_TEXT = "or list the column in text_columns."


@dataclass
class Trial:
    """A spelling, and how it fares on a column's values."""

    spelling: Spelling
    failures: int = 0
    first_failure: Cell | None = None


@dataclass
class Column:
    """A column of text with the spellings that its shapes allow, best first."""

    survey: Survey
    holds: Holds
    trials: list[Trial] = field(default_factory=list)
    needs_trial: bool = False  # whether its shapes alone leave room for a cell to fail

    def try_on(self, cells: pa.Array, file: str, rows: np.ndarray) -> None:
        cells = emptied(cells, self.survey.missing)
        for trial in self.trials:
            parsed = trial.spelling.parse(cells)
            failed = pc.indices_nonzero(pc.and_(parsed.is_null(), cells.is_valid()))
            trial.failures += len(failed)
            if len(failed) and trial.first_failure is None:
                first = failed[0].as_py()
                value = cells[first].as_py()
                trial.first_failure = Cell(file, int(rows[first]), self.survey.column, value)

    def spelling(self, settings: ReadSettings) -> Spelling:
        fitting = [trial.spelling for trial in self.trials if not trial.failures]
        if fitting:
            if "date_format" in fitting[0].notes:
                _refuse_ambiguous_dates(self.survey, fitting, settings)
            return fitting[0]
        best = min(self.trials, key=lambda trial: trial.failures, default=None)
        # If most cells fail, they are codes. And 75:10 is a duration or a score.
        is_date = best and not pa.types.is_time(best.spelling.type)
        if best and is_date and best.failures <= self.survey.counts.total() / 2:
            raise InputError(
                f"{best.first_failure}, which is no date in the column's format, "
                f"{best.spelling.notes['date_format']}. Correct or empty it, {OR_TEXT}"
            )
        return TEXT

    def missing(self, spelling: Spelling) -> list[str]:
        """What stands for an empty cell, once the column is read in this way."""
        if spelling.type != pa.string():
            return self.survey.missing
        return [] if self.holds is Holds.TEXT_OR_DATES else [""]


def propose(
    surveys: Mapping[str, Survey],
    holds: Mapping[str, Holds],
    settings: ReadSettings,
    expects_point: bool,
) -> tuple[dict[str, Column], str]:
    """The spellings to consider for each column, and the table's decimal mark."""
    if settings.date_format:
        dates.check_format(settings.date_format)
    columns = {name: Column(survey, holds[name]) for name, survey in surveys.items()}
    open_columns = [
        column
        for column in columns.values()
        if column.holds is not Holds.TEXT and column.survey.counts and not column.survey.is_varied
    ]
    typed = [column.survey for column in open_columns if column.holds is Holds.ANYTHING]
    mark = _decimal_mark(typed, expects_point) if settings.decimal == "auto" else settings.decimal
    for column in open_columns:
        survey = column.survey
        if column.holds is Holds.DECIMALS:
            spellings = [_decimals(survey)]
        elif spellings := _dates(survey, column.holds, settings.date_format):
            column.needs_trial = True
        elif column.holds is Holds.ANYTHING:
            spellings = _flags(survey) or _numbers(survey, mark)
            column.needs_trial = len(spellings) > 1
        column.trials = list(map(Trial, spellings))
    return columns, mark


def _are_few(cells: int, total: int) -> bool:
    return cells < total / 2 and cells <= max(FEW_CELLS, FEW_SHARE * total)


def _decimals(survey: Survey) -> Spelling:
    parts = [shape.lstrip("-").partition(".") for shape in survey.counts]
    if not all(whole.isdigit() for whole, _, _ in parts):  # Infinity
        return cast_to(pa.float64())
    return cast_to(exact_type(max(len(p[0]) for p in parts), max(len(p[2]) for p in parts)))


def _flags(survey: Survey) -> list[Spelling]:
    # With both True and true the column stays text, so that no two labels become one.
    words = {shape.lower() for shape in survey.counts}
    is_flag = words <= {"true", "false"} and len(words) == len(survey.counts)
    return [cast_to(pa.bool_())] if is_flag else []


def _dates(survey: Survey, holds: Holds, date_format: str) -> list[Spelling]:
    examples = (cell.value for cell in survey.examples.values())
    if date_format and (given := dates.given_spelling(date_format, examples)):
        return [given]
    families: Counter[tuple[str, ...]] = Counter()
    for shape, count in survey.counts.items():
        families[dates.family(shape)] += count
    others, total = families.pop((), 0), survey.counts.total()
    if not families or (others and not _are_few(others, total)):
        return []
    usual = max(families, key=families.__getitem__)
    shapes = {shape for shape in survey.counts if dates.family(shape) == usual}
    if odd := survey.first_outside(shapes):
        if holds is Holds.TEXT_OR_DATES:
            return []  # the source itself calls it text
        like = next(cell.value for shape, cell in survey.examples.items() if shape in shapes)
        raise InputError(
            f"{odd}, but the column's other cells are like {like!r}. "
            f"Write it in that way or empty it, {OR_TEXT}"
        )
    return dates.date_spellings(shapes, date_format)


def _refuse_ambiguous_dates(survey: Survey, fitting: list[Spelling], given: ReadSettings) -> None:
    formats = [spelling.notes["date_format"].split(" or ")[0] for spelling in fitting]
    example = next(iter(survey.examples.values()))
    if len(formats) > 1:
        raise InputError(
            f"{example}, and no date in the column shows which part is the day. "
            f"Set date_format to one of {quoted(formats)}."
        )
    if "%y" in formats[0] and "%y" not in given.date_format:
        raise InputError(
            f"{example}, which does not show its century. Write the years in full, or set "
            f"date_format to {formats[0]!r} to read them as 1969 to 2068."
        )


def _number_shapes(survey: Survey, mark: str) -> set[str]:
    return {shape for shape in survey.counts if read_number(shape, mark)}


def _numbers(survey: Survey, mark: str) -> list[Spelling]:
    shapes = _number_shapes(survey, mark)
    either = shapes.union(*(_number_shapes(survey, other) for other in MARKS))
    if any(map(is_code, shapes)) or not any("9" in shape or "0" in shape for shape in either):
        return []
    if odd := survey.first_outside(either):
        if not _should_be_numbers(survey, either):
            return []
        raise InputError(f"{odd}, but the column holds numbers. Correct or empty it, {OR_TEXT}")
    if odd := survey.first_outside(shapes):
        raise InputError(
            f"{odd}, which is no number with the decimal mark {mark!r}. "
            f"Correct it, or set decimal, {OR_TEXT}"
        )
    _refuse_mixed_units(survey, mark)
    return number_spellings(shapes, mark)


def _should_be_numbers(survey: Survey, shapes: Collection[str]) -> bool:
    """Whether the words in a column of numbers are slips, and not categories or codes."""
    total = survey.counts.total()
    words = total - survey.count(shapes)
    # A word or two that stand in for many of the measurements, such as "unknown" or "<0.5".
    stand_ins = len(survey.counts) - len(shapes) <= 3 and not survey.has_few_values
    lettered = any(
        shape not in shapes and "9" in shape and any(map(str.isalpha, shape))
        for shape in survey.counts
    )
    return _are_few(words, total) or (stand_ins and not lettered and words < 0.9 * total)


def _refuse_mixed_units(survey: Survey, mark: str) -> None:
    units: dict[str, Cell] = {}
    for shape, cell in survey.examples.items():
        if number := read_number(shape, mark):
            units.setdefault(number.unit, cell)
    if "%" not in units:  # beside 12%, 0.5 could be 50%; beside $12, it is surely dollars
        units.pop("", None)
    if len(units) > 1:
        first, second, *_ = units.values()
        raise InputError(
            f"{second}, but row {first.row} holds {first.value!r}. "
            f"Write the whole column in one unit, {OR_TEXT}"
        )


def _decimal_mark(surveys: Iterable[Survey], expects_point: bool) -> str:
    """The one mark that the table's numbers show. 1,234 and 1.234 show neither."""
    shown: dict[str, Cell] = {}
    unclear: list[Cell] = []
    for survey in surveys:
        fitting = {mark: _number_shapes(survey, mark) for mark in MARKS}
        if survey.first_outside(fitting["."] | fitting[","]) or any(map(is_code, survey.counts)):
            continue
        for shape, cell in survey.examples.items():
            marks = [mark for mark in MARKS if shape in fitting[mark]]
            if len(marks) == 1:
                shown.setdefault(marks[0], cell)
            elif "." in shape or "," in shape:
                unclear.append(cell)
    if len(shown) > 1:
        raise InputError(
            f"{shown[',']}, with a decimal comma, but row {shown['.'].row}, column "
            f"{shown['.'].column!r} holds {shown['.'].value!r}. Use one decimal mark, {OR_TEXT}"
        )
    # Only a point, in a format that suggests one, can be taken for a decimal mark unasked.
    unclear = [cell for cell in unclear if "," in cell.value or not expects_point]
    if unclear and not shown:
        raise InputError(
            f"{unclear[0]}, and no number shows whether that marks decimals or thousands. "
            "Set decimal to '.' or ','."
        )
    return next(iter(shown), ".")
