"""What a reader must know beside an answer. A manifest names the rules that hold for its model."""

from collections.abc import Sequence

from cdrisk.clinical.background import Kidneys
from cdrisk.clinical.charts.standing import Window
from cdrisk.clinical.labs.analytes import CREATININE, WBC
from cdrisk.clinical.picks import bounds
from cdrisk.clinical.severity import HIGH_CREATININE, HIGH_WBC, LOW_WBC
from cdrisk.contracts.observations import Observation
from cdrisk.engine.questions import Candidate, Case
from cdrisk.inputs.lab import Lab


def chart_caveats(case: Case) -> list[str]:
    """These hold whether or not a model answers."""
    found = ["the patient has died"] if case.background.has_died else []
    if low := case.low_wbc:
        found.append(f"{case.question.wording.result(low)} is below {LOW_WBC}: a low count can hide severe disease")
    return found


def kidney_caveat(kidneys: Kidneys) -> str:
    why = (
        f"it is near its baseline of {kidneys.baseline:.3g} mg/dL" if kidneys.baseline else "the patient is on dialysis"
    )
    return f"this would not alert with a normal creatinine, and {why}"


def caveats_of(candidate: Candidate, case: Case, basis: Sequence[Observation]) -> list[str]:
    manifest = candidate.model.manifest
    rules, found = manifest.caveat_rules, chart_caveats(case)
    if manifest.evidence == "synthetic":
        found.append("trained on made-up data: it shows the method and says nothing about a patient")
    if "provisional" in rules and case.is_provisional:
        found.append("provisional: no labs from day 2 yet")
    if "colonisation" in rules and case.subject.may_be_colonised:
        found.append("NAAT-positive but toxin-negative: this may be colonisation")
    if "creatinine-alone" in rules and _least(CREATININE, basis) > HIGH_CREATININE and _least(WBC, basis) < HIGH_WBC:
        found.append("raised by creatinine alone: chronic kidney disease can explain it")
    if manifest.adults_only and case.is_adult is None:
        found.append("age unknown: the model is for adults")
    if any(one.status == "preliminary" for one in basis):
        found.append("rests on a preliminary result")
    found += _peaks(candidate, case)
    if unused := [name for name in case.markers if all(name != one.analyte for one, _ in candidate.inputs)]:
        found.append(f"charted, but used by no active model: {case.question.wording.titles(unused)}")
    return found + manifest.caveats


def _least(analyte: str, basis: Sequence[Observation]) -> float:
    return max([bounds(one)[0] for one in basis if one.analyte == analyte], default=0)


def _peaks(candidate: Candidate, case: Case) -> list[str]:
    peaks: dict[Window, list[str]] = {}
    for one, slot in candidate.inputs:
        if isinstance(one, Lab) and one.takes_peak and case.picks[slot].observations:
            peaks.setdefault(one.window(case.subject), []).append(one.analyte)
    wording = case.question.wording
    return [
        f"uses the peak {wording.titles(dict.fromkeys(names))} {wording.between(window)}, not the latest"
        for window, names in peaks.items()
    ]
