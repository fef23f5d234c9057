"""This module asks for, and reads, the Patient and the Observations that an EHR sends with a CDS Hooks call."""

from datetime import datetime, timedelta
from urllib.parse import quote

from cdrisk.clinical.labs.analytes import SITE_CHOICES
from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.contracts.errors import Reason, Refusal
from cdrisk.contracts.events import Patient
from cdrisk.contracts.observations import Identity
from cdrisk.formats.coded import TEST_TRAFFIC
from cdrisk.formats.fhir.documents import patient_fields
from cdrisk.formats.fhir.elements import Element, child, children, read_time, text, time_of
from cdrisk.formats.fhir.links import patient_ids
from cdrisk.formats.fhir.reader import read_resource
from cdrisk.formats.patient_ids import PatientId, authority_of, choose_id, site_name
from cdrisk.formats.source import Context, Found, Items, Page

PAGE = 500
# This is longer than an episode, the days before it and the validity of its last risk together.
HISTORY = timedelta(days=45)
_OF_THE_PATIENT = ("resourceType", "id", "identifier", "birthDate", "gender")


def templates(catalogue: Catalogue) -> dict[str, str]:
    # A local code can be searched for only where its system is a URI, or is left out.
    local = [code for code in catalogue.local_codes if "|" not in code or ":" in code.partition("|")[0]]
    # A result under a code that the site has yet to decide on must raise its doubt here too.
    loinc = [*catalogue.loinc, *(code for code in SITE_CHOICES if not catalogue.ignores(f"http://loinc.org|{code}"))]
    # Vital signs are so many that they would push the labs off the page.
    vital = {code for name, one in catalogue.analytes.items() if one.is_vital_sign for code in catalogue.codes_of(name)}
    loinc, local = ([code for code in codes if code not in vital] for codes in (loinc, local))
    codes = ",".join(quote(code, safe=":/|") for code in (*(f"http://loinc.org|{code}" for code in loinc), *local))
    return {
        "patient": "Patient/{{context.patientId}}",
        "labs": f"Observation?patient={{{{context.patientId}}}}&code={codes}&_sort=-date&_count={PAGE}",
    }


class Prefetch:
    """It raises Refused or ValidationError if the Patient has no id that can be used."""

    def __init__(self, patient: Element, labs: Element, server: str, context: Context) -> None:
        self._patient, self._labs, self._context = patient, labs, context
        reference = f"Patient/{text(patient, 'id')}"
        self._url = f"{server.rstrip('/')}/{reference}"
        ids = patient_ids({"reference": reference}, patient)
        self._chosen = choose_id(ids, context.site)
        self._ids = [*ids, patient_ids({"reference": self._url}, {})[-1]]
        self.charts = list(dict.fromkeys(map(self._chart, (self._chosen, ids[-1]))))
        """The stream may know this patient by any of these ids."""

    def items(self, now: datetime) -> Items:
        """All results go on one chart, however they name the patient. A lost result makes the input incomplete."""
        site = self._context.site
        # A card is for this chart as the EHR shows it, and pages nobody, so a merge or a death changes nothing.
        patient = {name: value for name, value in self._patient.items() if name in _OF_THE_PATIENT}
        own = {"fullUrl": self._url, "resource": patient, "search": {"mode": "include"}}
        bundle = self._labs | {"resourceType": "Bundle", "entry": [*children(self._labs, "entry"), own]}
        known = {(one.value, authority_of(one, site)) for one in self._ids}
        who = patient_fields(self._chosen, self._patient, site)
        is_short = False
        for item in read_resource(bundle, "labs", self._context):
            if isinstance(item, Found) and (item.event.patient_id, item.event.authority) in known:
                yield Found(item.event.model_copy(update=who), item.where, sent_at=item.sent_at)
            elif isinstance(item, Found) and not (item.event.results or item.event.other_order_id):
                continue
            elif isinstance(item, Found):
                is_short = True
                yield Refusal(reason=Reason.NO_PATIENT, message="a result is another patient's", where=item.where)
            elif not (isinstance(item, Page) and item.is_first and self._reaches_back(now)):
                is_short |= item is TEST_TRAFFIC or (isinstance(item, Refusal) and item.reason != Reason.BAD_VALUE)
                yield item
        if is_short:
            yield Refusal(reason=Reason.INCOMPLETE, message="some of the results could not be used", where="labs")

    def _reaches_back(self, now: datetime) -> bool:
        """A first page is enough if it runs from the newest result to one that no longer matters."""
        resources = [child(entry, "resource") for entry in children(self._labs, "entry")]
        observations = [one for one in resources if text(one, "resourceType") == "Observation"]
        days = [time.date() for one in observations if (time := read_time(time_of(one, "effective")))]
        return len(set(days)) > 1 and days == sorted(days, reverse=True) and days[-1] < (now - HISTORY).date()

    def _chart(self, patient: PatientId) -> Identity:
        chart = Patient(patient.value, site_name(patient, self._context.site))  # This validates the id.
        return Identity(chart.patient_id, chart.authority)
