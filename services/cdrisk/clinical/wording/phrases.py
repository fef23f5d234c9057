"""The parts of a risk in words, the same in a terminal, an EHR and a card."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.contracts.observations import PROFILE
from cdrisk.contracts.risks import Basis, Contribution, Risk
from cdrisk.contracts.site import Analyte

_UNIT_SIGNS = {"10*3": "×10³", "10*6": "×10⁶", "10*9": "×10⁹", "mm3": "mm³", "{cells}": "cells", "[arb'U]": "AU"}
_MICRO = re.compile(r"\bu(?=mol|g|L)")


def analyte_title(name: str, analytes: Mapping[str, Analyte] = ANALYTES) -> str:
    """Names an analyte as it reads within a sentence. Anything else, such as a taxon, keeps its name."""
    if analyte := analytes.get(name):
        return analyte.short_title or analyte.title or name
    return "stool profile" if name == PROFILE else name


@lru_cache(maxsize=256)
def unit_title(unit: str) -> str:
    for code, sign in _UNIT_SIGNS.items():
        unit = unit.replace(code, sign)
    return _MICRO.sub("µ", unit)


def amount(value: float | str, comparator: str | None, unit: str | None) -> str:
    number = f"{value:.6g}" if isinstance(value, float) else value
    return f"{comparator or ''}{number} {unit_title(unit or '')}".rstrip()


def describe_outcome(risk: Risk) -> str:
    if risk.label is None:
        return risk.status
    if risk.probability is not None:
        return f"{risk.label} ({risk.probability:.1%})"
    return risk.label if risk.model.evidence == "guideline" else f"{risk.label} (score {risk.score:.2f})"


def describe_basis(item: Basis) -> str:
    title = analyte_title(item.analyte)
    if item.value is None:
        return f"{title} unusable" if item.unit or item.analyte in ANALYTES else title
    return f"{title} {amount(item.value, item.comparator, item.unit)}"


def describe_whole_basis(risk: Risk) -> str:
    counts = Counter(map(describe_basis, risk.basis))
    return ", ".join(text if count == 1 else f"{text} x{count}" for text, count in counts.items())


def describe_contribution(contribution: Contribution) -> str:
    return f"{analyte_title(contribution.feature)} {contribution.effect:+.2g}"
