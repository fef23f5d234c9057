"""An alert's state as the message that people get."""

from collections.abc import Sequence

from cdrisk.clinical.alerts.findings import Occasion
from cdrisk.clinical.alerts.states import digest
from cdrisk.contracts.alerts import Alert, AlertState, Change, Location
from cdrisk.contracts.risks import Risk


def repeats(state: AlertState, summary: str, occasion: Occasion) -> bool:
    """Says whether a message would say only what the last one did."""
    return state.digest == _content(state, summary, occasion)


def message(
    state: AlertState,
    change: Change,
    summary: str,
    occasion: Occasion,
    pages: bool = False,
    risks: Sequence[Risk] | None = None,
    replaced_by: str | None = None,
) -> Alert:
    """It notes in the state that the message is sent. `risks` are those that ended the alert."""
    state.messages += 1
    state.digest = _content(state, summary, occasion)
    patient, (_, visit, is_present) = occasion.patient, occasion.place
    grounds = state.grounds if state.status == "open" else ()
    is_placed = is_present and (visit.unit or visit.room or visit.bed)
    return Alert(
        alert_id=state.alert_id,
        message_id=digest(state.alert_id, state.messages, occasion.now.timestamp(), state.digest),
        kind=state.kind,
        change=change,
        page=pages,
        quiet_because=state.held_back,
        issued_at=occasion.now,
        patient_id=patient.patient_id,
        authority=patient.authority,
        episode_id=state.episode_id,
        recurrent=state.recurrent,
        location=Location(visit.unit, visit.room, visit.bed) if is_placed else None,
        facility=visit.facility,
        visit_id=visit.visit_id,
        patient_class=visit.patient_class,
        attending=visit.attending,
        summary=summary,
        questions=[one.question for one in grounds],
        risk_ids=[one.risk_id for one in (grounds if risks is None else risks) if one.risk_id],
        replaced_by=replaced_by,
        synthetic=any(one.synthetic for one in state.grounds)
        or any(risk.model.evidence == "synthetic" for risk in risks or ()),
    )


def _content(state: AlertState, summary: str, occasion: Occasion) -> str:
    risk_ids = [one.risk_id for one in state.grounds]
    return digest(occasion.patient, occasion.place[1:], state.episode_id, state.recurrent, summary, risk_ids)
