"""This module reads the Conditions that say whether a patient is on dialysis."""

from collections.abc import Iterable

from cdrisk.clinical.dialysis import is_dialysis
from cdrisk.clinical.times import instant_if_any
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.site import Site
from cdrisk.formats.fhir.elements import Element, check_unmodified, codings, read_time, text, time_of
from cdrisk.formats.fhir.links import Entry, Links
from cdrisk.formats.fhir.subjects import subject_of
from cdrisk.formats.source import Found, Items, PassedOver

_ENDED = {"refuted", "entered-in-error", "resolved", "inactive", "remission"}
_UNCERTAIN = {"unconfirmed", "provisional", "differential"}
_NOT_CONFIRMED = PassedOver("Condition", "diagnoses of dialysis that are not confirmed")


def read_conditions(conditions: Iterable[Entry], links: Links, site: Site) -> Items:
    """Within one document, a Condition that has ended does not overrule another that still holds."""
    ended: list[Found] = []
    on_dialysis = set()
    for entry in conditions:
        try:
            for item in _read(entry, links, site):
                if isinstance(item, Found) and not item.event.dialysis:
                    ended.append(item)
                    continue
                if isinstance(item, Found):
                    on_dialysis.add((item.event.patient_id, item.event.authority))
                yield item
        except Refused as refused:
            yield refused.refusal.model_copy(update={"where": entry.where})
    yield from (one for one in ended if (one.event.patient_id, one.event.authority) not in on_dialysis)


def _read(entry: Entry, links: Links, site: Site) -> Items:
    condition = entry.resource
    if not any(is_dialysis(coding.code) for coding in codings(condition, "code")):
        return
    check_unmodified(condition)
    statuses = _statuses(condition)
    has_ended = bool(statuses & _ENDED) or (not statuses and any(name.startswith("abatement") for name in condition))
    if statuses & _UNCERTAIN and not has_ended:
        yield _NOT_CONFIRMED
        return
    written = (has_ended and time_of(condition, "abatement")) or text(condition, "recordedDate")
    at = instant_if_any(read_time(written or time_of(condition, "onset")), site)
    reported_at = instant_if_any(entry.sent_at, site)
    yield subject_of(entry, links, site).context(entry, reported_at or at, dialysis=not has_ended)


def _statuses(condition: Element) -> set[str]:
    """Before R4, a status was a bare code."""
    names = ("clinicalStatus", "verificationStatus")
    coded = {coding.code for name in names for coding in codings(condition, name)}
    return (coded | {text(condition, name) for name in names}) - {"", "confirmed"}
