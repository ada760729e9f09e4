"""Small tables whose target is a number."""

import numpy as np
import pandas as pd


def claims(rows=800, seed=0):
    """Amounts in cents with a long tail, which the first two columns and the region drive."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows)).round(3)
    region = rng.choice(["north", "south", "east"], rows)
    amount = 100 * np.exp(0.7 * a + 0.3 * b + 0.4 * (region == "east") + rng.normal(0, 0.4, rows))
    ids = [f"C{seed}-{row}" for row in range(rows)]
    return pd.DataFrame(
        {"claim_id": ids, "a": a, "b": b, "c": c, "region": region, "amount": amount.round(2)}
    )


def apart(table):
    return table.drop(columns="amount"), table["amount"]
