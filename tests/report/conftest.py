import numpy as np
import pyarrow as pa
import pytest

from tests.report.tables import HOSTILE_COLUMN, HOSTILE_LABEL, LONELY_CITY, publish


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """The second version of a table with odd types and names, a one-row class and a drift."""
    folder, rng, rows = tmp_path_factory.mktemp("mixed"), np.random.default_rng(0), 600
    labels = np.array(["common"] * 459 + [HOSTILE_LABEL] * 100 + ["late"] * 40 + ["lonely"])
    hostile, late = labels == HOSTILE_LABEL, labels == "late"
    net, tax = rng.integers(0, 900, rows), rng.integers(0, 90, rows)
    seconds = 1_600_000_000 + rng.integers(0, 10**7, rows) + late * 3 * 10**7
    columns = {
        "id": np.arange(rows),
        HOSTILE_COLUMN: rng.normal(size=rows) + 5 * hostile,
        "when": pa.array(seconds * 10**9, pa.timestamp("ns", "Europe/Zurich")),
        "amount": np.where(rng.random(rows) < 0.5, 0, rng.normal(size=rows).round(2)),
        "gaps": pa.array(rng.normal(size=rows).astype("f4"), mask=rng.random(rows) < 0.3),
        "city": [*rng.choice(["Oslo", "zero", "<b>Rome</b>"], rows - 1), LONELY_CITY],
        "net": net,
        "tax": tax,
        "gross": net + tax,
        "secret": rng.random(rows),
        "y": labels,
    }
    settings = {
        "roles": ["secret=drop"],
        "method": "joint",
        "find_time": False,
        "accept_source_change": True,
    }
    publish(folder, columns | {"drifting": rng.normal(size=rows)}, seed=1, **settings)
    return publish(folder, columns | {"drifting": rng.normal(1, size=rows)}, **settings)
