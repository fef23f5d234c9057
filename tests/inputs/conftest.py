import pytest

from cdrisk.models.registry import Registry
from tests.inputs.patients import risks_of
from tests.support import DAY_0
from tests.toy_models import publish_toy


@pytest.fixture
def toy(tmp_path):
    def publish(weights, **fields):
        """The model adds up its inputs by their weights, and is `high` from 0.5. It gives the risk of 1 March."""
        publish_toy(Registry(tmp_path), "toy", list(weights), list(weights.values()), **fields)

        def score(*events, **options):
            risks = risks_of(*events, registry=tmp_path, **options)
            [risk] = [one for one in risks if any(item.collected_at == DAY_0 for item in one.basis)]
            return risk

        return score

    return publish
