"""From a finished study to a version in the registry."""

from cdrisk.contracts.manifest import Manifest
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.cards.card import model_card
from cdrisk.training.evaluation.results import Study
from cdrisk.training.exporting.export import export

# Models that learn from no cohort. Each module has `build(registry)`.
RULES = {"idsa-severity": "cdrisk.training.rules.idsa", "ribotype-peaks": "cdrisk.training.rules.ribotype_peaks"}


def publish(study: Study, registry: Registry) -> Manifest:
    exported = export(study)
    return registry.publish(exported.manifest, exported.graph, {CARD: model_card(study, exported)})
