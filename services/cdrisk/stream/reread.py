"""Reading the lab topics again under today's settings, as after a code was mapped."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, Observation
from cdrisk.formats.decode import Decoded
from cdrisk.formats.source import Context
from cdrisk.stream.batch import REFUSALS_KEPT, chart_message, dead_letter, source_of
from cdrisk.stream.bus import Bus, Record
from cdrisk.stream.dead_letters import all_letters, closing_copy
from cdrisk.stream.feed import send_all
from cdrisk.stream.intake import decode_record, mark_source
from cdrisk.stream.topics import Layout, check_topics
from cdrisk.stream.transaction import Message


class Rereading:
    """Decodes lab records once more. Each keeps at most one open letter, which says what is now wrong."""

    def __init__(self, bus: Bus, layout: Layout) -> None:
        self._bus, self._layout, self._now = bus, layout, datetime.now(UTC)
        self._contexts = {
            is_resent: Context(bus.settings, is_stream=True, is_resent=is_resent) for is_resent in (False, True)
        }
        ends = bus.ends(bus.settings.dead_letters_topic)
        # The last copy of a letter says whether it is open.
        self._letters: dict[str, DeadLetter] = {}
        for letter in all_letters(bus, ends):
            self._letters[letter.source] = letter.model_copy(update={"payload": None})
        self.letter_messages: list[Message] = []
        self.counts: Counter[str] = Counter()

    def decode(self, record: Record) -> Decoded:
        letter = self._letters.get(source_of(record))
        may_have_left_doubt = letter is not None and not letter.resent_at
        decoded = decode_record(record, self._contexts[may_have_left_doubt], self._now)
        if may_have_left_doubt or decoded.refusals:
            mark_source(decoded, record, int(self._now.timestamp() * 1000) if may_have_left_doubt else None)
        self.counts["records"] += 1
        is_open = letter is not None and not (letter.resent_at or letter.dismissed_at)
        says = [(one.reason, one.message) for one in (letter.refusals if letter else ())]
        if says != [(one.reason, one.message) for one in decoded.refusals[:REFUSALS_KEPT]]:
            if letter and is_open:
                self.letter_messages.append(closing_copy(self._bus, letter, "resent_at"))
                self.counts["closed"] += 1
            if decoded.refusals:
                self.letter_messages.append(dead_letter(record, decoded.refusals, self._bus.settings, self._layout)[1])
                self.counts["opened"] += 1
        return decoded


def reread(bus: Bus, since: datetime) -> Counter[str]:
    """Up to where the workers have read. They may keep running, and running this twice changes nothing."""
    layout = check_topics(bus, [])
    ends = {part: commit.offset for part, commit in bus.committed().items() if part.topic in bus.settings.lab_topics}
    rereading, merges = Rereading(bus, layout), []
    results: dict[Identity, list[Observation]] = defaultdict(list)
    for record in bus.read(ends, bus.offsets_since(ends, since)):
        for update in rereading.decode(record).updates:
            results[update.patient] += update.observations
            merges += [ChartUpdate(update.event_id, update.patient, merge=update.merge)] if update.merge else []
    # A patient's results go together, or a value that was corrected later would raise an alert on its way.
    charts = (one for patient, own in results.items() if own for one in chart_messages(bus, layout, patient, own))
    send_all(bus, chain((chart_message(one, bus.settings, layout) for one in merges), charts))
    send_all(bus, rereading.letter_messages)
    return rereading.counts


def chart_messages(
    bus: Bus, layout: Layout, patient: Identity, observations: Sequence[Observation], replaces: bool = False
) -> Iterator[Message]:
    """One record if they fit in one. Spectra are the first to go into others."""
    ordered = tuple(sorted(observations, key=lambda one: one.spectrum is not None))
    event_id = f"reread at {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    try:
        yield chart_message(ChartUpdate(event_id, patient, ordered, replaces=replaces), bus.settings, layout)
    except Refused:
        # One that is too large alone was refused when it first came.
        if ordered[1:]:
            others = sum(one.spectrum is None for one in ordered)
            cut = others if 0 < others < len(ordered) else len(ordered) // 2
            yield from chart_messages(bus, layout, patient, ordered[:cut], replaces)
            yield from chart_messages(bus, layout, patient, ordered[cut:])
