"""This module follows a resource's references to its patient and to the other resources of its document."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.fhir.elements import SERVER, Element, child, children, codings, identifier, read_minute, text
from cdrisk.formats.patient_ids import RESOURCE, PatientId, authority_of, choose_id, site_name

_LITERAL = re.compile(r"(?:(.*)/)?([A-Z][A-Za-z]+)/([^/]+)")
_DEPTH = 8
_SSN_SYSTEMS = ("http://hl7.org/fhir/sid/us-ssn", "urn:oid:2.16.840.1.113883.4.1")


class Entry(NamedTuple):
    resource: Element
    where: str
    url: str = ""
    container: "Entry | None" = None
    bundled_at: datetime | None = None
    """This is the timestamp of the nearest Bundle around it that has one."""

    @property
    def sent_at(self) -> datetime | None:
        """A contained resource is updated together with its container."""
        updated_at = read_minute(text(self.resource, "meta", "lastUpdated"))
        return updated_at or (self.container.sent_at if self.container else self.bundled_at)

    @property
    def name(self) -> str:
        """The name tells a resource from others, and stays the same from version to version."""
        own = text(self.resource, "id") or literal(self.url)[2]
        if self.container:
            holder = self.container.name or identifier(self.container.resource)
            return holder and f"{holder}#{own}"
        return own and f"{text(self.resource, 'resourceType')}/{own}"


def entries(entry: Entry, depth: int = 0) -> Iterator[Entry]:
    """Yield a resource, those that it contains and, if it is a Bundle, its entries."""
    if depth > _DEPTH:
        raise Refused(Reason.TOO_DEEP, f"Bundles are nested over {_DEPTH} deep")
    yield entry
    prefix = f"{entry.where}, " if entry.where else ""
    for number, resource in enumerate(children(entry.resource, "contained"), 1):
        yield Entry(resource, f"{prefix}contained {number}", container=entry)
    if text(entry.resource, "resourceType") == "Bundle":
        bundled_at = read_minute(text(entry.resource, "timestamp")) or entry.bundled_at
        for number, item in enumerate(children(entry.resource, "entry"), 1):
            if resource := child(item, "resource"):
                member = Entry(resource, f"{prefix}entry {number}", text(item, "fullUrl"), bundled_at=bundled_at)
                yield from entries(member, depth + 1)


def literal(reference: str) -> tuple[str, str, str]:
    """Split a reference such as `Patient/7/_history/2` into server, type and id. Other kinds give empty texts."""
    match = _LITERAL.fullmatch(reference.partition("/_history/")[0]) if "?" not in reference else None
    return (match[1] or "", match[2], match[3]) if match else ("", "", "")


class Links:
    def __init__(self, document: list[Entry]) -> None:
        self._targets: dict[tuple[str, str], Element] = {}
        for entry in document:
            resource = entry.resource
            if entry.container:
                self._add(entry.container.where, f"#{text(resource, 'id')}", resource)
                continue
            names = {entry.url, "/".join(literal(entry.url)[1:])}
            for name in names | {f"{text(resource, 'resourceType')}/{text(resource, 'id')}"}:
                if name and not name.endswith("/"):
                    # Bundles inside a Bundle may each use one name for a different patient.
                    self._add(_bundle_of(entry), name, resource)
                    self._add("*", name, resource)

    def _add(self, scope: str, name: str, resource: Element) -> None:
        """A name that two different resources have names neither."""
        if self._targets.setdefault((scope, name), resource) != resource:
            self._targets[scope, name] = {}

    def resolve(self, reference: Element, origin: Entry) -> Element:
        """The element is empty if the document does not hold it. Nothing is ever fetched."""
        name, holder = text(reference, "reference").partition("/_history/")[0], origin.container or origin
        if name.startswith("#"):
            return self._targets.get((holder.where, name), {})
        return self._targets.get((_bundle_of(holder), name)) or self._targets.get(("*", name), {})


def _bundle_of(entry: Entry) -> str:
    return entry.where.rpartition("entry ")[0]


def patient_ids(subject: Element, patient: Element) -> list[PatientId]:
    """List every id that a reference and its Patient give. The server's own is last."""
    identifiers = [*children(subject, "identifier"), *children(patient, "identifier")]
    ids = [
        PatientId(
            text(one, "value"),
            (text(one, "system"), text(one, "assigner", "display")),
            _kind(one),
        )
        for one in identifiers
        if text(one, "use") != "old"
    ]
    reference = text(subject, "reference")
    server, _, own_id = literal(reference)
    if reference.startswith("Patient?identifier=") and "&" not in reference:
        system, _, value = unquote(reference.partition("=")[2]).rpartition("|")
        ids.append(PatientId(value, (system,)))
    elif reference.startswith("urn:uuid:"):
        own_id = text(patient, "id") or reference.removeprefix("urn:uuid:")
    return [*ids, PatientId(own_id, (server or SERVER,), RESOURCE)]


def _kind(identifier: Element) -> str:
    """Return its type in HL7 table 0203. Often only its system shows a social security number."""
    kinds = [coding for coding in codings(identifier, "type") if coding.code]
    kinds.sort(key=lambda coding: (coding.code != "MR", not coding.system.endswith("0203")))
    return kinds[0].code if kinds else "SS" if text(identifier, "system") in _SSN_SYSTEMS else ""


def choose_patient(subject: Element, patient: Element, site: Site) -> PatientId:
    """It raises Refused if the subject is no patient, or has no id."""
    kind = text(patient, "resourceType") or literal(text(subject, "reference"))[1] or text(subject, "type")
    if kind not in ("", "Patient"):
        raise Refused(Reason.NO_PATIENT, "the subject is not a Patient")
    return choose_id(patient_ids(subject, patient), site)


def may_split_chart(chosen: PatientId, has_patient: bool, site: Site) -> bool:
    """A resource's own id may split a chart, as other records may name the same patient by a record number."""
    if chosen.kind != RESOURCE:
        return False
    name = site_name(chosen, site)
    if site.preferred_authorities:
        return name not in (site.authorities.get(one, one) for one in site.preferred_authorities)
    return not has_patient and name in (SERVER, authority_of(chosen, site))
