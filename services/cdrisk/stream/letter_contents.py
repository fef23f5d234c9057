"""Whom and what a dead letter is about. It stores neither, so its payload is read again."""

from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import NamedTuple

from cdrisk.contracts import limits
from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Refused
from cdrisk.engine.decode import decode
from cdrisk.formats.budget import TooManyEvents
from cdrisk.formats.source import Context, Found, Item
from cdrisk.stream.bus import Bus
from cdrisk.stream.dead_letters import payload_of
from cdrisk.stream.intake import items_of
from cdrisk.stream.stored import chart_updates


class Contents(NamedTuple):
    patients: list[str]
    codes: set[str]
    """These are the codes of its results, and their analytes."""
    texts: list[str]
    """These were refused, and are as the lab wrote them."""
    payload: bytes

    def is_of(self, patient: str) -> bool:
        """A record that cannot be read far enough to name anyone is searched for the id."""
        return patient in self.patients if self.patients else patient.encode() in self.payload


def contents_of(bus: Bus, letter: DeadLetter, context: Context) -> Contents:
    payload = payload_of(bus, letter) or b""
    if letter.topic == bus.settings.observations_topic:
        with suppress(Refused):
            updates = chart_updates(SimpleNamespace(**dict(letter), value=payload))
            analytes = {one.analyte for update in updates for one in update.observations}
            return Contents([update.patient.patient_id for update in updates], analytes, [], payload)
    items: list[Item] = []
    if len(payload) <= limits.RECORD_BYTES:
        with suppress(TooManyEvents, Refused):
            for item in items_of(payload, context):
                items.append(item)
    events = [item.event for item in items if isinstance(item, Found)]
    codes = {name for event in events for result in event.results for name in (result.analyte, result.code) if name}
    decoded = decode(items, context, datetime.now(UTC))
    codes |= {one.code for one in decoded.passed_over}
    return Contents(
        list(dict.fromkeys(event.patient_id for event in events)),
        codes | {code.rpartition("|")[2] for code in codes},
        list(dict.fromkeys(refusal.found for refusal in decoded.refusals if refusal.found)),
        payload,
    )
