"""This joins the risks that a service emitted to a table of outcomes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.risks import Risk, read_risk
from cdrisk.formats.source import Source
from cdrisk.training.cohorts.table_file import NO_YES, TableFile, text_key
from cdrisk.training.evaluation.site.evaluation import Answer, Evaluation, performance_of

_NARROWING = ("authority", "episode_id")


def evaluate_risks(
    manifest: Manifest, is_index: bool, risks: Iterable[Risk], outcomes: Source, is_consecutive: bool
) -> Evaluation:
    of_patient = defaultdict(list)
    for risk in _last_risks(manifest, risks):
        of_patient[risk.patient_id].append(risk)
    table = TableFile(outcomes)
    patients, y = table.column("patient_id"), _outcomes(manifest, table)
    narrowing = {name: table.column(name) for name in _NARROWING if table.has(name)}
    answers: dict[str, Answer] = {}
    left_out: Counter[str] = Counter()
    for row, patient in enumerate(patients):
        found = [
            risk
            for risk in of_patient.get(patient, ())
            if all(cells[row] in ("", getattr(risk, name)) for name, cells in narrowing.items())
        ]
        if len(found) > 1:
            raise CdriskError(f"{table.where(row)}: several risks match. Add the columns authority and episode_id.")
        if y[row] < 0:
            left_out["no outcome"] += 1
        elif not found or (risk := found[0]).label is None or risk.score is None:
            left_out["no score from this version of the model"] += 1
        elif risk.risk_id in answers:
            raise CdriskError(f"{table.where(row)}: this episode has an outcome already.")
        else:
            answers[risk.risk_id] = Answer(row, risk.label, risk.score, risk.class_scores)
    scored = sum(risk.status == "scored" for some in of_patient.values() for risk in some)
    left_out["a score but no row of outcomes"] = max(0, scored - len(answers) - left_out["no outcome"])
    groups = np.unique(patients, return_inverse=True)[1]
    performance = performance_of(manifest, list(answers.values()), np.array(y, np.intp), groups, is_index, +left_out)
    return Evaluation(manifest, outcomes.name, performance, +left_out, is_consecutive)


def read_risks(path: Path) -> Iterator[Risk]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield read_risk(line.decode("utf-8-sig"))
            except ValueError:
                raise CdriskError(
                    f"{path.name}, line {number}: this is not a risk. Write the file with `cdrisk tail --json`."
                ) from None


def _last_risks(manifest: Manifest, risks: Iterable[Risk]) -> list[Risk]:
    """It gives the model's last score for each episode, unless that score was withdrawn."""
    last: dict[tuple[str, str, str], Risk] = {}
    for risk in risks:
        if risk.question == manifest.question:
            episode = risk.authority, risk.patient_id, risk.episode_id
            if risk.status != "scored":
                last.pop(episode, None)
            elif (risk.model.name, risk.model.sha256) == (manifest.name, manifest.sha256):
                last[episode] = risk
    return list(last.values())


def _outcomes(manifest: Manifest, table: TableFile) -> list[int]:
    labels = manifest.labels
    known = dict(NO_YES) if len(labels) == 2 else {}
    known |= {text_key(label): y for y, label in enumerate(labels)} | {"": -1}
    found = [known.get(text_key(cell)) for cell in table.column("outcome")]
    if None in found:
        words = ", ".join(labels + ["yes", "no"] * (len(labels) == 2))
        raise CdriskError(f"{table.where(found.index(None))}: the outcome must be one of {words}, or blank.")
    return [y for y in found if y is not None]
