"""This module makes the events of a resource, for the patient that it is about."""

from datetime import datetime
from typing import Any, NamedTuple

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Refusal
from cdrisk.contracts.site import Site
from cdrisk.formats import coded
from cdrisk.formats.fhir.documents import patient_fields
from cdrisk.formats.fhir.elements import child, text
from cdrisk.formats.fhir.links import Entry, Links, choose_patient, literal, may_split_chart
from cdrisk.formats.source import Found


class Subject(NamedTuple):
    fields: dict[str, Any]
    """These fields of a LabEvent name the patient."""
    is_bare: bool = False
    """Only a reference names the patient, and the site has not made that their id."""

    def event(self, where: str, sent_at: datetime | None, **content: Any) -> Found | Refusal:
        item = coded.found(where, sent_at, self.fields | content)
        return item._replace(lacks_patient=self.is_bare) if isinstance(item, Found) else item

    def context(self, entry: Entry, reported_at: datetime | None, **content: Any) -> Found | Refusal:
        """It leaves out the birth date, as only a Patient may say when that was reported."""
        event_id = entry.name[: limits.ID_CHARACTERS] or text(entry.resource, "resourceType")
        fields = {"event_id": event_id, "birth_date": None, "reported_at": reported_at}
        return self.event(entry.where, reported_at, **fields | content)


def subject_of(about: Entry, links: Links, site: Site) -> Subject:
    """It may raise Refused."""
    subject = child(about.resource, "subject")
    patient = links.resolve(subject, about)
    chosen = choose_patient(subject, patient, site)
    fields = patient_fields(chosen, patient, site)
    server, _, own_id = literal(text(subject, "reference"))
    if server and len(url := f"{server}/Patient/{own_id}") <= limits.ID_CHARACTERS:
        fields["patient_url"] = url
    return Subject(fields, may_split_chart(chosen, bool(patient), site))
