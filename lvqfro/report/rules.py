"""A version's main rules, as If-Then sentences with true counts. Quick to import."""

from itertools import chain, islice, zip_longest
from typing import Literal, TypeVar

from pydantic import TypeAdapter

from lvqfro.errors import InputError
from lvqfro.report.wording import counted, inline, percent, some
from lvqfro.storage import Location
from lvqfro.versions import Version
from lvqfro.versions.profile import read_records
from lvqfro.versions.record import Record

RULES_FILE = "main-rules.json"
# What is passed around, such as the report, describes no fewer real rows than this at once.
LEAST_SHARED_ROWS = 5

Item = TypeVar("Item")


class Condition(Record):
    column: str
    kind: Literal["range", "category", "null"]
    term: str  # the category, or the fuzzy terms that the range spans, such as "low to high"
    # A range's printed bounds, both included. One that the text leaves out is the column's own.
    low: float | None = None
    high: float | None = None
    text: str  # what follows the column's name, such as ">= 5.91"
    source_share: float = 0.0  # of the counted rows, those that meet this condition alone

    def __str__(self) -> str:
        return f"{inline(self.column)} {self.text}"


class ReadableRule(Record):
    """A short rule that sets a class apart, or one stored rule in full."""

    target: str
    label: str
    conditions: list[Condition]
    counted_rows: int  # the source's rows, or for a stored rule the version's real rows
    matching_rows: int  # those that meet all conditions
    real_rows: int  # those that are also of this class
    base_rate: float  # the class's share of the counted rows
    new_rows: int  # the class's new rows that meet a short rule, or that a stored rule made
    weight: float  # real_rows / matching_rows for a short rule, or a stored rule's own weight
    rule: int | None = None  # a stored rule's number in rules.parquet

    @property
    def rate(self) -> float:
        return self.real_rows / max(self.matching_rows, 1)

    @property
    def finding(self) -> str:
        return (
            f"{counted(self.matching_rows, 'row meets', 'rows meet')} this, and "
            f"{counted(self.real_rows, 'is', 'are')} of this class: "
            f"{percent(self.rate)}, against {percent(self.base_rate)} overall"
        )

    def __str__(self) -> str:
        stored = (
            f", among the version's {counted(self.counted_rows, 'real row')}; "
            f"stored rule {self.rule}, which made {counted(self.new_rows, 'new row')}"
        )
        return (
            f"IF {' AND '.join(map(str, self.conditions))} "
            f"THEN {inline(self.target)} is {inline(self.label)}  "
            f"({self.finding}{stored * (self.rule is not None)})"
        )


_RULES = TypeAdapter(list[ReadableRule])


def write_rules(folder: Location, rules: list[ReadableRule]) -> None:
    (folder / RULES_FILE).write_bytes(_RULES.dump_json(rules, indent=1))


def main_rules(
    version: Version,
    limit: int = 10,
    label: str | None = None,
    all_columns: bool = False,
    least_rows: int = 0,
) -> list[ReadableRule]:
    """The rules that best set the raised classes apart. The classes take turns at the `limit`.

    With `all_columns`, the stored rules that made the most new rows, in full. Each rule holds at
    least `least_rows` real rows of its class: give LEAST_SHARED_ROWS where others will read them.
    """
    classes = sorted(version.manifest.classes, key=lambda count: count.before)
    if label is not None and label not in (labels := [count.label for count in classes]):
        raise InputError(f"There is no class {label!r}. The classes are {some(labels, 20)}.")
    labels = [c.label for c in classes if label in (None, c.label) and c.new_rows]
    if RULES_FILE in version.manifest.files and not all_columns:
        rules = read_records(version.folder / RULES_FILE, _RULES)
    else:
        from lvqfro.report.rule_files import recount  # which loads pyarrow

        rules = recount(version, labels, limit, all_columns)
    rules = [rule for rule in rules if rule.real_rows >= least_rows]
    by_class = [[rule for rule in rules if rule.label == name] for name in labels]
    return sorted(in_turns(by_class, limit), key=lambda rule: labels.index(rule.label))


def in_turns(groups: list[list[Item]], limit: int) -> list[Item]:
    """Each group's first item, then each one's second, and so on."""
    mixed = chain.from_iterable(zip_longest(*groups))
    return list(islice((item for item in mixed if item is not None), limit))
