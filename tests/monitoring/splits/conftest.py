import pytest

from tests.monitoring.splits.nights import Nights


@pytest.fixture
def night(tmp_path):
    return Nights(tmp_path)
