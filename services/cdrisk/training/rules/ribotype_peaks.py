"""This rule calls a ribotype of C. difficile from published marker peaks, and is served like any other model."""

import numpy as np

from cdrisk.contracts.manifest import GoldenRow, Manifest
from cdrisk.inputs.spectrum.cdiff import MARKERS, RIBOTYPE_INPUT
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.graph import Graph
from cdrisk.training.cards.card import rule_card
from cdrisk.training.cards.page import Heading

CLEAR = 5.0
"""A call may rest on a peak that has this signal-to-noise ratio."""
MIN_RATIO = 2.0
"""That peak must also be this many times stronger than its rivals."""

# A label needs each of its peaks to be clear and stronger than its rivals. The first label that holds wins.
RULES: dict[str, dict[int, tuple[int, ...]]] = {
    "RT027": {6710: (6651,), 4933: (4993,)},
    "RT181": {6710: (6651,), 4993: (4933, 2463)},
    "other": {6651: (6710, 3353)},
    "RT027-or-RT181": {6710: (6651,)},
}
UNCLEAR = "unclear"
NO_CALLS = {
    "RT027-or-RT181": "may be RT027 or RT181: it has their peak at m/z 6710, but those at 4933 and 4993 do not "
    "say which. Send the isolate for PCR ribotyping",
    UNCLEAR: "the peaks at m/z 6651 and 6710 are both weak or both present: acquire again from a pure culture",
}
LABELS = [*RULES, UNCLEAR]
_DIRECTIONS = {2463: 1, 3353: 1, 4933: 1, 6651: -1, 6710: 1}

_GOLDEN: list[tuple[dict[int, float], str]] = [
    ({2463: 4, 3353: 6, 4933: 12, 6710: 20}, "RT027"),
    ({4933: 5, 6710: 5}, "RT027"),
    ({3353: 6, 4993: 12, 6187: 4, 6710: 20}, "RT181"),
    ({4993: 12, 6651: 20}, "other"),
    ({4933: 12, 6651: 20}, "other"),
    ({4933: 4.9, 6710: 20}, "RT027-or-RT181"),
    ({4933: 12, 4993: 12, 6710: 20}, "RT027-or-RT181"),
    ({4933: 12, 6651: 20, 6710: 20}, UNCLEAR),
    ({}, UNCLEAR),
]


def build(registry: Registry) -> Manifest:
    manifest = ribotype_manifest()
    return registry.publish(manifest, ribotype_graph(), {CARD: _card(manifest)})


def ribotype_manifest() -> Manifest:
    return Manifest(
        name="ribotype-peaks",
        description="A presumptive ribotype (RT027, RT181 or other) from seven published MALDI-TOF peaks.",
        evidence="literature",
        question="ribotype",
        rank=90,
        applies="spectrum",
        inputs=[RIBOTYPE_INPUT],
        labels=LABELS,
        adverse_labels=["RT027", "RT181"],
        alert_labels=["RT027", "RT181"],
        no_calls=NO_CALLS,
        basis_features=RIBOTYPE_INPUT.features,
        caveats=["presumptive: from published peaks, with no known accuracy. Confirm by PCR ribotyping"],
        provenance={
            "credit": "Markers: Blázquez-Sánchez et al., BMC Bioinformatics 2025;26:181",
            "spectra": "Spectra looked at: github.com/aguerrerolopez/Clostridium",
        },
        metrics={"summary": "Published markers, not validated: no accuracy is claimed."},
        golden=[
            GoldenRow(
                features=[peaks.get(mass, 0) for mass in MARKERS],
                scores=[float(label == called) for label in LABELS],
            )
            for peaks, called in _GOLDEN
        ],
    )


def ribotype_graph() -> bytes:
    """A score is 1 or 0. A contribution is a peak's share of all found, signed towards RT027 and RT181."""
    graph = Graph(len(MARKERS))
    peak = {mass: graph.features.columns([n]) for n, mass in enumerate(MARKERS)}
    scores, still_open = [], peak[MARKERS[0]] * 0 + 1
    for rule in RULES.values():
        holds = still_open
        for mass, rivals in rule.items():
            least = graph.op("Max", CLEAR, *(peak[rival] * MIN_RATIO for rival in rivals))
            holds = holds * peak[mass].op("GreaterOrEqual", least).double()
        scores.append(holds)
        still_open = still_open - holds
    directions = np.array([_DIRECTIONS.get(mass, 0) for mass in MARKERS], np.float64)
    contributions = graph.features * directions / graph.features.sum().op("Max", 1.0)
    return graph.finish(graph.op("Concat", *scores, still_open, axis=1), contributions)


def _card(manifest: Manifest) -> bytes:
    rows: list[list[str | float]] = [
        [
            f"no call: {label}" if label in NO_CALLS else label,
            "; ".join(f"{mass} over {' and '.join(map(str, rivals))}" for mass, rivals in rule.items()),
        ]
        for label, rule in RULES.items()
    ]
    note = (
        f"The first row that holds is the answer, and anything else is a no-call. A peak needs a signal-to-noise ratio "
        f"of {CLEAR:g}, and {MIN_RATIO:g} times that of its rivals. The peak at 6187 is reported and decides nothing."
    )
    limits = [
        "The thresholds, and the peaks by which C. difficile is recognised, were set by looking at seven public "
        "spectra of four isolates. Getting those right is no test.",
        "No spectrum of a known RT181 was available, so that call has never been tried on a real one.",
        "Related ribotypes can carry the same peaks: the 6710 peak has been reported in RT176.",
        "The score is 1 for RT027 or RT181 and 0 for other. It is not a probability.",
    ]
    use = (
        "To screen a cultured isolate of C. difficile for RT027 and RT181 while PCR ribotyping is awaited. "
        "Its accuracy is not known."
    )
    return rule_card(
        manifest, use, limits, Heading("The rule"), CardTable("", ["Answer", "Peaks needed (m/z)"], rows, note)
    )
