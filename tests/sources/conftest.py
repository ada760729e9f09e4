import itertools

import pytest

from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.storage import locate


@pytest.fixture
def opened(tmp_path_factory):
    """Opens an address, with keywords as settings."""

    def open_with(address, target="y", secrets=None, **settings):
        staging = locate(tmp_path_factory.mktemp("staging"))
        return open_source(address, target, Settings(**settings), staging, secrets or {})

    return open_with


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes as a new file."""
    count = itertools.count()

    def save(content, suffix=".csv"):
        path = tmp_path / f"table{next(count)}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(opened, saved):
    """The Arrow table that a file with this content gives."""

    def read_content(content, suffix=".csv", **settings):
        return opened(saved(content, suffix), **settings).table.to_arrow()

    return read_content
