"""Besides its results, a document says who its Patients are and whether it is complete. This module reads that."""

from typing import Any

from pydantic import ValidationError

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Patient
from cdrisk.contracts.site import Site
from cdrisk.formats.fhir.elements import Element, child, children, text
from cdrisk.formats.fhir.links import Entry, patient_ids
from cdrisk.formats.patient_ids import RESOURCE, PatientId, authority_of, birth_date, choose_id
from cdrisk.formats.source import Items, Page, SamePatient


def patient_fields(chosen: PatientId, patient: Element, site: Site) -> dict[str, Any]:
    return {
        "patient_id": chosen.value,
        "authority": authority_of(chosen, site),
        "birth_date": birth_date(text(patient, "birthDate")),
    }


def read_patient_or_page(entry: Entry, site: Site) -> Items:
    resource = entry.resource
    match text(resource, "resourceType"):
        case "Patient" if not entry.container:
            yield from _references_to(entry, site)
        case "Bundle":
            yield from _page(entry)
        case "OperationOutcome" if any(map(_is_failure, children(resource, "issue"))):
            message = "the input says that it is incomplete, as an OperationOutcome reports an error: fetch it again"
            yield Refusal(reason=Reason.INCOMPLETE, message=message, where=entry.where)


def _is_failure(issue: Element) -> bool:
    return text(issue, "severity") in ("error", "fatal") or text(issue, "code") in (
        "incomplete",
        "timeout",
        "too-costly",
    )


def _references_to(entry: Entry, site: Site) -> Items:
    try:
        chosen = choose_id(patient_ids({}, entry.resource), site)
        Patient(chosen.value, authority_of(chosen, site) or "")  # This validates the id as an event would.
    except (Refused, ValidationError):
        return
    fields = patient_fields(chosen, entry.resource, site)
    for url in (f"Patient/{text(entry.resource, 'id')}", entry.url):
        reference = patient_ids({"reference": url}, {})[-1]
        # Where a reference would win over the Patient's identifiers, it names the chart itself.
        if reference.value and choose_id([chosen, reference], site).kind != RESOURCE:
            yield SamePatient((reference.value, authority_of(reference, site)), fields, entry.where)


def _page(entry: Entry) -> Items:
    bundle = entry.resource
    links = {text(link, "relation"): text(link, "url") or "?" for link in children(bundle, "link")}
    total = bundle.get("total")
    is_first = links.keys().isdisjoint(("previous", "prev"))
    if "next" in links or "self" in links or not is_first or type(total) is int:
        size = sum(map(_is_match, children(bundle, "entry")))
        yield Page(
            links.get("self", ""),
            links.get("next", ""),
            is_first,
            size,
            total if type(total) is int else 0,
            entry.where,
        )


def _is_match(item: Element) -> bool:
    is_outcome = text(item, "resource", "resourceType") == "OperationOutcome"
    return not is_outcome and text(child(item, "search"), "mode") in ("", "match")
