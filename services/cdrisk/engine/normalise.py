"""From a lab event to observations: one identity, one unit, one clock."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from cdrisk.clinical.labs.qualitative import is_plainly_negative
from cdrisk.clinical.labs.specimens import names_other_material
from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused, Unusable
from cdrisk.contracts.events import LabEvent, Profile, Result, Spectrum
from cdrisk.contracts.observations import (
    ORDER,
    PROFILE,
    SPECTRUM,
    UNDATED,
    ChartedProfile,
    ChartUpdate,
    Identity,
    Merge,
    Observation,
    Order,
    time_id,
)
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Context, PassedOver
from cdrisk.inputs.profile.shares import charted_profile
from cdrisk.inputs.spectrum import check_spectrum

CLOCK_SKEW = timedelta(days=1)
# Digits such as 20260301, taken for seconds since 1970, land before this.
EARLIEST_YEAR = 1980
NOT_PERFORMED = PassedOver("not performed", "tests that the lab did not do")
_CODE_SHOWN = 80
_NO_VALUE = ("", "pending", "n/a", "na", "-")


def normalise(
    event: LabEvent, context: Context, now: datetime, refusals: list[Refusal], passed_over: list[PassedOver]
) -> ChartUpdate | None:
    """None where nothing is left to chart. What was not used is added to the two lists. Raises Refused."""
    site = context.site
    has_parts = bool(event.results or event.profile or event.spectrum)
    cancels_order = not has_parts and event.status == "cancelled" and _names_its_results(event)
    if not (has_parts or cancels_order or event.merged_into):
        raise Refused(Reason.EMPTY, "the event has no results, profile or spectrum, and cancels no order")
    if event.status == "preliminary" and not site.use_preliminary:
        passed_over.append(PassedOver("preliminary", "results that wait to be final"))
        return _awaited(event, context, now)
    patient = _patient(event.patient_id, event.authority, site)
    merge = _merge(event, patient, site, now) if event.merged_into else None
    reading = _Reading(event, context, now, refusals, passed_over)
    observations = [found for result in event.results if (found := reading.result(result))]
    if event.profile and (found := reading.measurement(PROFILE, event.profile)):
        observations.append(found)
    if event.spectrum and (found := reading.measurement(SPECTRUM, event.spectrum)):
        observations.append(found)
    if cancels_order:
        observations.append(reading.blank(ORDER))
    return ChartUpdate(event.event_id, patient, tuple(observations), merge) if observations or merge else None


def _awaited(event: LabEvent, context: Context, now: datetime) -> ChartUpdate | None:
    """Notes the draws of preliminary results, without their values, so that a correction finds its own."""
    if not _may_be_one_of_several_draws(event):
        return None
    reading = _Reading(event, context, now, [], [])
    found = (one for result in event.results if (one := reading.result(result)) and one.collected_at != UNDATED)
    draws = tuple(replace(one, value=None, comparator=None, doubt=None, refused_value=None) for one in found)
    return (
        ChartUpdate(event.event_id, _patient(event.patient_id, event.authority, context.site), draws) if draws else None
    )


def _may_be_one_of_several_draws(event: LabEvent) -> bool:
    return not event.specimen_id and bool(event.order_id or event.other_order_id)


class _Reading:
    """Makes the observations of one event. What is refused is charted as a doubt, so that it cannot be overlooked."""

    def __init__(
        self, event: LabEvent, context: Context, now: datetime, refusals: list[Refusal], passed_over: list[PassedOver]
    ) -> None:
        self._event, self._context, self._refusals, self._passed_over = event, context, refusals, passed_over
        self._collected_at, self._reported_at, self._fault = UNDATED, None, None
        cancels_by_id = event.status == "cancelled" and _names_its_results(event)
        try:
            if event.collected_at or not cancels_by_id:
                self._collected_at = _instant("collected_at", event.collected_at, context.site, now)
            self._reported_at = event.reported_at and _instant("reported_at", event.reported_at, context.site, now)
        except Refused as refused:
            if not event.results or not all(result.doubt for result in event.results):
                refusals.append(refused.refusal)
            if not cancels_by_id:
                self._fault = Doubt.UNDATED if self._collected_at is UNDATED else Doubt.UNREADABLE
        number = event.order_id or event.other_order_id
        self._order = Order(event.order_id, event.other_order_id, event.order_code) if number else None
        self._specimen = event.specimen_id or number or time_id(self._collected_at)

    def blank(self, analyte: str) -> Observation:
        event = self._event
        found = Observation(analyte, self._specimen, self._collected_at, event.event_id, status=event.status)
        found.reported_at, found.birth_date, found.patient_url = self._reported_at, event.birth_date, event.patient_url
        found.order, found.doubt = self._order, self._fault
        if self._fault is Doubt.UNDATED and event.status == "cancelled":
            found.status = "corrected"  # It does not say which result it cancels.
        return found

    def result(self, result: Result) -> Observation | None:
        catalogue = self._context.catalogue
        code = result.code or result.analyte
        name = catalogue.named(result.analyte) if result.analyte else catalogue.coded(code)
        if name is None or (catalogue.ignored and catalogue.ignores(code)):
            return self._unmapped(result, code)
        found = self.blank(name)
        found.unit = catalogue.analytes[name].unit
        if result.code or code.lower() != name:
            found.code = code.rpartition("|")[2]
        if found.status == "cancelled":
            return found
        try:
            value, comparator = catalogue.read(name, result.value, result.unit)
        except Unusable as unusable:
            if result.value in catalogue.not_performed and not (result.doubt and found.status == "corrected"):
                self._passed_over.append(NOT_PERFORMED)
                return self._no_result(found)
            found.doubt, found.likely_unit = found.doubt or result.doubt or unusable.doubt, unusable.likely_unit
            if not (result.doubt or self._fault):
                self._refusals.append(unusable.refusal)
            return found
        if doubt := found.doubt or result.doubt:
            found.doubt, found.refused_value = doubt, value
            return None if (value, found.status) == ("negative", "final") else found
        found.value, found.comparator = value, comparator
        return found

    def measurement(self, name: str, part: Profile | Spectrum) -> Observation | None:
        found = self.blank(name)
        if self._fault and found.status in ("final", "preliminary"):
            return None
        if isinstance(part, Profile):
            found.value = method = part.method.lower()
            found.profile = ChartedProfile(method, {}, part.reference)
        if found.status == "cancelled" or found.doubt:
            return found
        try:
            if isinstance(part, Profile):
                found.profile = charted_profile(part)
                found.doubt = None if found.profile.abundances else Doubt.UNREADABLE
            else:
                check_spectrum(part)
                found.spectrum = part
        except Refused as refused:
            found.doubt = Doubt.UNREADABLE
            self._refusals.append(refused.refusal)
        return found

    def _unmapped(self, result: Result, code: str) -> Observation | None:
        catalogue, value = self._context.catalogue, "" if result.value is None else str(result.value)
        self._passed_over.append(note := PassedOver(code, result.name or "", result.unit or ""))
        name = catalogue.suspects(code, result.name or "", value, result.unit or "")
        if name is None or (catalogue.analytes[name].unit and names_other_material(f"{code} {result.name}")):
            return None
        found = self.blank(name)
        found.code, found.doubt = code.rpartition("|")[2], Doubt.UNMAPPED
        if catalogue.ignores(code):
            return self._no_result(found) if self._context.is_resent else None
        if found.status == "cancelled":
            return found
        is_stool_test = catalogue.analytes[name].unit is None
        is_negative = is_stool_test and (is_plainly_negative(value) or catalogue.answer(name, [value]) == "negative")
        if value.casefold() in _NO_VALUE or is_negative or value in catalogue.not_performed:
            return self._no_result(found)
        self._passed_over[-1] = note._replace(raises_doubt=True)
        what = "a C. difficile test" if is_stool_test else f"a blood {catalogue.analytes[name].short_title}"
        shown = "".join(filter(str.isprintable, code[:_CODE_SHOWN]))
        message = (
            f'the code {shown} is not mapped, and may be {what}: map it to an analyte, or to "ignore", under [codes]'
        )
        self._refusals.append(Refusal(reason=Reason.UNMAPPED_CODE, message=message, found=result.name or ""))
        return found

    def _no_result(self, found: Observation) -> Observation | None:
        """It is charted where it may end something, or may tell a later correction which draw it is about."""
        if found.status == "corrected":
            # An unmapped correction may end only an unmapped result, which its doubt says.
            found.status = "cancelled" if found.doubt == Doubt.UNMAPPED and not self._fault else "corrected"
            return found
        is_of_use = self._context.site.use_preliminary or _may_be_one_of_several_draws(self._event)
        is_of_use &= found.doubt is None
        found.doubt = None
        return found if is_of_use or self._context.is_resent else None


def _names_its_results(event: LabEvent) -> bool:
    return bool(event.specimen_id or event.order_id or event.other_order_id)


def _merge(event: LabEvent, patient: Identity, site: Site, now: datetime) -> Merge | None:
    """Raises Refused."""
    assert event.merged_into
    survivor = _patient(event.merged_into.patient_id, event.merged_into.authority or event.authority, site)
    if event.status == "cancelled":
        raise Refused(Reason.MALFORMED, "a merge cannot be cancelled: merge the other way to reverse it")
    merged_at = _instant("collected_at", event.collected_at, site, now)
    return Merge(merged_at, event.event_id, patient, survivor) if survivor != patient else None


def _patient(patient_id: str, authority: str | None, site: Site) -> Identity:
    authority = authority or site.default_authority
    return Identity(patient_id, site.authorities.get(authority, authority))


def _instant(field: str, time: datetime | None, site: Site, now: datetime) -> datetime:
    if time is None:
        raise Refused(Reason.BAD_TIME, f"there is no collection time ({field}) that can be read, to the day or better")
    if time.year < EARLIEST_YEAR:
        raise Refused(Reason.BAD_TIME, f"{field} is before {EARLIEST_YEAR}: write it as 2026-03-01T08:30:00Z")
    if time.tzinfo is None:
        if site.timezone is None:
            message = f"{field} has no time zone: set the site's, as in CDRISK_TIMEZONE=Europe/Madrid"
            raise Refused(Reason.BAD_TIME, message)
        # In the hour that the clocks repeat, this is its first pass.
        time = time.replace(tzinfo=site.timezone)
    # The year comes first, as the last day of 9999 may not exist in UTC.
    if time.year > now.year + 1 or (time := time.astimezone(UTC)) - now > CLOCK_SKEW:
        raise Refused(Reason.BAD_TIME, f"{field} is over a day in the future")
    return time
