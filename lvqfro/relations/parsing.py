"""Relations as users write them. The text goes through a grammar, and is never run."""

from collections.abc import Sequence
from functools import reduce

import pyparsing as pp

from lvqfro.errors import InputError, find_column
from lvqfro.relations.kinds import Dependency, Expression, Formula, Operation

LONGEST = 1_000
_MIRRORED = {">": "<", ">=": "<="}


def parse_relation(text: str, names: Sequence[str]) -> Formula | Dependency:
    """Read `a + b == c`, `a <= b` or `a -> b`. Backticks quote a name with spaces or signs."""
    if len(text) > LONGEST:
        raise InputError(f"A relation may have {LONGEST:,} characters. Split it up.")
    try:
        left, sign, right = _grammar(names).parse_string(text, parse_all=True)
    except (pp.ParseBaseException, RecursionError):
        raise InputError(
            f"Cannot read the relation {text!r}. Write it like 'a + b == c', 'a <= b' or 'a -> b', "
            "with backticks around a name that has spaces or signs."
        ) from None
    if sign == "->":
        return Dependency(left, right)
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
    return name + "->" + name | total + pp.one_of("<= < >= > == != =") + total


def _fold(found: pp.ParseResults) -> list[Expression]:
    steps = zip(found[1::2], found[2::2], strict=True)
    return [reduce(lambda left, step: Operation(left, *step), steps, found[0])]
