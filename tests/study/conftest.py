import numpy as np
import pandas as pd
import pytest

from lvqfro.study import StudySettings


@pytest.fixture
def quick():
    return StudySettings(folds=2, repeats=1, granularities=[5], n_jobs=1, target="churn")


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    churn = np.arange(80) % 5 == 0
    return pd.DataFrame(
        {
            "customer_id": np.arange(80),
            "spend": np.where(np.arange(80) % 7 == 0, np.nan, rng.normal(size=80) + 2 * churn),
            "plan": rng.choice(["basic", "plus", "pro"], 80),
            "member": rng.random(80) < 0.5,
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 900, 80).astype("m8[D]"),
            "note": [f"called about case {n}" for n in range(80)],
            "churn": np.where(churn, "yes", "no"),
        }
    )


@pytest.fixture
def save(tmp_path):
    def saved(frame, name="customers.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return str(tmp_path / name)

    return saved
