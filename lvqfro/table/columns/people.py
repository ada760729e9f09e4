"""Whether a column names people, however few they are and however many rows each has."""

import re

import pyarrow as pa

from lvqfro.table.columns.names import ColumnName
from lvqfro.table.values import as_numbers, is_number, is_text

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^\W\d_]{2,}")
_GIVEN_NAMES = (
    "adam|ahmed|alex|ali|alice|amir|amy|ana|andrea|andreas|andrew|ann|anna|anne|antonio|barbara|ben"
    "|bob|brian|carla|carlos|carmen|carol|chen|chris|clara|dan|daniel|david|elena|elizabeth|emily"
    "|emma|eric|eva|fatima|frank|george|giovanni|grace|hannah|hans|helen|hiroshi|ivan|jack|james|jan"
    "|jane|jean|jennifer|jessica|john|jose|joseph|juan|julia|karen|kevin|laura|lena|li|linda|lisa"
    "|luca|lucas|luis|marco|maria|marie|mark|martin|mary|max|mia|michael|mohammed|nina|noah|olga"
    "|olivia|omar|patricia|paul|pedro|peter|pierre|priya|raj|richard|robert|rosa|sam|sara|sarah"
    "|sofia|sophie|stefan|steven|susan|thomas|tom|wei|william|yuki"
)
_PERSONS_NAME = re.compile(rf"(?i)({_GIVEN_NAMES})( \D+)?|\D+, ({_GIVEN_NAMES})\b\D*")
COMMON_NAME_SHARE = 0.25  # of a column's names. The list above holds only the commonest
LEAST_NAMES = 3
TESTED_VALUES = 1_000


def names_people(name: ColumnName, distinct: pa.Array, few: int) -> bool:
    """Whether the column's name or its `distinct` values show that it names people.

    Under a name such as customer, up to `few` values are more likely kinds, such as "returning".
    """
    if len(distinct) <= 2:
        return False  # a flag, such as has_user_id
    if name.identifies_someone:
        return True
    may_be_keys = is_text(distinct.type) or (_are_whole(distinct) and not name.may_measure_someone)
    if name.is_someone and may_be_keys and len(distinct) > few:
        return True
    if not is_text(distinct.type):
        return False
    values = distinct[:TESTED_VALUES].to_pylist()
    emails = list(filter(_EMAIL.fullmatch, values))
    if 2 * len(emails) > len(values):
        return True
    persons = list(filter(_PERSONS_NAME.fullmatch, values))
    # Mark I and Mark II are no people, so the names must start differently.
    first_words = {text.split()[0] for text in persons}
    return len(persons) >= COMMON_NAME_SHARE * len(values) and len(first_words) >= LEAST_NAMES


def _are_whole(values: pa.Array) -> bool:
    return is_number(values.type) and not (as_numbers(values) % 1).any()
