"""From an address to what the study needs: a matrix of numbers and two classes."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError, find_column, quoted
from lvqfro.settings import ReadSettings, Settings
from lvqfro.sources import open_source, without_password
from lvqfro.storage import Secrets, locate
from lvqfro.study import keel
from lvqfro.study.settings import StudySettings
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import Classes, count_classes
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.inference import infer_role
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import as_array

MOST_CATEGORIES = 20  # per column; rarer values share the all-zero code
LARGEST_NUMBER = 1e100  # so that variances stay finite
LEAST_CLASS_ROWS = 4  # so that SMOTE finds two in each training fold


@dataclass(frozen=True, repr=False)
class StudyTable:
    name: str
    X: Floats  # (rows, columns); NaN for an empty number, which each training fold fills
    y: Ints  # 1 for the positive class
    positive: str
    left_out: list[str]  # columns that no model sees


def load_tables(
    sources: Sequence[str], settings: StudySettings, secrets: Secrets
) -> list[StudyTable]:
    targets = _one_each(settings.target, len(sources), "target")
    positives = _one_each(settings.positive, len(sources), "positive")
    tables: list[StudyTable] = []
    for address, target, positive in zip(sources, targets, positives, strict=True):
        name = without_password(address).removeprefix(keel.PREFIX)
        try:
            table = _load_table(name, address, target, positive, settings, secrets)
        except InputError as error:
            raise InputError(str(error) if name in str(error) else f"{name}: {error}") from None
        if any(other.name == name or _same_rows(other, table) for other in tables):
            raise InputError(f"{name} repeats an earlier source, and would count twice. Remove it.")
        tables.append(table)
    left_out = {column for table in tables for column in table.left_out}
    if unknown := set(settings.drop) - left_out:
        raise InputError(f"No table has a column {quoted(sorted(unknown))} to drop.")
    return tables


def _load_table(
    name: str, address: str, target: str, positive: str, settings: StudySettings, secrets: Secrets
) -> StudyTable:
    rows, exact_target = _read(address, target, settings, secrets)
    return _encode(name, rows, exact_target, positive, settings)


def _one_each(values: list[str], sources: int, setting: str) -> list[str]:
    """A setting's value for each source. A single value holds for all."""
    if len(values) == sources:
        return values
    if len(values) > 1:
        raise InputError(f"Give {setting} once, or once for each of the {sources} sources.")
    return (values or [""]) * sources


def _same_rows(one: StudyTable, other: StudyTable) -> bool:
    return np.array_equal(one.y, other.y) and np.array_equal(one.X, other.X, equal_nan=True)


def _read(
    address: str, target: str, settings: StudySettings, secrets: Secrets
) -> tuple[pa.Table, str]:
    """The rows, and the target's exact name."""
    reading = Settings(**settings.model_dump(include=set(ReadSettings.model_fields)))
    if address.startswith(keel.PREFIX):
        address = str(keel.keel_file(address.removeprefix(keel.PREFIX)))
        reading = Settings()
    with tempfile.TemporaryDirectory(prefix="lvqfro-") as staging:
        source = open_source(address, target, reading, locate(staging), secrets)
        names = source.table.schema.names
        if not target and source.reading["format"] != "arff":
            raise InputError("Name the column that holds the classes, with target.")
        _refuse_past_limit(source.table.rows, "rows", settings.max_rows)
        _refuse_past_limit(len(names) - 1, "columns", settings.max_columns)
        return source.table.to_arrow(), find_column(target, names) if target else names[-1]


def _refuse_past_limit(count: int, unit: str, limit: int, when: str = "") -> None:
    if count > limit:
        raise InputError(
            f"The table has {count:,} {unit}{when}, and the study's limit is {limit:,}, because "
            f"it fits hundreds of models. Give it fewer, or raise max_{unit}."
        )


def _encode(
    name: str, rows: pa.Table, target: str, wanted: str, settings: StudySettings
) -> StudyTable:
    most_classes = Settings().max_classes
    classes = count_classes(BlockTable.from_arrow(rows), target, most_classes, thread_map(1))
    positive = _positive_class(classes, wanted)
    codes = classes.codes(rows[target])
    labelled = classes.labelled(codes)
    y = (codes[labelled] == positive).astype(int)
    _refuse_unfit_counts(y, settings.folds)

    columns = []
    left_out = []
    for column in rows.column_names:
        if column == target:
            continue
        encoded = [] if column in settings.drop else _encode_column(column, rows)
        varying = [part[labelled] for part in encoded if len(np.unique(part[labelled])) > 1]
        columns += varying
        if not varying:
            left_out.append(column)
    if not columns:
        raise InputError("No column is left to learn from: each is constant, an ID or free text.")
    _refuse_past_limit(len(columns), "columns", settings.max_columns, " after encoding")
    X = np.column_stack(columns).astype(float)
    return StudyTable(name, X, y, classes.names[positive], left_out)


def _positive_class(classes: Classes, wanted: str) -> int:
    if wanted in classes.names:
        return classes.names.index(wanted)
    if wanted or len(classes.names) > 2:
        raise InputError(
            f"The target {classes.column!r} has the classes {quoted(classes.names)}. The study "
            "scores one against the rest: name one of them with positive."
        )
    return int(classes.counts.argmin())


def _refuse_unfit_counts(y: Ints, folds: int) -> None:
    rarer = np.bincount(y).min()
    least = max(folds, LEAST_CLASS_ROWS)  # each test fold needs a row of either class
    if rarer < least:
        remedy = "Add rows." if rarer < LEAST_CLASS_ROWS else "Lower folds."
        raise InputError(
            f"The rarer class has {rarer} rows, and {folds} folds need {least}. {remedy}"
        )
    if 2 * rarer == len(y):
        raise InputError("Both classes have as many rows, so there is no sampling to compare.")


def _encode_column(name: str, rows: pa.Table) -> list[Floats | Flags]:
    """The matrix's columns for one of the table's. IDs and free text give none."""
    role, reason = infer_role(name, as_array(rows[name]), len(rows), terms=2)
    column = Column(name, role, reason)
    if not column.feature:
        return []
    encoded = Features(rows, [column]).indicators(rows, name, MOST_CATEGORIES)
    if (np.abs(encoded[0]) > LARGEST_NUMBER).any():
        raise InputError(
            f"Column {name!r} holds an infinite value, or one above {LARGEST_NUMBER:g}. "
            "Replace it or empty the cell."
        )
    return encoded
