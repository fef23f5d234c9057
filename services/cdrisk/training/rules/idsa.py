"""The severity rule of the 2017 IDSA/SHEA guideline is published like any other model."""

from datetime import timedelta

from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.clinical.severity import HIGH_CREATININE, HIGH_WBC
from cdrisk.clinical.spans import EPISODE, LEAD_IN
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import GoldenRow, Manifest
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.base.graph import Graph
from cdrisk.training.cards.card import rule_card
from cdrisk.training.learners.idsa_rule import Severe

_HOUR = timedelta(hours=1)
EPISODE_PEAK = {"pick": "peak", "hours_before": LEAD_IN / _HOUR, "hours_after": EPISODE / _HOUR}
FULMINANT = "labs cannot exclude fulminant disease: look for shock, ileus and megacolon"
_GOLDEN = {(14.99, 1.5): 0, (15.0, 0.8): 1, (6.0, 1.51): 1, (30.0, 3.0): 1}
_USE = (
    "To say whether an adult's episode meets the guideline's laboratory criteria for severe CDI. The worst values "
    "count, so that treatment does not lower the label. One criterion is enough, even if the other value is missing."
)
_LIMITS = [
    "It is a definition and not a prediction. The card of cdi-severity-formula shows how well it foretells outcomes.",
    "Chronic kidney disease raises creatinine, and chemotherapy lowers WBC, whatever the infection does.",
]


def idsa_manifest() -> Manifest:
    return Manifest(
        name="idsa-severity",
        description=(
            f"Severe CDI by the IDSA/SHEA guideline: WBC of {HIGH_WBC} or more, or creatinine above {HIGH_CREATININE}."
        ),
        evidence="guideline",
        question="idsa-severity",
        rank=10,
        applies="episode",
        adults_only=True,
        inputs=[
            LabInput.model_validate({"analyte": WBC, "unit": "10*9/L", **EPISODE_PEAK}),
            LabInput.model_validate({"analyte": CREATININE, "unit": "mg/dL", **EPISODE_PEAK}),
        ],
        monotone=True,
        labels=["non-severe", "severe"],
        threshold=0.5,
        alert_labels=["severe"],
        formula=f"wbc >= {HIGH_WBC} or creatinine > {HIGH_CREATININE}",
        caveats=[FULMINANT],
        caveat_rules=["colonisation", "creatinine-alone", "low-wbc"],
        provenance={"credit": "McDonald et al., Clinical Infectious Diseases 2018 (IDSA/SHEA 2017 update), Table 1"},
        metrics={"summary": "The guideline's own rule: nothing was fitted."},
        golden=[GoldenRow(features=list(row), scores=[score]) for row, score in _GOLDEN.items()],
    )


def idsa_graph() -> bytes:
    graph = Graph(2)
    return graph.finish(*Severe().emit(graph.features))


def build(registry: Registry) -> Manifest:
    manifest = idsa_manifest()
    return registry.publish(manifest, idsa_graph(), {CARD: rule_card(manifest, _USE, _LIMITS)})
