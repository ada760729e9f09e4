"""Relations as users write them. The text goes through a grammar, and is never run."""

from collections.abc import Sequence

import pyparsing as pp

from lvqfro.errors import InputError, find_column
from lvqfro.synthesis.constraints.kinds import Dependency, Expression, Formula, Operation, Tie

LONGEST = 1_000  # characters
MOST_OPERATIONS = 100  # so that no expression is nested too deeply to evaluate
_MIRRORED = {">": "<", ">=": "<="}


def parse_relation(text: str, names: Sequence[str]) -> Formula | Dependency | Tie:
    """Read `a + b == c`, `a <= b`, `a -> b` or `a ~ b, c`. Backticks quote a name."""
    operations = sum(text.count(sign) for sign in "+-*/")
    if len(text) > LONGEST or operations > MOST_OPERATIONS:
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
        return Tie(left, (right, *more), looseness=0)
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
        operands = pp.And([operand, pp.ZeroOrMore(pp.one_of(signs) + operand)])
        return operands.set_parse_action(_fold)

    name = pp.QuotedString("`") | pp.Regex(r"[^\W\d][\w.]*")
    name.set_parse_action(lambda tokens: find_column(tokens[0], names))
    number = pp.common.fnumber.copy()

    expression = pp.Forward()
    in_parentheses = pp.Suppress("(") + expression + pp.Suppress(")")
    term = chain(name | number | in_parentheses, "* /")
    expression <<= chain(term, "+ -")

    dependency = name + "->" + name
    tie = name + "~" + pp.DelimitedList(name)
    comparison = expression + pp.one_of("<= < >= > == != =") + expression
    return dependency | tie | comparison


def _fold(tokens: pp.ParseResults) -> list[Expression]:
    """Nest alternating operands and signs from the left, so that a - b - c is (a - b) - c."""
    expression: Expression = tokens[0]
    for sign, operand in zip(tokens[1::2], tokens[2::2], strict=True):
        expression = Operation(expression, sign, operand)
    return [expression]
