import os

import pytest
from hypothesis import HealthCheck, settings

from lvqfro.telemetry import TELEMETRY_OFF

os.environ.update(TELEMETRY_OFF, AWS_EC2_METADATA_DISABLED="true")
# The workers already use every core, and idle threads of these libraries spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

pytest_plugins = ["tests.postgres", "tests.s3", "tests.services"]


@pytest.fixture
def small_pool(monkeypatch):
    """For tests of large tables that are not about the teacher, which takes most of their time."""
    monkeypatch.setattr("lvqfro.synthesis.guided.pool.POOL_ROWS", 3_000)


@pytest.fixture(scope="module", autouse=True)
def _small_teacher(request):
    """The teacher takes most of a run. Modules that are about its quality set FULL_TEACHER."""
    from lvqfro.synthesis.guided import judge, teacher

    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "FULL_TEACHER", os.environ.get("LVQFRO_FULL_TEACHER")):
            patch.setattr(teacher, "MEMBERS", {"shallow": {"num_leaves": 8, "min_data_in_leaf": 3}})
            patch.setattr(teacher, "GENTLE_MEMBERS", {})
            patch.setattr(teacher, "LINEAR_CELLS", 0)
            patch.setattr(judge, "ROUNDS", 10)
        yield


@pytest.fixture(scope="module")
def quick_teacher():
    """A teacher for any table, so that tiny tables run guided and not joint."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lvqfro.synthesis.methods.TEACHER_TABLE_ROWS", 0)
        patch.setattr("lvqfro.synthesis.methods.TEACHER_CLASS_ROWS", 2)
        yield
