"""The target's classes: counting them, and refusing targets that are not classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError, quoted
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.target import Target
from lvqfro.table.values import Values, is_number, is_scalar, plain

NULL_WORDS = {"?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
MOST_FRACTIONAL_CLASSES = 5  # more numbers than this, some with fractions, are a measurement
ALWAYS_FEW_CLASSES = 4  # so many classes are not too many, however few rows there are
MANY_NUMERIC_CLASSES = 30  # more numbers than this, with several rare ones, are a measurement


class NotClasses(InputError):
    """The target's values are too many, or too fine, to be classes."""


@dataclass(frozen=True)
class Classes(Target):
    """Each class is a stratum."""

    def codes(self, cells: Values) -> Ints:
        codes = pc.index_in(plain(cells), self.labels)
        return np.asarray(codes.fill_null(self.no_label).to_numpy())


def no_target(table: BlockTable) -> Classes:
    """A target with no classes, for looking at a table in which no row has a label."""
    rows = np.array([[block.rows] for block in table.blocks])
    return Classes("", rows, pa.array([], pa.string()))


def count_classes(table: BlockTable, target: str, most: int, mapper: Mapper) -> Classes:
    """Count each class in each block. A target with more than `most` labels is refused."""
    kind = table.schema.field(target).type
    if not table.rows:
        raise InputError("The table has no rows.")
    if not is_scalar(kind) and kind != pa.null():
        raise InputError(f"The target {target!r} holds {kind}. Make its values text or numbers.")

    tallies = []
    labels = set[Any]()
    for tally in mapper(partial(_tally, target, most), table.blocks):
        tallies.append(tally)
        labels.update(label for label in tally if label is not None and str(label).strip())
        if len(labels) > most:
            raise NotClasses(
                f"The target {target!r} has more than {most} different values, so it looks like "
                "a measurement or an ID. Name the column that holds the classes, or raise "
                "max_classes."
            )

    ordered = sorted(_without_null_words(labels))
    label_type = plain(pa.array([], kind)).type
    # The counts are (blocks, classes).
    counts = np.array([[tally[label] for label in ordered] for tally in tallies], np.int64)
    unlabelled = np.array([block.rows for block in table.blocks]) - counts.sum(axis=1)
    classes = Classes(target, np.column_stack([counts, unlabelled]), pa.array(ordered, label_type))
    _refuse_unless_classes(classes, most)
    _refuse_spelling_variants(classes)
    return classes


def _without_null_words(labels: set[Any]) -> set[Any]:
    """Leave out words for "no label", unless they are needed to make two classes."""
    real = {label for label in labels if str(label).strip().lower() not in NULL_WORDS}
    are_codes = all(re.fullmatch("(?!YES|NO$|TRUE)[A-Z]{2,4}", str(label)) for label in real)
    if are_codes and "NA" in labels:  # North America, or Namibia
        real.add("NA")
    return real if len(real) > 1 else labels


def _tally(target: str, most: int, block: Block) -> Counter[Any]:
    tally = Counter[Any]()
    for batch in block.batches([target]):
        values, counts = pc.value_counts(plain(batch[target])).flatten()
        tally.update(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
        if len(tally) > 2 * most + 100:  # refused anyway, even allowing for blank labels
            break
    return tally


def _refuse_unless_classes(classes: Classes, most: int) -> None:
    target = classes.column
    labels = classes.labels.to_pylist()
    counts = classes.counts
    if len(labels) < 2:
        found = f"only the class {classes.names[0]!r}" if labels else "no labels"
        raise InputError(f"The target {target!r} has {found}. Rebalancing needs two classes.")

    is_numeric = is_number(classes.labels.type)
    has_fractions = (
        is_numeric
        and len(labels) > MOST_FRACTIONAL_CLASSES
        and any(label != round(label, 0) for label in labels)
    )
    is_mostly_distinct = len(labels) > max(ALWAYS_FEW_CLASSES, counts.sum() / 2)
    if has_fractions or is_mostly_distinct:
        raise NotClasses(
            f"Unknown label type: the target {target!r} has {len(labels)} different values in "
            f"{counts.sum():,} rows, so it looks like a continuous measurement or an ID. "
            "Name the column that holds the classes, or make these values text if they are."
        )

    # A count or an age has a tail of rare values. Stating the number of classes vouches for them.
    rare = (counts <= 2).sum()
    is_vouched_for = len(labels) == most
    if is_numeric and len(labels) > MANY_NUMERIC_CLASSES and rare > 1 and not is_vouched_for:
        raise NotClasses(
            f"Unknown label type: the target {target!r} has {len(labels)} different numbers, and "
            f"{rare} of them have under 3 rows, so it looks like a measurement. Name the column "
            f"that holds the classes, or set max_classes to {len(labels)} if these are classes."
        )


def _refuse_spelling_variants(classes: Classes) -> None:
    target = classes.column
    variants = defaultdict(list)
    for name in classes.names:
        variants[_spelling_aside(name)].append(name)
    for alike in variants.values():
        if len(alike) > 1:
            raise InputError(
                f"The target {target!r} has the labels {quoted(alike)}, which differ only in case, "
                "spaces or punctuation. Spell each class one way."
            )


def _spelling_aside(label: str) -> str:
    """The same for `Not paid`, `not_paid.` and `"not paid "`, but not for `A`, `A+` and `A-`."""
    text = " ".join(unicodedata.normalize("NFKC", label).split()).casefold()
    unquoted = re.sub(r"""^(['"])(.*)\1$""", r"\2", text)
    bare = unquoted.rstrip(" .,;:!。").strip()
    # A hyphen or an underscore counts as a space only between letters.
    return re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", bare) or text
