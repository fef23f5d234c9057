"""This module reads what a Patient says: a birth date, a sex, a death and merges."""

import re
from datetime import UTC, datetime
from typing import Any

from cdrisk.clinical.times import end_of_day, instant_if_any
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.fhir.documents import patient_fields
from cdrisk.formats.fhir.elements import Element, child, children, read_time, text
from cdrisk.formats.fhir.links import Entry, Links, choose_patient, may_split_chart, patient_ids
from cdrisk.formats.fhir.subjects import Subject
from cdrisk.formats.patient_ids import PatientId, choose_id
from cdrisk.formats.source import Found, Item, Items, PassedOver

_SEXES = ("female", "male", "other")
_YEAR_OR_MONTH = re.compile(r"\d{4}(?:-\d\d)?", re.A)
_NO_CHART = PassedOver("Patient", "Patients without an id that can name a chart")
_NO_SEX = PassedOver("gender", "values other than female, male, other and unknown")


def read_patient(entry: Entry, links: Links, site: Site) -> Items:
    """Only a death or a merge is ever refused, as a Patient mostly comes to name the subject of results."""
    patient, reported_at = entry.resource, instant_if_any(entry.sent_at, site)
    merges = [link for link in children(patient, "link") if text(link, "type") in ("replaced-by", "replaces")]
    for link in merges:
        try:
            yield _merge(entry, link, reported_at, links, site)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": entry.where})
    # What a retired record says must not overrule the record that replaces it.
    if any(text(link, "type") == "replaced-by" for link in merges):
        return
    has_died = patient.get("deceasedBoolean") is True or bool(patient.get("deceasedDateTime"))
    try:
        subject = _subject(_own_id(entry, patient, site), patient, site)
    except Refused:
        if has_died:
            raise
        yield _NO_CHART
        return
    gender = text(patient, "gender").lower()
    if gender not in (*_SEXES, "", "unknown"):
        yield _NO_SEX
    said = {
        "birth_date": subject.fields["birth_date"],
        "sex": gender if gender in _SEXES else None,
        "died": False if patient.get("deceasedBoolean") is False and not has_died else None,
    }
    if any(value is not None for value in said.values()):
        item = subject.context(entry, reported_at, **said)
        yield item if isinstance(item, Found) and not subject.is_bare else _NO_CHART
    if has_died:
        yield subject.context(entry, reported_at, **_death(patient, site))
    elif not isinstance(patient.get("deceasedBoolean"), bool | None):
        raise Refused(Reason.MALFORMED, "deceasedBoolean is neither true nor false")


def _death(patient: Element, site: Site) -> dict[str, Any]:
    written = text(patient, "deceasedDateTime")
    if patient.get("deceasedBoolean") is False:
        raise Refused(Reason.AMBIGUOUS, "the Patient has deceasedDateTime, and deceasedBoolean is false: send one")
    if not patient.get("deceasedDateTime") or _YEAR_OR_MONTH.fullmatch(written):
        return {"died": True}
    if not (time := read_time(written)):
        raise Refused(Reason.BAD_TIME, "deceasedDateTime cannot be read: write it as 2026-03-01T08:30:00Z")
    # FHIR gives a day no zone, and a site that sends only FHIR needs to set none.
    return {"died_at": time if "T" in written else end_of_day(time).replace(tzinfo=site.timezone or UTC)}


def _merge(entry: Entry, link: Element, merged_at: datetime | None, links: Links, site: Site) -> Item:
    reference, is_retired = child(link, "other"), text(link, "type") == "replaced-by"
    own, other = entry.resource, links.resolve(reference, entry)
    own, other = (_as_before(own), other) if is_retired else (own, _as_before(other))
    try:
        this = _subject(_own_id(entry, own, site), own, site)
        that = _subject(choose_patient(reference, other, site), other, site)
    except Refused:
        raise Refused(Reason.NO_PATIENT, "Patient.link is a merge, and one of its two Patients has no id") from None
    retired, survivor = (this, that) if is_retired else (that, this)
    if survivor.is_bare:
        message = (
            "Patient.link is a merge into a Patient that is known only by a reference: send that Patient in the "
            "same Bundle or its record number in other.identifier, or add the server to preferred_authorities"
        )
        raise Refused(Reason.NO_PATIENT, message)
    if not merged_at:
        message = "Patient.link is a merge without a time that can be used: send meta.lastUpdated or Bundle.timestamp"
        return Refusal(reason=Reason.BAD_TIME, message=message, where=entry.where)
    into = {
        "patient_id": survivor.fields["patient_id"],
        "authority": survivor.fields["authority"] or site.default_authority,
    }
    return retired.context(entry, merged_at, collected_at=merged_at, merged_into=into)


def _as_before(retired: Element) -> Element:
    """A merge may mark the retired record's numbers as old, and its chart is still under one of them."""
    numbers = sorted(children(retired, "identifier"), key=lambda one: text(one, "use") == "old")
    return retired and retired | {"identifier": [one | {"use": ""} for one in numbers]}


def _own_id(entry: Entry, patient: Element, site: Site) -> PatientId:
    """It is the id that a reference to this Patient gives. It may raise Refused."""
    urls = () if entry.container else (f"Patient/{text(patient, 'id')}", entry.url)
    references = [patient_ids({"reference": url}, patient)[-1] for url in urls]
    return choose_id([*patient_ids({}, patient), *references], site)


def _subject(chosen: PatientId, patient: Element, site: Site) -> Subject:
    return Subject(patient_fields(chosen, patient, site), may_split_chart(chosen, bool(patient), site))
