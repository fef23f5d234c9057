"""This makes up cohorts for the models whose real cohorts are not public.

Which features differ between classes follows the papers. Every number is invented.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cdrisk.contracts.arrays import Floats

# These are the usual values of the markers, in the catalogue's units.
_IMMUNE: dict[str, float] = {
    "gcsf": 25, "il1b": 1, "il2": 2, "il4": 5, "il6": 5, "il8": 15, "il10": 4, "il13": 3, "il15": 3, "mcp1": 300,
    "tnf_alpha": 12, "vegf": 100, "iga_toxin_a": 20, "iga_toxin_b": 15, "igg_toxin_a": 30, "igg_toxin_b": 25,
    "igm_toxin_a": 10, "igm_toxin_b": 8,
}  # fmt: skip
_HOST: dict[str, float] = {
    "crp": 3, "procalcitonin": 0.06, "ngal": 80, "ferritin": 100, "tnf_alpha": 8, "trail": 70, "mxa": 10, "ip10": 120,
    "il2": 2, "il4": 5, "il6": 5, "il8": 15, "il10": 4,
}  # fmt: skip
# These are the usual percentages of the genera.
_GENERA = {
    "Bacteroides": 30, "Blautia": 8, "Faecalibacterium": 6, "Escherichia": 5, "Alistipes": 4, "Parabacteroides": 4,
    "Bifidobacterium": 3, "Streptococcus": 3, "Akkermansia": 2, "Roseburia": 2, "Ruminococcus": 2, "Lactobacillus": 2,
    "Enterococcus": 1, "Prevotella": 1, "Dorea": 1, "Anaerostipes": 1, "Collinsella": 1, "Anaerobutyricum": 1,
    "Veillonella": 0.3, "Dialister": 0.3, "Eggerthella": 0.3, "Fusobacterium": 0.1,
}  # fmt: skip

# Each class has a size, and the factors by which some of its features differ from the usual.
PLANTED: dict[str, dict[str, tuple[int, dict[str, float]]]] = {
    "immune": {
        "cdi": (112, {"gcsf": 4, "il6": 3, "iga_toxin_a": 2.5, "Veillonella": 6, "Anaerobutyricum": 0.2}),
        "carriage": (40, {"iga_toxin_a": 2.5}),
        "diarrhea": (44, {"gcsf": 1.5, "Enterococcus": 8}),
        "control": (47, {}),
    },
    "host-response": {
        "bacterial": (100, {"crp": 10, "procalcitonin": 5, "ngal": 3, "ferritin": 3, "tnf_alpha": 3, "trail": 0.6}),
        "viral": (100, {"crp": 3, "trail": 3, "mxa": 4, "ip10": 4, "ferritin": 2}),
        "normal": (100, {}),
    },
}
_MARKER_SPREAD, _GENUS_SPREAD, _READS = 0.9, 1.4, 20_000


def simulate(kind: str, folder: Path, seed: int) -> None:
    """It writes samples.csv and, for the immune cohort, stool.csv."""
    random = np.random.default_rng(seed)
    labels = [label for label, (size, _) in PLANTED[kind].items() for _ in range(size)]
    ids = pd.Index([f"made-up-{n + 1}" for n in range(len(labels))], name="sample_id")

    def drawn(usual: dict[str, float], spread: float) -> Floats:
        centres = [[value * PLANTED[kind][label][1].get(name, 1) for name, value in usual.items()] for label in labels]
        return random.lognormal(np.log(centres), spread)

    markers = _IMMUNE if kind == "immune" else _HOST
    samples = pd.DataFrame(drawn(markers, _MARKER_SPREAD).round(4), ids, list(markers))
    samples.assign(label=labels).to_csv(folder / "samples.csv")
    if kind == "immune":
        amounts = drawn(_GENERA, _GENUS_SPREAD)
        counts = random.multinomial(_READS, amounts / amounts.sum(axis=1, keepdims=True))
        pd.DataFrame(counts, ids, list(_GENERA)).to_csv(folder / "stool.csv")
