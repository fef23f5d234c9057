"""From a finished study to a version in the registry."""

from cdrisk.contracts.manifest import Manifest
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.cards.card import model_card
from cdrisk.training.evaluation.results import Study
from cdrisk.training.export.export import export


def publish(study: Study, registry: Registry) -> Manifest:
    exported = export(study)
    return registry.publish(exported.manifest, exported.graph, {CARD: model_card(study, exported)})
