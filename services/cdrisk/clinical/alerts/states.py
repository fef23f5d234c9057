"""Which alert a subject has. It stays one alert when its episode's opening moves, or its patient is merged."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import blake2b

from cdrisk.clinical.alerts.findings import Finding
from cdrisk.clinical.charts.chart import IDLE_SECONDS
from cdrisk.contracts import limits
from cdrisk.contracts.alerts import SEVERITY, Alert, AlertState, Ground
from cdrisk.contracts.observations import Identity

ID_BYTES = 10


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=ID_BYTES).hexdigest()


def new_state(patient: Identity, kind: str, episode_id: str) -> AlertState:
    """It is not open until it is raised."""
    alert_id = digest(patient.authority, patient.patient_id, kind, episode_id)
    return AlertState(alert_id, kind, episode_id, None, "retracted")


def forget_old(states: list[AlertState], now: float) -> None:
    """A patient's alerts share one record of the ledger, which an id that is always in use must not outgrow."""
    kept = sorted((one for one in states if now - _last_time(one) < IDLE_SECONDS), key=_last_time)
    if len(states) > min(len(kept), limits.ALERTS_PER_PATIENT):
        states[:] = kept[-limits.ALERTS_PER_PATIENT :]


def _last_time(state: AlertState) -> float:
    return max([state.noticed_at, *(one.valid_until.timestamp() for one in state.grounds if one.valid_until)])


def is_about(state: AlertState, finding: Finding) -> bool:
    is_of_kind = state.kind == finding.kind or any(one.question == finding.risk.question for one in state.grounds)
    if not is_of_kind or state.episode_id == finding.risk.episode_id:
        return is_of_kind
    return bool(state.anchor and finding.anchor and finding.span and abs(state.anchor - finding.anchor) <= finding.span)


def join(states: list[AlertState], episode_id: str) -> AlertState:
    """Gives the one of a subject's alerts that goes on, with all that any of them has told. The first to page is it."""
    kept = min(states, key=lambda one: (one.status != "open", not one.has_paged, one.noticed_at))
    is_open = [one for one in states if one.status == "open"]
    for other in (one for one in is_open if one is not kept):
        if other.episode_id == episode_id:
            kept.grounds = other.grounds or kept.grounds
        if other.has_paged or not kept.has_paged:
            kept.noticed_at = max(kept.noticed_at, other.noticed_at)
            kept.criteria = tuple(sorted({*kept.criteria, *other.criteria}))
            if kept.levels is not None:
                levels = (other.levels or {}).items()
                kept.levels = kept.levels | {name: max(level, kept.levels.get(name, 0)) for name, level in levels}
    return kept


def paged_states(patient: Identity, series: Iterable[tuple[str, str]], at: float) -> list[AlertState]:
    """Gives the alerts of which it is known only that these questions paged for these episodes, by that time."""
    states: dict[str, AlertState] = {}
    for question, episode_id in sorted(series):
        anchor = _time_of(episode_id)
        state = new_state(patient, SEVERITY if anchor else question, episode_id)
        state = states.setdefault(state.alert_id, state)
        state.anchor, state.status, state.has_paged, state.noticed_at = anchor, "open", True, at
        state.grounds += (Ground(question),)
        state.criteria += (question,)
    return list(states.values())


def state_told_by(messages: Sequence[Alert]) -> AlertState:
    """Gives what one alert's messages, in order, show of its state."""
    last = messages[-1]
    state = AlertState(last.alert_id, last.kind, last.episode_id, _time_of(last.episode_id), messages=len(messages))
    state.grounds, state.held_back = tuple(map(Ground, last.questions)), last.quiet_because
    for one in messages:
        state.status = one.change if one.change in ("retracted", "closed") else "open"
        # An update that names no reason for quiet follows a page, even if that has left the topic.
        state.has_paged = one.change != "retracted" and (state.has_paged or one.quiet_because is None)
        state.criteria = tuple(sorted({*state.criteria, *one.questions}))
        if one.change in ("raised", "escalated"):
            state.noticed_at = one.issued_at.timestamp()
    return state


def _time_of(episode_id: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(episode_id) if episode_id.endswith("Z") else None
    return None
