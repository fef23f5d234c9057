"""A risk explained for a clinician, in the same sentences in HL7 v2, FHIR and a CDS Hooks card."""

import re
from hashlib import blake2b

from cdrisk.clinical.wording.phrases import describe_basis, describe_contribution, describe_outcome
from cdrisk.contracts.risks import RESEARCH_USE, Evidence, Risk

QUESTION_TITLES = {
    "idsa-severity": "C. difficile severity by IDSA/SHEA",
    "escmid-severity": "C. difficile severity by ESCMID",
    "cdi-severity": "Risk of ICU, colectomy or death within 30 days of C. difficile infection",
    "cdi-diagnosis": "Microbiome support for C. difficile infection",
    "ribotype": "C. difficile ribotype",
    "gut-health": "Gut microbiome health",
    "infection-etiology": "Bacterial or viral infection",
}
_EVIDENCE: dict[Evidence, str] = {
    "guideline": "a published guideline's rule",
    "external": "validated on another cohort",
    "internal": "cross-validated on its own cohort only",
    "literature": "published markers, not validated by cdrisk",
    "synthetic": "trained on made-up data, and of no clinical meaning",
}
_CONTRIBUTIONS = 5
_MARKDOWN = re.compile(r"[\\`*_\[\]<>&~|#]|(?<=:)/|(?<=www)\.|@")


def title_of(question: str) -> str:
    return QUESTION_TITLES.get(question, question)


def title(risk: Risk) -> str:
    return title_of(risk.question)


def headline(risk: Risk) -> str:
    outcome = "could not assess" if risk.status == "abstained" else describe_outcome(risk)
    return f"{title(risk)}: {outcome}"


def details(risk: Risk) -> list[str]:
    """Says why, from what and by which model. The last line is the research-use notice."""
    model = risk.model
    lines = [f"Reason: {risk.reason}"] if risk.reason else []
    lines += [f"Basis: {describe_basis(one)}, collected {one.collected_at:%Y-%m-%d %H:%M %Z}" for one in risk.basis]
    if risk.contributions:
        lines.append(f"Main effects: {', '.join(map(describe_contribution, risk.contributions[:_CONTRIBUTIONS]))}")
    lines += [f"Caveat: {caveat}" for caveat in risk.caveats]
    lines.append(f"Model: {model.name} version {model.version}" + (f": {model.formula}" if model.formula else ""))
    return [*lines, f"Evidence: {model.evidence} ({_EVIDENCE[model.evidence]})", RESEARCH_USE]


def series_id(risk: Risk) -> str:
    """A risk and all that supersede it have one series id."""
    series = (risk.authority, risk.patient_id, risk.question, risk.episode_id)
    return blake2b(repr(series).encode(), digest_size=10).hexdigest()


def visible(text: str) -> str:
    """Spells out control characters, as neither FHIR nor XML allows them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_markdown(text: str) -> str:
    """Gives Markdown that shows `text` as it is. Tags become entities, which no renderer takes for HTML."""
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return _MARKDOWN.sub(lambda mark: entities.get(mark[0], f"\\{mark[0]}"), visible(text))
