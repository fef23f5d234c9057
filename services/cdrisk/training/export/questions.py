"""Each built-in question brings these fields of a manifest, so that a recipe need only name it."""

from typing import Any

from cdrisk.clinical.labs.analytes import CREATININE, WBC

_LAB_CAVEATS = ["creatinine-alone", "low-wbc"]

_DEFAULTS: dict[str, dict[str, Any]] = {
    "cdi-severity": {
        "applies": "episode",
        "adults_only": True,
        "caveat_rules": ["provisional", "colonisation"],
    },
    "cdi-diagnosis": {"applies": "tested-profile", "adults_only": True},
    "gut-health": {"applies": "profile"},
    "infection-etiology": {"applies": "markers", "valid_days": 2},
    "ribotype": {"applies": "spectrum"},
}
_APPLIES = {"spectrum": "spectrum", "profile": "profile", "lab": "markers", "context": "episode"}


def question_fields(question: str, kinds: set[str], features: list[str], adverse: list[str]) -> dict[str, Any]:
    fields = dict(_DEFAULTS.get(question) or {"applies": next(_APPLIES[k] for k in _APPLIES if k in kinds)})
    if question == "cdi-severity":
        fields["alert_labels"] = adverse
        if {WBC, CREATININE} <= set(features):
            fields["caveat_rules"] = fields["caveat_rules"] + _LAB_CAVEATS
    return fields
