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
    ChartedSpectrum,
    ChartUpdate,
    Identity,
    Merge,
    Observation,
    Order,
    time_id,
)
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Context, Found, PassedOver
from cdrisk.inputs.profile.charting import charted_profile
from cdrisk.inputs.spectrum.charting import charted_spectrum, check_arrays

CLOCK_SKEW = timedelta(days=1)
# Digits such as 20260301, taken for seconds since 1970, land before this.
EARLIEST_YEAR = 1980
NOT_PERFORMED = PassedOver("not performed", "tests that the lab did not do")
PRELIMINARY = PassedOver("preliminary", "results that wait to be final")
_CODE_SHOWN = 80
_NO_VALUE = ("", "pending", "n/a", "na", "-")


class Normalised:
    """What one event gives to chart, and what of it was not used.

    A result that is refused is still charted, as a doubt, so that it cannot be overlooked.
    """

    __slots__ = (
        *("_collected_at", "_context", "_event", "_order", "_reported_at", "_specimen", "_time_doubt"),
        *("passed_over", "refusals", "update"),
    )

    def __init__(self, found: Found, context: Context, now: datetime) -> None:
        self._event, self._context = found.event, context
        self.refusals: list[Refusal] = []
        self.passed_over: list[PassedOver] = []
        try:
            self.update = self._update(found, now)
        except Refused as refused:
            self.refusals.append(refused.refusal)
            self.update = None

    def _update(self, found: Found, now: datetime) -> ChartUpdate | None:
        event, site, merge = found.event, self._context.site, None
        has_parts = event.results or event.profile or event.spectrum
        cancels_order = not has_parts and event.status == "cancelled" and _names_its_results(event)
        if not (has_parts or cancels_order or event.merged_into):
            raise Refused(Reason.EMPTY, "the event has no results, profile or spectrum, and cancels no order")
        patient = _patient(event.patient_id, event.authority, site)
        if event.status == "preliminary" and not site.use_preliminary:
            observations = self._awaited_draws(now) if _may_be_one_of_several_draws(event) else []
            self.refusals, self.passed_over = [], [PRELIMINARY]
        else:
            merge = _merge(event, patient, site, now) if event.merged_into else None
            self._read_times_and_ids(now)
            observations = [*filter(None, map(self._result, event.results))]
            if event.profile and (one := self._measurement(PROFILE, event.profile, found.payload)):
                observations.append(one)
            if event.spectrum and (one := self._measurement(SPECTRUM, event.spectrum, found.payload)):
                observations.append(one)
            if cancels_order:
                observations.append(self._blank(ORDER))
        if not (observations or merge):
            return None
        # A merge has no result to carry the time of its report.
        time = (event.reported_at if merge else None) or found.sent_at
        sent_at = _seconds(time, site, now) if time else None
        return ChartUpdate(event.event_id, patient, tuple(observations), merge, (), sent_at)

    def _awaited_draws(self, now: datetime) -> list[Observation]:
        """Notes the draws of preliminary results, without their values, so that a correction finds its own."""
        self._read_times_and_ids(now)
        found = (one for one in map(self._result, self._event.results) if one and one.collected_at != UNDATED)
        return [replace(one, value=None, comparator=None, doubt=None, refused_value=None) for one in found]

    def _read_times_and_ids(self, now: datetime) -> None:
        event, site = self._event, self._context.site
        self._collected_at, self._reported_at, self._time_doubt = UNDATED, None, None
        cancels_by_id = event.status == "cancelled" and _names_its_results(event)
        try:
            if event.collected_at or not cancels_by_id:
                self._collected_at = _instant("collected_at", event.collected_at, site, now)
            self._reported_at = event.reported_at and _instant("reported_at", event.reported_at, site, now)
        except Refused as refused:
            if not event.results or not all(result.doubt for result in event.results):
                self.refusals.append(refused.refusal)
            if not cancels_by_id:
                self._time_doubt = Doubt.UNDATED if self._collected_at is UNDATED else Doubt.UNREADABLE
        number = event.order_id or event.other_order_id
        self._order = Order(event.order_id, event.other_order_id, event.order_code) if number else None
        self._specimen = event.specimen_id or number or time_id(self._collected_at)

    def _blank(self, analyte: str) -> Observation:
        event = self._event
        found = Observation(analyte, self._specimen, self._collected_at, event.event_id, status=event.status)
        found.reported_at, found.birth_date, found.patient_url = self._reported_at, event.birth_date, event.patient_url
        found.order, found.doubt = self._order, self._time_doubt
        if self._time_doubt is Doubt.UNDATED and event.status == "cancelled":
            found.status = "corrected"  # It does not say which result it cancels.
        return found

    def _result(self, result: Result) -> Observation | None:
        catalogue = self._context.catalogue
        code = result.code or result.analyte
        name = catalogue.named(result.analyte) if result.analyte else catalogue.coded(code)
        if name is None or (catalogue.ignored and catalogue.ignores(code)):
            return self._unmapped(result, code)
        found = self._blank(name)
        found.unit = catalogue.analytes[name].unit
        if result.code or code.lower() != name:
            found.code = code.rpartition("|")[2]
        if found.status == "cancelled":
            return found
        try:
            value, comparator = catalogue.read(name, result.value, result.unit)
        except Unusable as unusable:
            if result.value in catalogue.not_performed and not (result.doubt and found.status == "corrected"):
                self.passed_over.append(NOT_PERFORMED)
                return self._no_result(found)
            found.doubt, found.likely_unit = found.doubt or result.doubt or unusable.doubt, unusable.likely_unit
            if not (result.doubt or self._time_doubt):
                self.refusals.append(unusable.refusal)
            return found
        if doubt := found.doubt or result.doubt:
            found.doubt, found.refused_value = doubt, value
            return None if (value, found.status) == ("negative", "final") else found
        found.value, found.comparator = value, comparator
        return found

    def _measurement(
        self, name: str, sent: Profile | Spectrum, payload: ChartedProfile | ChartedSpectrum | None
    ) -> Observation | None:
        """A reader of arrays has made the `payload` already."""
        found = self._blank(name)
        if self._time_doubt and found.status in ("final", "preliminary"):
            return None
        if isinstance(sent, Profile):
            found.value = method = sent.method.lower()
            found.profile = ChartedProfile(method, reference=sent.reference)
        if found.status == "cancelled" or found.doubt:
            return found
        try:
            if isinstance(sent, Profile):
                found.profile = payload if isinstance(payload, ChartedProfile) else charted_profile(sent)
                found.doubt = None if found.profile.taxa else Doubt.UNREADABLE
            else:
                spectrum = payload if isinstance(payload, ChartedSpectrum) else charted_spectrum(sent)
                check_arrays(spectrum.mz, spectrum.intensity)
                found.spectrum = spectrum
        except Refused as refused:
            found.doubt = Doubt.UNREADABLE
            self.refusals.append(refused.refusal)
        return found

    def _unmapped(self, result: Result, code: str) -> Observation | None:
        catalogue, value = self._context.catalogue, "" if result.value is None else str(result.value)
        self.passed_over.append(note := PassedOver(code, result.name or "", result.unit or ""))
        name = catalogue.suspects(code, result.name or "", value, result.unit or "")
        if name is None or (catalogue.analytes[name].unit and names_other_material(f"{code} {result.name}")):
            return None
        found = self._blank(name)
        found.code, found.doubt = code.rpartition("|")[2], Doubt.UNMAPPED
        if catalogue.ignores(code):
            return self._no_result(found) if self._context.is_resent else None
        if found.status == "cancelled":
            return found
        is_stool_test = catalogue.analytes[name].unit is None
        is_negative = is_stool_test and (is_plainly_negative(value) or catalogue.answer(name, [value]) == "negative")
        if value.casefold() in _NO_VALUE or is_negative or value in catalogue.not_performed:
            return self._no_result(found)
        self.passed_over[-1] = note._replace(raises_doubt=True)
        what = "a C. difficile test" if is_stool_test else f"a blood {catalogue.analytes[name].short_title}"
        shown = "".join(filter(str.isprintable, code[:_CODE_SHOWN]))
        message = (
            f'the code {shown} is not mapped, and may be {what}: map it to an analyte, or to "ignore", under [codes]'
        )
        self.refusals.append(Refusal(reason=Reason.UNMAPPED_CODE, message=message, found=result.name or ""))
        return found

    def _no_result(self, found: Observation) -> Observation | None:
        """A test without a result is charted where it may end something, or may be the draw of a later correction."""
        if found.status == "corrected":
            # An unmapped correction may end only an unmapped result, which its doubt says.
            found.status = "cancelled" if found.doubt == Doubt.UNMAPPED and not self._time_doubt else "corrected"
            return found
        is_of_use = self._context.site.use_preliminary or _may_be_one_of_several_draws(self._event)
        is_of_use &= found.doubt is None
        found.doubt = None
        return found if is_of_use or self._context.is_resent else None


def _may_be_one_of_several_draws(event: LabEvent) -> bool:
    return not event.specimen_id and bool(event.order_id or event.other_order_id)


def _names_its_results(event: LabEvent) -> bool:
    return bool(event.specimen_id or event.order_id or event.other_order_id)


def _merge(event: LabEvent, patient: Identity, site: Site, now: datetime) -> Merge | None:
    assert event.merged_into
    survivor = _patient(event.merged_into.patient_id, event.merged_into.authority or event.authority, site)
    if event.status == "cancelled":
        raise Refused(Reason.MALFORMED, "a merge cannot be cancelled: merge the other way to reverse it")
    merged_at = _instant("collected_at", event.collected_at, site, now)
    return Merge(merged_at, event.event_id, patient, survivor) if survivor != patient else None


def _patient(patient_id: str, authority: str | None, site: Site) -> Identity:
    authority = authority or site.default_authority
    return Identity(patient_id, site.authorities.get(authority, authority))


def _seconds(sent_at: datetime, site: Site, now: datetime) -> float | None:
    """A message's time that cannot be placed costs no result. It is as if the message gave none."""
    try:
        return _instant("the message's time", sent_at, site, now).timestamp()
    except Refused:
        return None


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
