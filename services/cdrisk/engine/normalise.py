"""From a lab event to observations: one identity, one unit, one clock."""

from datetime import datetime

from msgspec.structs import replace

from cdrisk.clinical.labs.qualitative import is_plainly_negative
from cdrisk.clinical.labs.specimens import names_other_material
from cdrisk.clinical.times import instant, instant_if_any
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
from cdrisk.engine.context import context_of, says_context
from cdrisk.formats.source import Context, Found, PassedOver
from cdrisk.inputs.profile.charting import charted_profile
from cdrisk.inputs.spectrum.charting import charted_spectrum, check_arrays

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
        has_parts = bool(event.results or event.profile or event.spectrum)
        is_of_order = has_parts or (event.status == "cancelled" and _names_its_results(event))
        has_context = says_context(event) or (event.birth_date is not None and not is_of_order)
        if not (is_of_order or has_context or event.merged_into):
            raise Refused(Reason.EMPTY, "the event has no results, profile, spectrum or context, and cancels no order")
        patient = _patient(event.patient_id, event.authority, site)
        if event.merged_into and (event.status != "preliminary" or site.use_preliminary):
            merge = _merge(event, patient, site, now)
        if not is_of_order:
            observations = []
        elif event.status == "preliminary" and not site.use_preliminary:
            observations = self._awaited_draws(now) if _may_be_one_of_several_draws(event) else []
            self.refusals, self.passed_over = [], [PRELIMINARY]
        else:
            self._read_times_and_ids(now)
            observations = [*filter(None, map(self._result, event.results))]
            if event.profile and (one := self._measurement(PROFILE, event.profile, found.payload)):
                observations.append(one)
            if event.spectrum and (one := self._measurement(SPECTRUM, event.spectrum, found.payload)):
                observations.append(one)
            if not has_parts:
                observations.append(self._blank(ORDER))
        if has_context:
            observations += context_of(found, is_of_order, site, now, self.refusals)
        if not (observations or merge):
            return None
        # A merge has no result to carry the time of its report.
        time = instant_if_any((event.reported_at if merge else None) or found.sent_at, site, now)
        sent_at = time.timestamp() if time else None
        return ChartUpdate(event.event_id, patient, tuple(observations), merge, (), sent_at, is_backfill=event.backfill)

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
                self._collected_at = instant("collected_at", event.collected_at, site, now)
            self._reported_at = event.reported_at and instant("reported_at", event.reported_at, site, now)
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
        if event.status != "final" and event.reported_at:
            found.is_dated_by_day = event.reported_at.time() == datetime.min.time()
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
        if (sent := result.as_sent or result.value) != value:
            found.sent_value = sent
        if result.unit != found.unit:
            found.sent_unit = result.unit or ""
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
    merged_at = instant("collected_at", event.collected_at, site, now)
    return Merge(merged_at, event.event_id, patient, survivor) if survivor != patient else None


def _patient(patient_id: str, authority: str | None, site: Site) -> Identity:
    authority = authority or site.default_authority
    return Identity(patient_id, site.authorities.get(authority, authority))
