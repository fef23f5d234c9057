"""The one way in. Kafka records, request bodies and files all become chart updates here."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import chain

from msgspec import Struct, field

from cdrisk.contracts.errors import Refusal, Refused
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.engine.normalise import normalise
from cdrisk.engine.references import References
from cdrisk.formats.source import Context, Found, Item, Items, PassedOver, Repeated


class Facts(Struct):
    updates: list[ChartUpdate] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)

    @property
    def is_usable(self) -> bool:
        return any(
            update.merge or any(observation.doubt is None for observation in update.observations)
            for update in self.updates
        )

    def passed_over_counts(self) -> list[tuple[PassedOver, int]]:
        return Counter(self.passed_over).most_common()


class TooManyEvents(Exception):
    pass


def at_most(limit: int, items: Iterable[Item]) -> Items:
    """Raises TooManyEvents as soon as it is so. A refusal counts as an event."""
    for item in items:
        limit -= isinstance(item, Found | Refusal)
        if limit < 0:
            raise TooManyEvents
        yield item


def decode(items: Iterable[Item], context: Context, now: datetime) -> Facts:
    """All the input of a record or a request, as one update for each event and patient."""
    whole = References(context)
    return decode_part(chain(whole.sift(items), whole.rest()), context, now)


def decode_part(
    items: Iterable[Item], context: Context, now: datetime, accepted: list[LabEvent] | None = None
) -> Facts:
    """Takes what a `References` has let through. Events that gave an update are also added to `accepted`."""
    decoded = Facts()
    for item in items:
        if isinstance(item, Found):
            first = len(decoded.refusals)
            try:
                if update := normalise(item.event, context, now, decoded.refusals, decoded.passed_over):
                    _add(decoded.updates, update)
                    if accepted is not None:
                        accepted.append(item.event)
            except Refused as refused:
                decoded.refusals.append(refused.refusal)
            for refusal in decoded.refusals[first:]:
                refusal.where = refusal.where or item.where
        elif isinstance(item, PassedOver):
            decoded.passed_over.append(item)
        elif isinstance(item, Repeated):
            decoded.passed_over += [item.note] * item.times
        elif isinstance(item, Refusal):
            decoded.refusals.append(item)
    return decoded


def _add(updates: list[ChartUpdate], update: ChartUpdate) -> None:
    """An HL7 message is read as several events, as its results differ in time and status. It acts as one."""
    last = updates[-1] if updates else None
    if last and (last.event_id, last.patient) == (update.event_id, update.patient) and not last.merge:
        last.observations += update.observations
        last.merge = update.merge
    else:
        updates.append(update)
