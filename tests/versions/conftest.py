import pytest

from lvqfro.versions import Store


@pytest.fixture
def store(output):
    """An empty output on local disk, then in a bucket."""
    return Store(output)


@pytest.fixture
def local(tmp_path):
    return Store(tmp_path / "out")


@pytest.fixture
def interrupt(monkeypatch):
    """Put `action(proceed)` in place of the next call of a method on a matching location."""

    def install(store, method, where, action):
        kind = type(store.root)
        original = getattr(kind, method)

        def replacement(location, *arguments):
            if where not in str(location).removeprefix(str(store.root)):
                return original(location, *arguments)
            monkeypatch.setattr(kind, method, original)
            return action(lambda: original(location, *arguments))

        monkeypatch.setattr(kind, method, replacement)

    return install
