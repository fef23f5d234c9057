import pytest
from structlog.testing import capture_logs

from cdrisk.contracts.settings import Settings
from cdrisk.models.registry import POINTER, Registry
from cdrisk.wiring.live import LiveEngine
from tests.toy_models import WBC, publish_toy


@pytest.fixture
def registry(tmp_path):
    made = Registry(tmp_path)
    for name in ("lost", "other"):
        publish_toy(made, name, [WBC], [0.01])
    return made


def state(engine):
    engine.refresh()
    refused = next(family for family in engine.collect() if family.name == "cdrisk_model_refused")
    return {model.ref.name for model in engine.current.models}, [
        one.labels["model"] for one in refused.samples if one.value
    ]


def test_a_model_whose_pointer_is_removed_serves_on_and_is_reported_until_it_is_back(registry):
    engine = LiveEngine(Settings(registry=registry.root))
    (registry.root / "lost" / POINTER).unlink()
    with capture_logs() as logs:
        assert state(engine) == state(engine) == ({"lost", "other"}, ["lost"])
    assert [(line["log_level"], line["model"]) for line in logs] == [("error", "lost")]
    registry.promote("lost", "1")
    assert state(engine) == ({"lost", "other"}, [])
    registry.rollback("lost")
    assert state(engine) == ({"other"}, [])


def test_a_process_that_starts_without_a_pointer_reports_the_model_but_not_one_that_is_only_inactive(registry):
    publish_toy(registry, "retired", [WBC], [0.01])
    publish_toy(registry, "candidate", [WBC], [0.01], promote=False)
    registry.rollback("retired")
    (registry.root / "lost" / POINTER).unlink()
    with capture_logs() as logs:
        engine = LiveEngine(Settings(registry=registry.root))
    assert [line["model"] for line in logs if line["log_level"] == "error"] == ["lost"]
    assert state(engine) == ({"other"}, ["lost"])
    registry.rollback("lost")
    assert state(engine)[1] == []
