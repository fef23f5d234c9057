import pytest
from threadpoolctl import threadpool_limits

from cdrisk.models.registry import Registry
from tests.training.made_up import write_cohort


@pytest.fixture(autouse=True)
def _one_core():
    with threadpool_limits(1):
        yield


@pytest.fixture
def recipe(tmp_path):
    return write_cohort(tmp_path / "cohort")


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path / "registry")
