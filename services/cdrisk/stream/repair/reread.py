"""Reading the lab topics again under today's settings, as after a code was mapped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import chain

from msgspec.structs import replace

from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Refusal, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, Observation
from cdrisk.engine.facts import Facts
from cdrisk.stream.batch import REFUSALS_KEPT, dead_letter
from cdrisk.stream.bus import Bus, Record, source_of
from cdrisk.stream.dead_letters import all_letters, closing_copy
from cdrisk.stream.feed import send_all
from cdrisk.stream.intake import decode_record, is_resent, mark_source, stream_contexts
from cdrisk.stream.ledger import read_ledgers
from cdrisk.stream.naming import check_naming
from cdrisk.stream.packing import Packer, encoded
from cdrisk.stream.topics import Layout, check_topics
from cdrisk.stream.transaction import Message


class Rereading:
    """Decodes lab records once more. Each keeps at most one open letter, which says what is now wrong."""

    def __init__(self, bus: Bus, layout: Layout) -> None:
        self._bus, self._layout, self._now = bus, layout, datetime.now(UTC)
        self._contexts = stream_contexts(bus.settings)
        ends = bus.ends(bus.settings.dead_letters_topic)
        # The last copy of a letter says whether it is open.
        self._letters: dict[str, DeadLetter] = {}
        for letter in all_letters(bus, ends):
            self._letters[letter.source] = letter.model_copy(update={"payload": None})
        self._closings: list[Message] = []
        self._openings: dict[bytes, list[Message]] = defaultdict(list)
        self.records = 0

    def is_refused(self, record: Record) -> bool:
        """Says whether the record has a letter that was not sent again, and so may have left a doubt."""
        letter = self._letters.get(source_of(record))
        return letter is not None and not letter.resent_at

    def decode(self, record: Record) -> Facts:
        was_refused = self.is_refused(record)
        decoded = decode_record(record, self._contexts[was_refused or is_resent(record)], self._now)
        for update in decoded.updates:
            try:
                encoded(update, self._layout)
            except Refused as refused:
                decoded.refusals.append(refused.refusal)
        self.records += 1
        has_changed = self._revise_letter(record, decoded.refusals[:REFUSALS_KEPT])
        if was_refused and has_changed:
            mark_source(decoded, record, int(self._now.timestamp() * 1000))
        # Intake marked it so, and the chart knows these results by that mark.
        elif is_resent(record) or decoded.refusals:
            mark_source(decoded, record, record.timestamp if is_resent(record) else None)
        return decoded

    def _revise_letter(self, record: Record, refusals: list[Refusal]) -> bool:
        """Says whether what is wrong with the record has changed."""
        letter, digest = self._letters.get(source_of(record)), blake2b(record.value or b"").digest()
        # The letter of a record that was sent again is that of its last copy.
        if is_resent(record) and self._openings.get(digest):
            self._openings[digest].pop()
        has_changed = _said(letter.refusals if letter else []) != _said(refusals)
        if has_changed:
            if letter and not (letter.resent_at or letter.dismissed_at):
                self._closings.append(closing_copy(self._bus, letter, "resent_at"))
            if refusals:
                self._openings[digest].append(dead_letter(record, refusals, self._bus.settings, self._layout)[1])
        return has_changed

    def send_letters(self) -> Counter[str]:
        """Gives the counts of all that was done."""
        openings = list(chain.from_iterable(self._openings.values()))
        send_all(self._bus, [*openings, *self._closings])
        return Counter(records=self.records, closed=len(self._closings), opened=len(openings))


def _said(refusals: list[Refusal]) -> list[tuple[str, str]]:
    return [(one.reason, one.message) for one in refusals]


def reread(bus: Bus, since: datetime) -> Counter[str]:
    """Reads up to where the workers have read. They may keep running, and running this twice changes no answer."""
    layout = check_topics(bus, [])
    check_naming(bus, read_ledgers(bus, states_only=True), may_rename=False)
    ends = {part: commit.offset for part, commit in bus.committed().items() if part.topic in bus.settings.lab_topics}
    rereading, merges, live = Rereading(bus, layout), [], set()
    results: dict[Identity, list[Observation]] = defaultdict(list)
    for record in bus.read(ends, bus.offsets_since(ends, since)):
        for update in rereading.decode(record).updates:
            results[update.patient] += update.observations
            if not update.is_backfill:
                live.add(update.patient)
            if update.merge and rereading.is_refused(record):
                merges.append(
                    ChartUpdate(update.event_id, update.patient, merge=update.merge, is_backfill=update.is_backfill)
                )
    # A patient's results go together, or a value that was corrected later would raise an alert on its way.
    updates = chain(
        merges, (reread_update(patient, own, patient not in live) for patient, own in results.items() if own)
    )
    send_updates(bus, updates, layout)
    return rereading.send_letters()


def reread_update(patient: Identity, observations: Iterable[Observation], is_backfill: bool = False) -> ChartUpdate:
    return ChartUpdate(
        f"reread at {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", patient, tuple(observations), is_backfill=is_backfill
    )


def send_updates(bus: Bus, updates: Iterable[ChartUpdate], layout: Layout) -> None:
    packer = Packer(bus.settings.observations_topic, layout)
    for update in updates:
        for part in _fitting(update, layout):
            packer.add(part)
    send_all(bus, packer.messages())


def _fitting(update: ChartUpdate, layout: Layout) -> Iterator[ChartUpdate]:
    """Splits an update until each part fits a record. Spectra are the first to go into others."""
    try:
        encoded(update, layout)
    except Refused:
        ordered = tuple(sorted(update.observations, key=lambda one: one.spectrum is not None))
        # One that is too large alone has its dead letter.
        if ordered[1:]:
            others = sum(one.spectrum is None for one in ordered)
            cut = others if 0 < others < len(ordered) else len(ordered) // 2
            yield from _fitting(replace(update, observations=ordered[:cut]), layout)
            yield from _fitting(reread_update(update.patient, ordered[cut:], update.is_backfill), layout)
    else:
        yield update
