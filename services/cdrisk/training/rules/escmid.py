"""The severity rule of the 2021 ESCMID guideline. It ships inactive, as it needs temperatures and earlier results."""

import math

import numpy as np

from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import AnyInput, GoldenRow, Manifest
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.base.graph import Graph
from cdrisk.training.cards.card import rule_card
from cdrisk.training.rules.idsa import EPISODE_PEAK, FULMINANT

FEVER, HIGH_WBC, HIGH_RATIO = 38.5, 15, 1.5

_GOLDEN = {(38.5, 15.0, 1.5): 0, (38.51, 6.0, 1.0): 1, (37.0, 15.01, 1.0): 1, (37.0, 6.0, 1.51): 1, (40, 30, 3): 1}
_USE = (
    "To say whether an adult's episode meets the ESCMID guideline's criteria for severe CDI. The worst values count, "
    "so that treatment does not lower the label. One criterion is enough, even if the other values are missing. "
    "Non-severe needs all three: a temperature, a WBC, and a creatinine with its baseline."
)
_LIMITS = [
    "It is a definition and not a prediction, and has not been tested against outcomes here.",
    "The guideline takes the values at presentation. This takes the peaks of the whole episode, so a later fever of "
    "another cause also counts.",
    "The guideline means core temperature. This takes a temperature from any site as it is charted.",
    "The guideline does not define the baseline. This takes the lowest creatinine of the last 7 days or the median of "
    "days 8 to 60, whichever is lower, and leaves out the 48 hours before the opening test.",
    "The guideline's findings on imaging, and its class of severe-complicated disease, are not assessed.",
]


def _criterion(analyte: str, unit: str, limit: float) -> AnyInput:
    """Only the side of the limit matters, so a bound such as >100 is as good as a value."""
    step = limit, math.nextafter(limit, math.inf)
    fields = {"analyte": analyte, "unit": unit, "ratio_to_baseline": analyte == CREATININE, "held_within": step}
    return LabInput.model_validate(fields | EPISODE_PEAK)


def escmid_manifest() -> Manifest:
    return Manifest(
        name="escmid-severity",
        description=(
            f"Severe CDI by the ESCMID guideline: temperature above {FEVER} °C, WBC above {HIGH_WBC}, "
            f"or creatinine above {HIGH_RATIO} times its baseline."
        ),
        evidence="guideline",
        question="escmid-severity",
        rank=10,
        applies="episode",
        adults_only=True,
        inputs=[
            _criterion("temperature", "Cel", FEVER),
            _criterion(WBC, "10*9/L", HIGH_WBC),
            _criterion(CREATININE, "mg/dL", HIGH_RATIO),
        ],
        monotone=True,
        labels=["non-severe", "severe"],
        threshold=0.5,
        alert_labels=["severe"],
        formula=f"temperature > {FEVER} or wbc > {HIGH_WBC} or creatinine_ratio > {HIGH_RATIO}",
        caveats=[FULMINANT],
        caveat_rules=["colonisation", "low-wbc"],
        provenance={"credit": "van Prehn et al., Clinical Microbiology and Infection 2021 (ESCMID 2021 update)"},
        metrics={"summary": "The guideline's own rule: nothing was fitted."},
        golden=[GoldenRow(features=list(row), scores=[score]) for row, score in _GOLDEN.items()],
    )


def escmid_graph() -> bytes:
    """A contribution is 1 for a criterion that holds, however narrowly, and 0 for any other."""
    graph = Graph(3)
    holds = graph.features.op("Greater", np.array([FEVER, HIGH_WBC, HIGH_RATIO])).double()
    return graph.finish(holds.sum().op("Min", 1.0), holds)


def build(registry: Registry) -> Manifest:
    manifest = escmid_manifest()
    return registry.publish(manifest, escmid_graph(), {CARD: rule_card(manifest, _USE, _LIMITS)})
