"""A version's main rules, as If-Then sentences in the source's units."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from pydantic import BaseModel, ConfigDict

from lvqfro.errors import InputError
from lvqfro.report.conditions import Condition, describe
from lvqfro.report.covering import Covering, Group
from lvqfro.report.rule_files import Array, StoredRules, read_rules
from lvqfro.report.wording import counted, short, some
from lvqfro.versions import Version

# What is passed around, such as the report, describes no fewer real rows than this at once.
LEAST_SHARED_ROWS = 5


class ReadableRule(BaseModel):
    """One stored rule or, when shortened, all that meet its conditions and no earlier rule's."""

    model_config = ConfigDict(frozen=True)

    target: str
    label: str
    conditions: list[Condition]
    rule: int  # in rules.parquet: the number of the one with the most real rows
    rules: int  # how many stored rules this stands for
    weight: float  # their mean, by real rows. It is earned by all their conditions, not these few.
    real_rows: int  # the parents of their new rows
    new_rows: int

    def __str__(self) -> str:
        alike = f" and {self.rules - 1:,} alike, mean" if self.rules > 1 else ","
        return (
            f"IF {' AND '.join(map(str, self.conditions))} "
            f"THEN {short(self.target)} is {short(self.label)}  "
            f"(rule {self.rule}{alike} weight {self.weight:.3g}, "
            f"{counted(self.new_rows, 'new row')} from {counted(self.real_rows, 'real row')})"
        )


def main_rules(
    version: Version,
    limit: int = 10,
    label: str | None = None,
    all_columns: bool = False,
    least_rows: int = 1,
) -> list[ReadableRule]:
    """The rules that say most about the raised classes, which take turns at the `limit`.

    With `all_columns`, the stored rules that made the most new rows, in full. Each rule has at
    least `least_rows` real rows: give LEAST_SHARED_ROWS where others will read them.
    """
    manifest = version.manifest
    labels = [count.label for count in manifest.classes]
    if label is not None and label not in labels:
        raise InputError(f"There is no class {label!r}. The classes are {some(labels, 20)}.")
    stored = read_rules(version)
    ends = np.cumsum([count.rules for count in manifest.classes])

    def of_class(place: int) -> Iterator[ReadableRule]:
        count = manifest.classes[place]
        numbers = np.arange(len(stored.weights))[ends[place] - count.rules : ends[place]]
        if all_columns:
            groups = _in_full(stored, numbers[stored.real_rows[numbers] >= least_rows])
        else:
            groups = Covering(stored, count.label, numbers, least_rows).groups()
        for group in groups:
            yield _readable(stored, manifest.target, count.label, group)

    places = [place for place, name in enumerate(labels) if label in (None, name)]
    places.sort(key=lambda place: manifest.classes[place].before)
    turns = _in_turns([of_class(place) for place in places])
    order = {labels[place]: rank for rank, place in enumerate(places)}
    return sorted(islice(turns, limit), key=lambda rule: order[rule.label])


def _in_turns(sources: list[Iterator[ReadableRule]]) -> Iterator[ReadableRule]:
    """Lazily, so that no class is searched unless its turn comes."""
    while sources:
        source = sources.pop(0)
        if rule := next(source, None):
            sources.append(source)
            yield rule


def _in_full(stored: StoredRules, numbers: Array) -> Iterator[Group]:
    for number in numbers[np.argsort(-stored.new_rows[numbers], kind="stable")]:
        yield Group(list(enumerate(stored.terms[number].tolist())), np.array([number]))


def _readable(stored: StoredRules, target: str, label: str, group: Group) -> ReadableRule:
    real_rows = stored.real_rows[group.rules]
    return ReadableRule(
        target=target,
        label=label,
        conditions=[
            describe(stored.columns[column], label, stored.texts[term])
            for column, term in group.conditions
        ],
        rule=int(group.rules[real_rows.argmax()]),
        rules=len(group.rules),
        weight=float(np.average(stored.weights[group.rules], weights=real_rows)),
        real_rows=int(real_rows.sum()),
        new_rows=int(stored.new_rows[group.rules].sum()),
    )
