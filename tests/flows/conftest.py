import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.flows.helpers import write_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "patients.csv")


@pytest.fixture
def used_home(prefect_server, tmp_path):
    """A Prefect home whose database exists already, which saves its migrations."""
    shared, home = Path(os.environ["PREFECT_HOME"]), tmp_path / "home"
    home.mkdir()
    with (
        closing(sqlite3.connect(shared / "prefect.db")) as source,
        closing(sqlite3.connect(home / "prefect.db")) as copy,
    ):
        source.backup(copy)
    return home
