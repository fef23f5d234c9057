"""From what an event says about its patient to an observation, which travels and is kept as results are."""

from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from cdrisk.clinical.times import instant, instant_if_any
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import LabEvent, Sex, Visit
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
    event = found.event
    if is_of_order and event.status == "cancelled" and (event.results or event.profile or event.spectrum):
        return []  # The result may have been another patient's.
    charted = []
    try:
        charted.append(one := _observation(found, is_of_order, site, now))
        # A death that is flagged counts even if its time cannot be placed.
        if event.died_at and one.context:
            died_at = instant("died_at", event.died_at, site, now)
            one.context = replace(one.context, died=True, died_at=died_at)
            one.collected_at = died_at if one.collected_at is UNDATED else one.collected_at
    except Refused as refused:
        if not found.is_aside and refused.refusal not in refusals:
            refusals.append(refused.refusal)
    return charted


def _observation(found: Found, is_of_order: bool, site: Site, now: datetime) -> Observation:
    event, visit = found.event, found.event.visit
    at = event.collected_at and instant("collected_at", event.collected_at, site, now)
    if event.reported_at:
        reported: datetime | None = instant("reported_at", event.reported_at, site, now)
    else:
        reported = instant_if_any(found.sent_at, site, now)
    if visit and not (at or reported):
        raise Refused(Reason.BAD_TIME, "a visit has no time (collected_at) that can be read")
    if event.died_at and event.died is False:
        raise Refused(Reason.AMBIGUOUS, "the patient has a time of death, and is said not to have died")
    context = _charted(visit, event.sex, event.died, event.dialysis)
    one = Observation(CONTEXT, "", at or reported or UNDATED, event.event_id, reported_at=reported, context=context)
    if not is_of_order:
        one.birth_date = event.birth_date
        if event.status == "cancelled":
            if context.movement in (None, "update"):
                message = "only an admission, a transfer or a discharge can be cancelled: correct other context instead"
                raise Refused(Reason.MALFORMED, message)
            one.status = "cancelled"
    return one


@lru_cache(maxsize=16_384)
def _charted(visit: Visit | None, sex: Sex | None, died: bool | None, dialysis: bool | None) -> ChartedContext:
    if visit is None:
        return ChartedContext(sex=sex, died=died, dialysis=dialysis)
    place = ChartedVisit(
        visit.unit, visit.room, visit.bed, visit.facility, visit.visit_id, visit.patient_class, visit.attending
    )
    return ChartedContext(visit.movement, place, sex, died, None, dialysis)
