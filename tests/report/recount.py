"""A second opinion on printed rules: their text becomes SQL, which DuckDB runs on the source."""

import re

import duckdb

FINDING = re.compile(
    r"([\d,]+) rows? meets? this, and ([\d,]+) (?:is|are) of this class: "
    r"([\d.]+)%, against ([\d.]+)% overall"
)


def quoted(text, mark):
    return mark + text.replace(mark, 2 * mark) + mark


def as_sql(column, text):
    """DuckDB reads each quoted bound in the type of its column."""
    name = quoted(column, '"')
    if text in ("is empty", "is not empty"):
        return f"{name} {text.replace('empty', 'null')}"
    operator, value = text.split(" ", 1)
    first, _, last = (quoted(part, "'") for part in value.replace("$", "").partition(" to "))
    if " to " in value:
        return f"{name} between {first} and {last}"
    return f"{name} {operator.replace('is', '=')} {first}"


def count(table, *tests):
    ((rows,),) = duckdb.sql(f"select count(*) from {table} where {' and '.join(tests)}").fetchall()
    return rows


def check_rule(rule, table):
    """The figures that a rule prints are those of the table."""
    tests = [as_sql(condition.column, condition.text) for condition in rule.conditions]
    of_class = as_sql(rule.target, f"is {rule.label}")
    rows, ours, total = count(table, *tests), count(table, *tests, of_class), count(table, "true")
    printed = [float(figure.replace(",", "")) for figure in FINDING.search(str(rule)).groups()]
    assert printed[:2] == [rows, ours], str(rule)
    assert abs(printed[2] - 100 * ours / rows) <= 0.051
    assert abs(printed[3] - 100 * count(table, of_class) / total) <= 0.051
    assert rule.conditions[0].source_share == count(table, tests[0]) / total
    return printed
