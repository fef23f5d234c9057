"""This module chooses which of a patient's ids names their chart, by the same rules in HL7 v2 and FHIR."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site

OID = re.compile(r"[0-2](?:\.(?:0|[1-9][0-9]*))+")
# This is the kind of a FHIR Patient's own id. All other kinds are from HL7 table 0203.
RESOURCE = "resource"
# These name accounts, visits, orders, guarantors and providers. One may equal somebody else's record number.
NOT_A_PERSON = {
    *("AN", "ANC", "AND", "ANT", "VN", "ACSN", "FILL", "PLAC", "SID", "GI", "GN", "GL", "CC", "EN", "FI", "XX"),
    *("NPI", "PRN", "DN", "MD", "UPIN", "NII", "NIIP", "BA", "BC"),
}
# These name documents and policies. A family may share one, and a clerk may type a placeholder for one.
_DOCUMENTS = ("SS", "DL", "PPN", "DP", "PRC", "TAX", "MA", "MC", "MB", "SN", "MI", "EI", "RR", "PEN", "WC", "WCN")
_RANKS = {
    **dict.fromkeys(("MR", "MRN"), 0),
    **dict.fromkeys(("PI", "PT", "PE"), 1),
    RESOURCE: 3,
    **dict.fromkeys(_DOCUMENTS, 4),
}
_OTHER_RANK = 2
_PLACEHOLDER = re.compile(r"([0-9])(?:[ -]?\1){5,}|123-?45-?6789|unk(?:nown)?|n/?a|none", re.IGNORECASE)
_BIRTH_DATE = re.compile(r"([0-9]{4})-?([0-9]{2})?-?([0-9]{2})?")


class PatientId(NamedTuple):
    value: str
    authorities: Sequence[str] = ()
    """These are the names of whoever assigned the id. The best one comes first."""
    kind: str = ""


def authority_of(patient: PatientId, site: Site) -> str | None:
    """A name that the site uses is preferred. `urn:oid:1.2.3` and `1.2.3` are the same name."""
    names = [name.removeprefix("urn:oid:") for name in patient.authorities if name]
    if site.authorities or site.preferred_authorities:
        own = {*site.authorities, *site.authorities.values(), *site.preferred_authorities}
        for name in names:
            for spelling in (name, f"urn:oid:{name}"):
                if spelling in own:
                    return spelling
    return names[0] if names else None


def site_name(patient: PatientId, site: Site) -> str:
    """Return the authority as the chart will have it."""
    authority = authority_of(patient, site) or site.default_authority
    return site.authorities.get(authority, authority)


def choose_id(ids: Sequence[PatientId], site: Site) -> PatientId:
    """The preferred authority decides, then the kind of id, then the order. An id of a visit comes last."""
    preferred = [site.authorities.get(name, name) for name in site.preferred_authorities]

    def rank(patient: PatientId) -> tuple[bool, int, int]:
        place = len(preferred)
        if preferred and (name := site_name(patient, site)) in preferred:
            place = preferred.index(name)
        return patient.kind in NOT_A_PERSON, place, _RANKS.get(patient.kind, _OTHER_RANK)

    given = [one for one in ids if one.value and not (one.kind in _DOCUMENTS and _PLACEHOLDER.fullmatch(one.value))]
    if not given:
        raise Refused(Reason.NO_PATIENT, "there is no patient id")
    return min(given, key=rank) if len(given) > 1 else given[0]


def birth_date(text: str) -> date | None:
    """A bare year or month gives a late day in it, so that a child is not taken for an adult."""
    if not (match := _BIRTH_DATE.match(text)):
        return None
    try:
        return date(int(match[1]), int(match[2] or 12), int(match[3] or 28))
    except ValueError:
        return None
