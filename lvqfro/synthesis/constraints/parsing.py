"""Relations as users write them. The text goes through a grammar, and is never run."""

from collections.abc import Sequence
from functools import reduce

import pyparsing as pp

from lvqfro.errors import InputError, find_column
from lvqfro.synthesis.constraints.kinds import Dependency, Expression, Formula, Operation, Tie

LONGEST = 1_000  # characters
MOST_OPERATIONS = 100  # so that no expression is nested too deeply to evaluate
_MIRRORED = {">": "<", ">=": "<="}


def parse_relation(text: str, names: Sequence[str]) -> Formula | Dependency | Tie:
    """Read `a + b == c`, `a <= b`, `a -> b` or `a ~ b, c`. Backticks quote a name."""
    if len(text) > LONGEST or sum(map(text.count, "+-*/")) > MOST_OPERATIONS:
        raise InputError(
            f"A relation may have {LONGEST:,} characters and {MOST_OPERATIONS} operations. "
            "Split it up."
        )
    try:
        left, sign, right, *more = _grammar(names).parse_string(text, parse_all=True)
    except (pp.ParseBaseException, RecursionError):
        raise InputError(
            f"Cannot read the relation {text!r}. Write it like 'a + b == c', 'a <= b' or 'a -> b', "
            "with backticks around a name that has spaces or signs."
        ) from None
    if sign == "~":
        return Tie(left, (right, *more), 0)
    if sign == "->":
        return Dependency(left, right, declared=True)
    if sign in _MIRRORED:
        left, sign, right = right, _MIRRORED[sign], left
    comparison = Formula(left, "==" if sign == "=" else sign, right)
    if not comparison.columns:
        raise InputError(f"The relation {text!r} names no column.")
    return comparison


def _grammar(names: Sequence[str]) -> pp.ParserElement:
    def chain(operand: pp.ParserElement, signs: str) -> pp.ParserElement:
        return pp.And([operand, pp.ZeroOrMore(pp.one_of(signs) + operand)]).set_parse_action(_fold)

    name = pp.QuotedString("`") | pp.Regex(r"[^\W\d][\w.]*")
    name.set_parse_action(lambda found: find_column(found[0], names))
    number = pp.common.fnumber.copy()
    total = pp.Forward()
    total <<= chain(
        chain(name | number | pp.Suppress("(") + total + pp.Suppress(")"), "* /"), "+ -"
    )
    tie = name + "~" + pp.DelimitedList(name)
    return name + "->" + name | tie | total + pp.one_of("<= < >= > == != =") + total


def _fold(found: pp.ParseResults) -> list[Expression]:
    steps = zip(found[1::2], found[2::2], strict=True)
    return [reduce(lambda left, step: Operation(left, *step), steps, found[0])]
