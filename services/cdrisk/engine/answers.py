"""One answer to each case: that of the first model, in rank order, that can give one.

An alert may rest on part of the evidence. Any other label needs all of it, and is withheld where there is doubt.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cdrisk.clinical.picks import Pick
from cdrisk.clinical.severity import Signs
from cdrisk.clinical.wording.reasons import listed
from cdrisk.contracts.errors import Abstention, CdriskError, Doubt
from cdrisk.contracts.observations import UNDATED, Identity, Observation
from cdrisk.contracts.risks import Basis, Risk, RiskStatus
from cdrisk.engine.caveats import caveats_of, chart_caveats, kidney_caveat
from cdrisk.engine.predictions import ModelFailed, Prediction, predict
from cdrisk.engine.questions import Candidate, Case, Question, exceeds
from cdrisk.inputs.kind import Rows
from cdrisk.inputs.missing import what_is_needed
from cdrisk.inputs.rows import build_rows
from cdrisk.models.model import Model

# These keep a risk within a Kafka record, whatever a feed piles on one chart.
BASIS_SHOWN = 100
DOUBTS_SHOWN = 5
# This many cases spread the cost of a model's call, and still fit in the processor's cache.
BATCH = 512


_UNDER_AGE = Abstention("the model is for adults, and the patient is under 18")


class Query(Struct, gc=False):
    patient: Identity
    case: Case
    cause: str = ""
    """This event changed the case. There is none when a whole chart is assessed at once."""
    is_new: bool = True
    """No earlier record raised this question about this subject."""
    earlier: Case | None = None
    """This was the case before the event."""
    signs: Signs | None = None
    """An alert escalates by these."""
    must_take: Sequence[str] = ()
    """A model that lacks one of these analytes is not asked."""
    declined: tuple[tuple[Model, Abstention], ...] = ()
    candidate: Candidate | None = None
    prediction: Prediction | None = None
    recheck: "Query | None" = None
    """This is the same case with the worse results that the model left out."""
    with_normal_creatinine: "Query | None" = None
    """This is asked where an alert may rest on a creatinine that is raised for another reason."""

    @property
    def rests_on_creatinine(self) -> bool:
        other = self.with_normal_creatinine
        if other is None or any(isinstance(why, ModelFailed) for _, why in other.declined):
            return False
        return other.prediction is None or other.reassures

    @property
    def reassures(self) -> bool:
        return bool(
            self.prediction
            and self.candidate
            and self.prediction.label not in self.candidate.model.manifest.alert_labels
        )


class Answer(NamedTuple):
    risk: Risk
    model: Model
    query: Query


def answer(queries: Sequence[Query]) -> list[Answer]:
    _ask_in_rank_order([query for query in queries if not query.case.subject.unanswered])
    for query in queries:
        if query.case.high and query.reassures and (left_out := _left_out(query)):
            analytes = [peak.observations[0].analyte for peak in left_out]
            query.recheck = Query(query.patient, replace(query.case, picks=query.case.worst_picks), must_take=analytes)
        elif query.case.background.kidneys and query.prediction and not query.reassures:
            picks = query.case.question.with_normal_creatinine(query.case.picks)
            query.with_normal_creatinine = Query(query.patient, replace(query.case, picks=picks))
    _ask_in_rank_order([other for query in queries if (other := query.recheck or query.with_normal_creatinine)])
    return list(map(_answer, queries))


def _ask_in_rank_order(queries: Sequence[Query]) -> None:
    """Each model runs once, on all the cases that reach it."""
    by_question: dict[Question, list[Query]] = defaultdict(list)
    for query in queries:
        by_question[query.case.question].append(query)
    for question, waiting in by_question.items():
        for candidate in question.candidates:
            asked = [
                query
                for query in waiting
                if not query.prediction and all(map(candidate.labs.__contains__, query.must_take))
            ]
            for query, outcome in zip(
                asked, _outcomes(candidate, [query.case for query in asked]) if asked else (), strict=True
            ):
                if isinstance(outcome, Prediction):
                    query.candidate, query.prediction = candidate, outcome
                else:
                    query.declined += ((candidate.model, outcome),)


def _left_out(query: Query) -> list[Pick]:
    """Gives the episode's peaks that meet an IDSA limit, and are worse than what the answering model took."""
    case = query.case
    labs = (query.candidate or case.question.candidates[0]).labs
    return [
        peak
        for peak in case.high
        if (slot := labs.get(peak.observations[0].analyte)) is None or exceeds(peak, case.picks[slot])
    ]


def _answer(query: Query) -> Answer:
    is_withheld = query.reassures and (query.case.doubts or (query.recheck and not query.recheck.reassures))
    if query.candidate and query.prediction and not is_withheld:
        return Answer(_scored(query, query.candidate, query.prediction), query.candidate.model, query)
    model = (query.candidate or query.case.question.candidates[0]).model
    return Answer(_unscored(query, model), model, query)


def _outcomes(candidate: Candidate, cases: list[Case]) -> list[Prediction | Abstention]:
    model = candidate.model
    if model.manifest.adults_only and False in [case.is_adult for case in cases]:
        others = iter(_outcomes(candidate, [case for case in cases if case.is_adult is not False]))
        return [_UNDER_AGE if case.is_adult is False else next(others) for case in cases]
    try:
        features, built = build_rows(candidate.inputs, [case.picks for case in cases])
        fit = [rows for rows in built if isinstance(rows, Rows)]
        found = iter(predict(model, features, fit) if fit else ())
        return [next(found) if isinstance(rows, Rows) else rows for rows in built]
    except CdriskError:
        raise
    except Exception:  # One case that a model cannot take must not cost the others their answers.
        return [_outcomes(candidate, [case])[0] for case in cases] if len(cases) > 1 else [ModelFailed()]


def _scored(query: Query, candidate: Candidate, prediction: Prediction) -> Risk:
    case, model = query.case, candidate.model
    manifest, rows, wording = model.manifest, prediction.rows, case.question.wording
    used, earlier = case.subject.tests, tuple[Observation, ...]()
    for _, slot in candidate.inputs:
        used += (pick := case.picks[slot]).observations
        earlier += pick.baseline.observations if pick.baseline else ()
    basis = _basis(used + earlier)
    for feature in manifest.basis_features:
        if value := float(prediction.row[model.features.index(feature)]):
            basis.append(Basis(feature, value, None, None, used[-1].collected_at, used[-1].event_id))
    caveats = [f"{doubt}, and the alert stands on what is known" for doubt in _doubts(case)] if case.doubts else []
    if query.recheck:
        caveats.append(f"{wording.left_out(_left_out(query))}: the score leaves that out, and the label holds with it")
    for unknown in rows.unknown:
        effect = "but cannot change the label" if manifest.monotone else "and was taken at the least that it is"
        what = wording.titles([unknown.input.analyte]) + " over its baseline" * bool(unknown.pick.baseline)
        caveats.append(f"{what} is not known exactly, {effect}")
    if earlier:
        caveats.append(f"the baseline is from {listed(list(dict.fromkeys(map(wording.result, earlier))))}")
    if case.background.kidneys and query.rests_on_creatinine:
        caveats.append(kidney_caveat(case.background.kidneys))
    caveats += [*rows.caveats, *caveats_of(candidate, case, used)]
    risk = _risk(query, model, "scored", basis, caveats)
    risk.label, risk.score, risk.class_scores = prediction.label, prediction.score, prediction.class_scores
    risk.alert, risk.contributions = prediction.label in manifest.alert_labels, prediction.contributions
    if manifest.calibrated and not rows.unknown:
        risk.probability = prediction.score
    return risk


def _unscored(query: Query, model: Model) -> Risk:
    case = query.case
    phrases, left_out = _doubts(case), _left_out(query) if case.high else []
    status: RiskStatus = "abstained"
    if left_out:
        phrases.append(f"{case.question.wording.left_out(left_out)}, which this estimate cannot take into account")
    if case.subject.unanswered:
        status, reason = case.subject.unanswered
        phrases.append(reason)
    elif not query.prediction:
        phrases += _needs(query)
        status = "withdrawn" if any(pick.was_cancelled for pick in case.picks) else status
    elif query.recheck and not query.recheck.prediction:
        phrases += _needs(query.recheck)
    at_hand = [*case.subject.tests, *(one for pick in case.picks for one in (*pick.observations, *pick.doubts))]
    risk = _risk(query, model, status, _basis(at_hand), chart_caveats(case), "; ".join(dict.fromkeys(phrases)))
    risk.in_doubt |= bool(left_out)
    return risk


def _doubts(case: Case) -> list[str]:
    return list(dict.fromkeys(map(case.question.wording.doubt, case.doubts)))[:DOUBTS_SHOWN]


def _needs(query: Query) -> list[str]:
    return what_is_needed([why for _, why in query.declined], query.case.subject, query.case.question.wording)


def _basis(observations: Sequence[Observation]) -> list[Basis]:
    """An unmapped result is not shown as the analyte that it only may be."""
    return [
        Basis(one.analyte, one.value, one.comparator, one.unit, one.collected_at, one.event_id, *_as_sent(one))
        for one in {id(one): one for one in observations[:BASIS_SHOWN]}.values()
        if not one.doubt or (one.doubt != Doubt.UNMAPPED and one.collected_at != UNDATED)
    ]


def _as_sent(one: Observation) -> tuple[float | str | None, str | None]:
    if one.value is None or one.profile:
        return None, None
    return (
        one.value if one.sent_value is None else one.sent_value,
        one.unit if one.sent_unit is None else one.sent_unit or None,
    )


def _risk(
    query: Query, model: Model, status: RiskStatus, basis: list[Basis], caveats: list[str], reason: str | None = None
) -> Risk:
    """Fills in what every risk has, whatever its outcome."""
    patient, question, subject = query.patient, query.case.question.name, query.case.subject
    background = query.case.background
    as_of = max([item.collected_at for item in basis], default=subject.anchor)
    identity: tuple[object, ...] = (
        (patient.authority, patient.patient_id, question, subject.episode_id, status, query.cause),
        (model.ref.name, model.ref.version, model.ref.sha256),
        [(item.analyte, item.value, item.event_id) for item in basis],
        (reason, caveats),
    )
    if background.is_recurrent or background.unit or background.visit_id:
        identity += ((background.is_recurrent, background.unit, background.visit_id),)
    return Risk(
        risk_id=blake2b(repr(identity).encode(), digest_size=16).hexdigest(),
        patient_id=patient.patient_id,
        authority=patient.authority,
        patient_url=query.case.patient_url,
        question=question,
        episode_id=subject.episode_id,
        recurrent=background.is_recurrent,
        unit=background.unit,
        visit_id=background.visit_id,
        patient_class=background.patient_class,
        status=status,
        in_doubt=bool(query.case.doubts),
        as_of=as_of,
        valid_until=as_of + model.valid_for,
        reason=reason,
        model=model.ref,
        basis=basis,
        caveats=caveats,
        contributions=[],
    )
