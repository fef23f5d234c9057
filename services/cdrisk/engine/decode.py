"""The one way in. What readers yield from Kafka records, request bodies and files becomes facts here."""

from collections.abc import Iterable
from datetime import datetime

from cdrisk.contracts.errors import Refusal
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.engine.facts import Facts
from cdrisk.engine.normalise import Normalised
from cdrisk.engine.references import References
from cdrisk.formats.source import Context, Found, Item, Notes, PassedOver


def decode(items: Iterable[Item], context: Context, now: datetime) -> Facts:
    """Takes all the input of a record or a request, and gives one update for each event and patient."""
    decoder = Decoder(context, now)
    facts = decoder.decode(items)
    if decoder.references:
        facts.extend(decoder.finish())
    return facts


class Decoder:
    """Decodes several inputs that belong together, as a later one may name the patient of an earlier one."""

    __slots__ = ("_context", "_keeps_events", "_now", "events", "references")

    def __init__(self, context: Context, now: datetime, keeps_events: bool = False) -> None:
        self._context, self._now, self._keeps_events = context, now, keeps_events
        self.references: References | None = None
        self.events: list[Found] = []
        """With `keeps_events`, this has each event that gave an update."""

    def decode(self, items: Iterable[Item], name: str = "") -> Facts:
        """`name` goes before the position of each refusal."""
        facts = Facts()
        for item in items:
            if isinstance(item, Found) and not item.lacks_patient:
                event = Normalised(item, self._context, self._now)
                if event.update:
                    _add(facts.updates, event.update, self._context.is_stream)
                    if self._keeps_events:
                        self.events.append(item)
                if event.refusals:
                    facts.refusals += [_placed(one, name, one.where or item.where) for one in event.refusals]
                facts.passed_over += event.passed_over
            elif isinstance(item, PassedOver):
                facts.passed_over.append(item)
            elif isinstance(item, Notes):
                facts.passed_over += [*item.notes] * item.times
            elif isinstance(item, Refusal):
                facts.refusals.append(_placed(item, name, item.where))
            else:
                self.references = self.references or References(self._context)
                self.references.add(item._replace(where=_position(name, item.where)))
        return facts

    @property
    def waiting(self) -> int:
        """This many events wait for later input to name their patient."""
        return len(self.references.waiting) if self.references else 0

    def finish(self) -> Facts:
        """Gives what had to wait for all the input."""
        return self.decode(self.references.resolved() if self.references else ())


def _position(name: str, where: str) -> str:
    return f"{name}: {where}" if name and where else name or where


def _placed(refusal: Refusal, name: str, where: str) -> Refusal:
    return refusal.model_copy(update={"where": _position(name, where)})


def _add(updates: list[ChartUpdate], update: ChartUpdate, is_stream: bool) -> None:
    """An HL7 message is read as several events, as its results differ in time and status. It acts as one."""
    last = updates[-1] if updates else None
    if last and last.patient == update.patient and not last.merge and _belong_together(last, update, is_stream):
        last.observations += update.observations
        last.merge = update.merge
    else:
        updates.append(update)


def _belong_together(last: ChartUpdate, update: ChartUpdate, is_stream: bool) -> bool:
    """A Kafka record arrives at once. In a file, an id may come again with a later version, which stays apart."""
    if is_stream and (last.is_backfill or update.is_backfill):
        # A patient's history is one update, so that it gives only its final risks.
        return last.is_backfill == update.is_backfill
    return last.event_id == update.event_id and (is_stream or _arrival(last) == _arrival(update))


def _arrival(update: ChartUpdate) -> object:
    return update.sent_at or next((one.reported_at or one.collected_at for one in update.observations), None)
