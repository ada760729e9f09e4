"""Customers whose static columns tell them apart only together, and columns that look like IDs."""

import numpy as np
import pandas as pd

DAILY = 150
NO_SEARCH = {"validation_share": 0, "find_group": False}
# Each differs in every row, as an ID does, but an edited row does not keep its value.
FALSE_IDS = {
    "comment": lambda rows, rng: [f"Visit {row} cost {cost}" for row, cost in rows.m0.items()],
    "export_id": lambda rows, rng: [rng.bytes(8).hex() for _ in rows.index],
    "row_id": lambda rows, rng: np.arange(len(rows)),
    "revision_id": lambda rows, rng: [f"{row}-{cost}" for row, cost in rows.m0.items()],
    "row_key": lambda rows, rng: [f"{row}-{cost}" for row, cost in rows.m0.items()],
    "updated_at": lambda rows, rng: 17 * 10**11 + rows.index * 10**6 + (100 * rows.m0).astype(int),
    "line": lambda rows, rng: np.arange(len(rows)),
    "column_1": lambda rows, rng: np.arange(len(rows)),
}


def metrics(rows, columns, rng):
    """Amounts and counts, which rank above and between the static columns."""
    kinds = [lambda: rng.lognormal(4, 1, rows).round(2), lambda: rng.poisson(12, rows)]
    return pd.DataFrame({f"m{n}": kinds[n % 2]() for n in range(columns)}, dtype=float)


def customers(rows, columns, rng):
    return metrics(rows, columns, rng).assign(
        age=rng.integers(18, 80, rows),
        region=rng.choice([*"NESWC"], rows),
        plan=rng.choice(["free", "basic", "pro"], rows),
        signup=rng.integers(0, 1500, rows),
        y=(rng.random(rows) < 0.1).astype(int),
    )


def refresh(table, rows, rng):
    names = list(table.filter(regex=r"^m\d"))
    table.loc[rows, names] = metrics(len(rows), len(names), rng).to_numpy()


def visits(columns, rng):
    """Only age, region and plan are left of a customer whose measurements are all new."""
    table = customers(15 * DAILY, columns, rng).drop(columns="signup")
    return table.assign(day=table.index // DAILY)


def window(table, first_day):
    return table[table.day.between(first_day, first_day + 9)].sort_values("day", kind="stable")


def coarse_customers(rows, rng):
    """So few values that a row often equals one other by chance."""
    return customers(rows, 0, rng).assign(signup=rng.integers(0, 6, rows), customer_id=range(rows))
