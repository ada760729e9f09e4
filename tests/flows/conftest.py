import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.flows.helpers import ui_of, write_table


@pytest.fixture(autouse=True)
def plain_stages(request, monkeypatch):
    """Recording the tasks is most of a small run's cost, so only tests marked `tasks` have them."""
    if not request.node.get_closest_marker("tasks"):
        monkeypatch.setattr(sys.modules["lvqfro.flows.rebalance"], "as_task", lambda stage: stage)


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "patients.csv")


@pytest.fixture
def page(prefect_api, browser):
    """A browser that has logged in to the UI as a user does. It must ask for no other host."""
    page, addresses = browser.new_page(viewport={"width": 1400, "height": 1000}), []
    page.set_default_timeout(90_000)
    expect.set_options(timeout=90_000)
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{ui_of(prefect_api)}/v2/login?redirectTo=/variables")
    page.locator("input[type=password]").fill(os.environ["PREFECT_API_AUTH_STRING"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("Logout")).to_be_visible()
    yield page
    assert [a for a in addresses if not a.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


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
