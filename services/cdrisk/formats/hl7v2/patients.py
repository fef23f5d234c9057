"""This module reads the patient of a message, and the merges of ADT^A40."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.coded import found
from cdrisk.formats.hl7v2.syntax import ABSENT, WRONG_ENCODING, Message, Segment, Syntax
from cdrisk.formats.patient_ids import NOT_A_PERSON, PatientId, authority_of, birth_date, choose_id, site_name
from cdrisk.formats.source import Context, Items, PassedOver

IDS_PER_PATIENT = 100
_CACHED_CHARACTERS = 500


def patient_fields(pid: Segment, syntax: Syntax, context: Context) -> dict[str, Any]:
    """The caller must not change them. It raises Refused if the patient has no id that can be used."""
    is_short = len(pid[3]) + len(pid[2]) + len(pid[7]) <= _CACHED_CHARACTERS
    return (_cached_fields if is_short else _fields)(pid[3], pid[2], pid[7], syntax, context)


def _fields(ids: str, external_ids: str, born: str, syntax: Syntax, context: Context) -> dict[str, Any]:
    patient = choose_id(_ids(ids, syntax) or _ids(external_ids, syntax), context.site)
    return _identity(patient, context.site) | {"birth_date": birth_date(syntax.first(born))}


# A hospital's messages are about the few thousand patients who are there.
_cached_fields = lru_cache(maxsize=16_384)(_fields)


def read_merges(message: Message, event_id: str, where: str, site: Site) -> Items:
    """Each MRG retires its ids in favour of those of the PID before it. It may raise Refused."""
    syntax, pid, evn, pairs = message.syntax, ABSENT, ABSENT, []
    for segment in map(syntax.segment, message.lines):
        match segment[0]:
            case "EVN":
                evn = segment
            case "PID":
                pid = segment
            case "MRG":
                pairs.append((pid, segment))
                pid = ABSENT
    if not pairs:
        raise Refused(Reason.MALFORMED, "a merge has no MRG segment to name the retired id")
    times = (message.time(syntax.first(field)) for field in (evn[6], evn[2], message.header[7]))
    merged_at = next(filter(None, times), None)
    if merged_at is None:
        raise Refused(Reason.BAD_TIME, "a merge has no time in EVN-6, EVN-2 or MSH-7")
    for pid, mrg in pairs:
        try:
            # Before version 2.4, A39 and A46 pair the external ids of MRG-4 and PID-2.
            prior, current = (mrg[1], pid[3] or pid[2]) if mrg[1] else (mrg[4], pid[2] or pid[3])
            moves = list(_moves(_ids(prior, syntax), _ids(current, syntax), site))
            if not moves:
                yield PassedOver("MRG", "a change of an id that names no chart, such as an account number")
            for retired, survivor in moves:
                into = _identity(survivor, site)
                into["authority"] = into["authority"] or site.default_authority
                merge = {"event_id": event_id, "collected_at": merged_at, "merged_into": into}
                yield found(where, message.sent_at, _identity(retired, site) | merge)
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": where})


def _moves(old: list[PatientId], new: list[PatientId], site: Site) -> Iterator[tuple[PatientId, PatientId]]:
    """Each retired id goes to its own authority's survivor. An account number is not merged."""
    kind, main = choose_id(old, site).kind, choose_id(new, site)
    if kind in NOT_A_PERSON and kind != main.kind:
        return
    for retired in old:
        if retired.kind == kind:
            if not any(retired.authorities):
                retired = retired._replace(authorities=main.authorities)
            name = site_name(retired, site)
            yield retired, choose_id([one for one in new if site_name(one, site) == name] or new, site)


def _ids(field: str, syntax: Syntax) -> list[PatientId]:
    repetitions = field.split(syntax.repetition)
    if len(repetitions) > IDS_PER_PATIENT:
        raise Refused(Reason.TOO_LARGE, f"a patient has over {IDS_PER_PATIENT} ids")
    ids = []
    for repetition in repetitions:
        value, _, _, assigner, kind, *_ = *repetition.split(syntax.component), "", "", "", ""
        names = [syntax.text(name) for name in assigner.split(syntax.subcomponent)[:2]]
        if value := syntax.text(value):
            ids.append(PatientId(value, names, syntax.text(kind).upper()))
    return ids


def _identity(patient: PatientId, site: Site) -> dict[str, Any]:
    authority = authority_of(patient, site)
    if "\N{REPLACEMENT CHARACTER}" in f"{patient.value}{authority}":
        raise Refused(Reason.NOT_UTF8, f"the patient id {WRONG_ENCODING}")
    return {"patient_id": patient.value, "authority": authority}
