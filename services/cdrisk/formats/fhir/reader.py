"""This module reads Observations, which may come alone, in a Bundle or contained in a DiagnosticReport.

It hands the Patients, Encounters and Conditions of the same document to their own modules.
"""

from collections.abc import Iterator
from hashlib import blake2b

import orjson

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.contracts.events import Result, Status
from cdrisk.contracts.site import Site
from cdrisk.formats import coded
from cdrisk.formats.coded import Coding, DoubtCause, Test
from cdrisk.formats.fhir.conditions import read_conditions
from cdrisk.formats.fhir.documents import read_patient_or_page
from cdrisk.formats.fhir.elements import Element, child, children, codings, identifier, read_time, text, time_of
from cdrisk.formats.fhir.encounters import read_encounter
from cdrisk.formats.fhir.links import Entry, Links, entries, literal
from cdrisk.formats.fhir.patients import read_patient
from cdrisk.formats.fhir.subjects import subject_of
from cdrisk.formats.source import Context, Found, Items, PassedOver

_STATUSES: dict[str, Status] = {
    "final": "final",
    "amended": "corrected",
    "corrected": "corrected",
    "preliminary": "preliminary",
    "cancelled": "cancelled",
    "entered-in-error": "cancelled",
}
_NO_REPORT = Entry({}, "")
_MODIFIED = DoubtCause(
    Doubt.MODIFIED, Reason.BAD_VALUE, "has a modifierExtension, which may change what its value means: send it without"
)
_ABSENT = DoubtCause(
    Doubt.UNREADABLE, Reason.BAD_VALUE, "has a dataAbsentReason that does not say the test was not performed"
)
_OF_ANOTHER = PassedOver("focus", "results about someone or something other than their subject")


def read_resource(document: Element, where: str, context: Context) -> Items:
    try:
        yield from _read_document(document, where, context)
    except Refused as refused:
        yield refused.refusal.model_copy(update={"where": where})
    except RecursionError:
        yield Refusal(reason=Reason.TOO_DEEP, message="a resource is nested too deeply to compare", where=where)


def _read_document(document: Element, where: str, context: Context) -> Items:
    if _is_test(document) and not context.site.accept_test_traffic:
        yield coded.TEST_TRAFFIC
        return
    every = list(entries(Entry(document, where)))
    links = Links(every)
    reports: dict[int, Entry] = {}
    for entry in every:
        yield from read_patient_or_page(entry, context.site)
        yield from _retractions(entry, links, context.site)
        if text(entry.resource, "resourceType") == "DiagnosticReport":
            reports |= dict.fromkeys(_members(entry, links), entry)
    observations = [entry for entry in every if text(entry.resource, "resourceType") == "Observation"]
    # The Patient of nothing but test results is test traffic too.
    is_test = bool(observations) and all(_is_test(entry.resource) for entry in observations)
    is_empty = not observations
    # Context comes first, so that an alert has its ward.
    for item in () if is_test and not context.site.accept_test_traffic else _read_context(every, links, context.site):
        is_empty = False
        yield item
    if is_empty:
        yield PassedOver(text(document, "resourceType")[:40], "a resource that holds no Observation or context")
    for entry in observations:
        try:
            yield from _read_observation(entry, reports.get(id(entry.resource), _NO_REPORT), links, context)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": entry.where})


def _read_context(every: list[Entry], links: Links, site: Site) -> Items:
    conditions = []
    for entry in every:
        if (kind := text(entry.resource, "resourceType")) not in ("Patient", "Encounter", "Condition"):
            continue
        try:
            if _is_test((entry.container or entry).resource) and not site.accept_test_traffic:
                yield coded.TEST_TRAFFIC
            elif kind == "Condition":
                conditions.append(entry)
            else:
                yield from (read_patient if kind == "Patient" else read_encounter)(entry, links, site)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": entry.where})
    yield from read_conditions(conditions, links, site)


def _members(report: Entry, links: Links) -> set[int]:
    """Return Python's `id` of each of the report's results, including those within its panels."""
    found: set[int] = set()
    references = children(report.resource, "result")
    for reference in references:  # The list grows by each panel's members.
        if (member := links.resolve(reference, report)) and id(member) not in found:
            found.add(id(member))
            references += children(member, "hasMember")
    return found


def _retractions(entry: Entry, links: Links, site: Site) -> Items:
    """Read the retractions that name a result by its id alone. One that has no patient cannot reach a chart."""
    resource = entry.resource
    requests = (child(item, "request") for item in children(resource, "entry"))
    lacks_patient = any(text(one, "method") == "DELETE" and "Observation" in text(one, "url") for one in requests)
    for name in _retracted_names(entry, links):
        try:
            subject = subject_of(entry, links, site)
            yield subject.event(entry.where, entry.sent_at, event_id=name, other_order_id=name, status="cancelled")
        except Refused:
            lacks_patient = True
    if lacks_patient:
        message = "results are retracted without their patient: send each Observation as entered-in-error"
        yield Refusal(reason=Reason.MALFORMED, message=message, where=entry.where)


def _retracted_names(entry: Entry, links: Links) -> Iterator[str]:
    resource = entry.resource
    if _STATUSES.get(text(resource, "status")) != "cancelled":
        return
    if text(resource, "resourceType") == "Observation" and not child(resource, "code"):
        yield entry.name
    for result in children(resource, "result") if text(resource, "status") == "entered-in-error" else ():
        if not links.resolve(result, entry):
            yield "/".join(filter(None, literal(text(result, "reference"))[1:]))


def _read_observation(entry: Entry, report: Entry, links: Links, context: Context) -> Items:
    observation, site, catalogue = entry.resource, context.site, context.catalogue
    if (_is_test(observation) or _is_test(report.resource)) and not site.accept_test_traffic:
        yield coded.TEST_TRAFFIC
        return
    if any(_is_another(focus, child(observation, "subject")) for focus in children(observation, "focus")):
        yield _OF_ANOTHER
        return
    results, panel = [], codings(report.resource, "code")
    for part in (observation, *children(observation, "component")):
        named = codings(part, "code")
        unit, said = (
            next(filter(None, _units(part)), ""),
            " / ".join(_texts(part)) or text(part, "valueQuantity", "value"),
        )
        titles = " ".join(one.title for one in (panel if part is observation else codings(observation, "code")))
        test = coded.test_of(named, unit, catalogue, context.is_resent, said, titles)
        if isinstance(test, PassedOver):
            yield test
            continue
        specimens = _specimens(entry, report, links)
        kinds = [[*codings(one, "type"), Coding("", text(reference, "display"))] for reference, one in specimens]
        fitting, is_mixed = coded.specimen_of(test.analyte, named, kinds, panel)
        if fitting is None:
            yield coded.wrong_specimen(test.analyte)
        elif text(observation, "status") == "registered":
            yield coded.NO_RESULT_YET
        elif not _is_heading(part):
            results.append((part, test, is_mixed))
    if not results:
        return

    status, reported = _STATUSES.get(text(observation, "status")), _reported(observation)
    sent_at = entry.sent_at
    if text(report.resource, "status") == "entered-in-error":
        status, reported, sent_at = "cancelled", "", report.sent_at
    specimen = specimens[0][1] if len(specimens) == 1 else {}
    collection = child(specimen, "collection")
    collected = time_of(observation, "effective") or time_of(collection, "collected")
    name = entry.name
    fields, lacks_patient = subject_of(entry if child(observation, "subject") else report, links, site)
    fields |= {
        "event_id": name or _digest(observation),
        "specimen_id": _specimen_id(child(observation, "specimen"), specimen),
        "order_id": identifier(observation) or None,
        "other_order_id": name or None,
        "collected_at": read_time(collected or time_of(report.resource, "effective")),
        "reported_at": read_time(reported or ("" if status == "cancelled" else _reported(report.resource))),
    }
    for part, test, is_mixed in results:
        result, cause = _result(test, part, catalogue)
        if observation.get("modifierExtension") or part.get("modifierExtension"):
            cause = _MODIFIED
        cause = coded.MIXED_SPECIMENS if is_mixed else None if status == "cancelled" else cause
        for item in coded.version_of(result, status, cause, entry.where, sent_at, fields):
            yield item._replace(lacks_patient=lacks_patient) if isinstance(item, Found) else item


def _is_another(focus: Element, subject: Element) -> bool:
    """A focus that is a specimen, or is the subject itself, still means the patient."""
    reference = text(focus, "reference")
    return (
        focus != subject and literal(reference)[1] != "Specimen" and (reference or None) != text(subject, "reference")
    )


def _result(test: Test, part: Element, catalogue: Catalogue) -> tuple[Result, DoubtCause | None]:
    if part.get("dataAbsentReason"):
        why = [word.replace("-", " ") for coding in codings(part, "dataAbsentReason") for word in coding[:2]]
        result = coded.answered(test, why, catalogue)
        has_value = _texts(part) or text(part, "valueQuantity", "value")
        return result, None if result.value in catalogue.not_performed and not has_value else _ABSENT
    quantity = f"{text(part, 'valueQuantity', 'comparator')} {text(part, 'valueQuantity', 'value')}".strip()
    flags = [text(one, "code") for flag in children(part, "interpretation") for one in children(flag, "coding")]
    if catalogue.analytes[test.analyte].unit is None:
        return coded.answered(test, _texts(part) or ([quantity] if quantity else flags), catalogue), None
    if quantity[:1].isdigit():
        quantity = next((flag for flag in flags if flag in ("<", ">")), "") + quantity
    return coded.measured(test, quantity or " / ".join(_texts(part)), _units(part), catalogue), None


def _texts(part: Element) -> list[str]:
    """List all the codes and words of a value that is not a quantity."""
    if isinstance(is_positive := part.get("valueBoolean"), bool):
        return ["positive" if is_positive else "negative"]
    said = [word for coding in codings(part, "valueCodeableConcept") for word in coding[:2]]
    return [word for word in (*said, text(part, "valueString")) if word]


def _is_heading(part: Element) -> bool:
    """A panel may carry the code of a test whose value is in one of its members."""
    has_members = "hasMember" in part or "component" in part
    is_silent = not any(name.startswith(("value", "dataAbsent")) for name in part)
    return has_members and is_silent and _STATUSES.get(text(part, "status")) != "cancelled"


def _units(part: Element) -> tuple[str, str]:
    quantity = child(part, "valueQuantity")
    is_ucum = text(quantity, "system") in ("", "http://unitsofmeasure.org")
    return text(quantity, "code") if is_ucum else "", text(quantity, "unit")


def _specimens(entry: Entry, report: Entry, links: Links) -> list[tuple[Element, Element]]:
    """Pair each reference with its Specimen. The Observation's own comes before its report's. There is always one."""
    if reference := child(entry.resource, "specimen"):
        return [(reference, links.resolve(reference, entry))]
    return [(one, links.resolve(one, report)) for one in children(report.resource, "specimen")] or [({}, {})]


def _specimen_id(reference: Element, specimen: Element) -> str | None:
    """The reference is tried first, so that a correction that is sent without its Specimen still matches."""
    if not reference:
        return None
    written = text(reference, "reference")
    return (
        identifier(reference)
        or literal(written)[2]
        or identifier(specimen)
        or text(specimen, "accessionIdentifier", "value")
        or (text(specimen, "id") if written.startswith("urn:") else "")
        or None
    )


def _digest(observation: Element) -> str:
    told = [text(observation, name) for name in ("status", "effectiveDateTime", "issued", "valueString")]
    said = [list(one) for name in ("code", "valueCodeableConcept") for one in codings(observation, name)]
    content = orjson.dumps([told, said, text(observation, "valueQuantity", "value")])
    return blake2b(content, digest_size=10).hexdigest()


def _reported(resource: Element) -> str:
    """`issued` often stays as it was when a result is changed."""
    return text(resource, "meta", "lastUpdated") or text(resource, "issued")


def _is_test(resource: Element) -> bool:
    return any(text(label, "code") == "HTEST" for label in children(child(resource, "meta"), "security"))
