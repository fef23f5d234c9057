import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.acls import USERS
from tests.services import Pipeline
from tests.support import lacking
from tests.toy_models import toy_registry
from tools.kafka.broker import Broker, missing_tools
from tools.kafka.cluster import Cluster

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("CDRISK_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()


# A test that needs any of these starts a server or reads public data, so `make quick` leaves it out.
SLOW_FIXTURES = {"_kafka_tools", "cohorts", "samples"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for name in os.environ:
        if name.startswith("CDRISK_") and not name.startswith("CDRISK_TEST_"):
            monkeypatch.delenv(name)


def data_folder(name):
    if not (DATA / name).is_dir():
        lacking(f"the public {name} are absent: set CDRISK_TEST_DATA to the folder that holds {name}/")
    return DATA / name


@pytest.fixture(scope="session")
def cohorts():
    return data_folder("cohorts")


@pytest.fixture(scope="session")
def samples():
    return data_folder("samples")


@pytest.fixture(scope="session")
def _kafka_tools():
    if missing := missing_tools():
        lacking(f"Apache Kafka needs Java 17 and Maven, and these are absent: {', '.join(missing)}")


@pytest.fixture(scope="session")
def new_broker(_kafka_tools, tmp_path_factory):
    """Makes an Apache Kafka node that is not started yet."""
    return lambda **options: Broker(tmp_path_factory.mktemp("kafka"), **options)


@pytest.fixture(scope="module")
def cluster(_kafka_tools, tmp_path_factory):
    """Three nodes with an authorizer, and a user for each documented role."""
    with Cluster(tmp_path_factory.mktemp("cluster"), USERS) as running:
        yield running


@pytest.fixture(scope="session")
def broker(new_broker):
    with new_broker() as running:
        yield running


@pytest.fixture
def pipeline(broker, tmp_path):
    with closing(Pipeline(broker.bootstrap, tmp_path)) as made:
        yield made


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """A registry of made-up models, which no test may change."""
    return toy_registry(tmp_path_factory.mktemp("toys"))
