"""From what an event says about its patient to an observation, which travels and is kept as results are."""

from datetime import datetime
from functools import lru_cache

from cdrisk.clinical.times import instant
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import LabEvent, Visit
from cdrisk.contracts.observations import CONTEXT, UNDATED, ChartedContext, ChartedVisit, Observation
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Found


def says_context(event: LabEvent) -> bool:
    return bool(event.visit or event.sex or event.died_at) or event.died is not None or event.dialysis is not None


def context_of(
    found: Found, is_of_order: bool, site: Site, now: datetime, refusals: list[Refusal]
) -> list[Observation]:
    """A visit is of `collected_at`, and all else is as last reported. What cannot be used is added to `refusals`.

    Where the event `is_of_order`, its status and its birth date are those of the results, and are charted with them.
    """
    event, visit = found.event, found.event.visit
    if is_of_order and event.status == "cancelled" and (event.results or event.profile or event.spectrum):
        return []  # The result may have been another patient's.
    is_cancelled, problems = event.status == "cancelled" and not is_of_order, list[Refusal]()

    def placed(field: str, time: datetime | None, noted: list[Refusal]) -> datetime | None:
        try:
            return time and instant(field, time, site, now)
        except Refused as refused:
            noted.append(refused.refusal)
            return None

    at, reported = (
        placed("collected_at", event.collected_at, problems),
        placed("reported_at", event.reported_at, problems),
    )
    reported = reported or placed("the message's time", found.sent_at, [])
    if is_cancelled and (visit is None or visit.movement in (None, "update")):
        message = "only an admission, a transfer or a discharge can be cancelled: correct other context instead"
        problems.append(Refusal(reason=Reason.MALFORMED, message=message))
    elif visit and not (at or reported or problems):
        problems.append(Refusal(reason=Reason.BAD_TIME, message="a visit has no time (collected_at) that can be read"))
    elif event.died_at and event.died is False:
        message = "the patient has a time of death, and is said not to have died"
        problems.append(Refusal(reason=Reason.AMBIGUOUS, message=message))
    is_usable = not problems
    # A death that is flagged counts even if its time cannot be placed.
    died_at = placed("died_at", event.died_at, problems)
    if not found.is_aside:
        refusals += [one for one in problems[:1] if one not in refusals]
    if not is_usable:
        return []
    context = ChartedContext(
        visit.movement if visit else None,
        _charted(visit) if visit else None,
        event.sex,
        True if died_at else event.died,
        died_at,
        event.dialysis,
    )
    one = Observation(CONTEXT, "", at or reported or died_at or UNDATED, event.event_id, context=context)
    one.reported_at, one.status = reported, "cancelled" if is_cancelled else "final"
    one.birth_date = None if is_of_order else event.birth_date
    return [one]


@lru_cache(maxsize=8192)
def _charted(visit: Visit) -> ChartedVisit:
    return ChartedVisit(
        visit.unit, visit.room, visit.bed, visit.facility, visit.visit_id, visit.patient_class, visit.attending
    )
