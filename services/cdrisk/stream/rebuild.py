"""Making every chart anew, after observations were lost or the settings that name patients have changed.

Charts come from the lab topics, then from the observations that are left, then from the bases of the last risks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import json
from msgspec.structs import replace

from cdrisk.contracts.errors import CdriskError, Doubt, Refused
from cdrisk.contracts.observations import (
    CHART,
    PROFILE,
    SPECTRUM,
    UNDATED,
    ChartUpdate,
    Identity,
    Merge,
    Observation,
    PartitionState,
)
from cdrisk.contracts.risks import Risk, read_risk
from cdrisk.features.analytes import ANALYTES
from cdrisk.scoring.aliases import Aliases
from cdrisk.scoring.ward import Ward, without_urls
from cdrisk.stream.batch import chart_message
from cdrisk.stream.bus import Bus, Offsets, Record, partition_of, patient_key
from cdrisk.stream.feed import risk_json, send_all
from cdrisk.stream.intake import decode_record
from cdrisk.stream.ledger import read_ledgers, state_message
from cdrisk.stream.losses import KEPT, NEEDED, lost_partitions
from cdrisk.stream.naming import context_under, moved, naming_of, renamings
from cdrisk.stream.reread import Rereading, chart_messages
from cdrisk.stream.stored import chart_update
from cdrisk.stream.topics import STOP_WORKERS, check_topics, set_offsets
from cdrisk.stream.transaction import Message

# A basis also lists features, such as the peaks of a spectrum.
_CHARTED = {*ANALYTES, PROFILE, SPECTRUM}


def rebuild(bus: Bus) -> Counter[str]:
    """Workers accept the new charts only after the last step, so it is safe to run again if it is interrupted."""
    settings = bus.settings
    _check_that_workers_are_stopped(bus)
    committed = {part: commit.offset for part, commit in bus.committed().items()}
    labs, observations = bus.lab_ends(), bus.ends(settings.observations_topic)
    charts = _Charts(bus, labs, observations, committed)
    send_all(bus, charts.messages())
    send_all(bus, charts.rereading.letter_messages)
    firsts = bus.offsets_since(observations, UNDATED)
    # What is left of a damaged partition is replayed in silence, or its partial charts would give answers.
    skipped = {
        part: end
        for part, end in observations.items()
        if part.partition in charts.lost or not firsts[part] <= committed.get(part, -1) <= end
    }
    set_offsets(bus, labs | {part: skipped.get(part, committed.get(part, 0)) for part in observations})
    send_all(bus, (state_message(PartitionState(charts.naming), part.partition, settings) for part in observations))
    return charts.rereading.counts


def _check_that_workers_are_stopped(bus: Bus) -> None:
    group = bus.settings.kafka_group
    if bus.ask_coordinator(lambda admin: admin.describe_groups([group]))[group]["members"]:
        raise CdriskError(f"The group {group} still has members. {STOP_WORKERS}")


class _Charts:
    """Stored results have the ids that the old settings gave, and those that are read again have today's."""

    def __init__(self, bus: Bus, labs: Offsets, observations: Offsets, committed: Offsets) -> None:
        self._bus, self._now, self._layout = bus, datetime.now(UTC), check_topics(bus, [])
        self.rereading = Rereading(bus, self._layout)
        ledgers = read_ledgers(bus)
        self.lost = lost_partitions(bus, ledgers)
        present = naming_of(bus.settings)
        namings = [ledger.state.naming for ledger in ledgers.values() if ledger.state]
        old = next((naming for naming in namings if naming != present), present)
        self.naming = replace(present, timezone=present.timezone or old.timezone)
        self._renamed = {was: now for was, now in renamings(old, present).items() if now is not None}
        self._old_context = context_under(old, bus.settings)
        self._new_ids: dict[Identity, set[Identity]] = defaultdict(set)
        self._results: dict[Identity, list[Observation]] = defaultdict(list)
        self._recent: set[Identity] = set()
        self._recently_stored: set[Identity] = set()
        self._merges: dict[Merge, None] = {}

        entries = [entry for ledger in ledgers.values() for entry in ledger.entries]
        self._reversed = {entry.patient: entry.reversed for entry in entries if entry.reversed}
        self._known_merges = [entry.alias for entry in entries if entry.alias]
        self._stored, stored_merges = self._read_stored(observations)
        stored_merges = [*self._known_merges, *stored_merges]
        old_aliases = self._aliases(stored_merges)
        starts = bus.offsets_since(labs, self._now - NEEDED)
        read_again: set[object] = set()
        for record in bus.read(labs, {part: min(start, committed.get(part, start)) for part, start in starts.items()}):
            read_again |= self._read_lab(record, old_aliases)
        for patient, own in self._stored.items():
            survivor = old_aliases.survivor(patient)
            kept = [one for one in own if _place(survivor, one) not in read_again]
            self._results[self._today(patient)] += kept
        for merge in stored_merges:
            renamed = replace(merge, retired=self._today(merge.retired), survivor=self._today(merge.survivor))
            self._merges[renamed] = None

    def messages(self) -> Iterator[Message]:
        bus, layout, counts = self._bus, self._layout, self.rereading.counts
        merges = [merge for merge in self._merges if merge.retired != merge.survivor]
        aliases = self._aliases(merges)
        charts: dict[Identity, dict[bytes, Observation]] = defaultdict(dict)
        for patient, own in self._results.items():
            survivor = aliases.survivor(patient)
            for one in own if survivor == patient else without_urls(tuple(own)):
                charts[survivor][json.encode(one)] = one
        recent = set(map(aliases.survivor, self._recent.union(map(self._today, self._recently_stored))))
        results = {patient: list(charts[patient].values()) for patient in recent}
        for risk in self._last_risks():
            own = results.setdefault(aliases.survivor(self._today(Identity(risk.patient_id, risk.authority))), [])
            own += _restored(risk, own)
        # Old charts are emptied first, or a merge would carry one into a chart that is already rebuilt.
        for patient in self._stored.keys() - results.keys():
            yield from chart_messages(bus, layout, patient, (), replaces=True)
        for merge in dict.fromkeys(merges).keys() - set(self._known_merges):
            yield chart_message(ChartUpdate(merge.event_id, merge.retired, merge=merge), bus.settings, layout)
        for patient, own in results.items():
            counts.update(charts=1, incomplete=any(one.doubt == Doubt.LOST for one in own))
            yield from chart_messages(bus, layout, patient, own, replaces=True)

    def _read_stored(self, ends: Offsets) -> tuple[dict[Identity, list[Observation]], list[Merge]]:
        stored: dict[Identity, list[Observation]] = {}
        merges: list[Merge] = []
        for record in self._bus.read(ends, self._bus.offsets_since(ends, self._now - NEEDED)):
            with suppress(Refused):
                update = chart_update(record)
                own = stored.setdefault(update.patient, [])
                own[0 if update.replaces else len(own) :] = update.observations
                merges += filter(None, [update.merge])
                self._note(update.patient, record, self._recently_stored)
        return stored, merges

    def _read_lab(self, record: Record, old_aliases: Aliases) -> set[object]:
        """Gives the places of the stored results that this reading replaces."""
        decoded = self.rereading.decode(record)
        old, new = decode_record(record, self._old_context, self._now).updates, decoded.updates
        for update in new:
            self._results[update.patient] += update.observations
            self._merges |= dict.fromkeys(filter(None, [update.merge]))
            self._note(update.patient, record, self._recent)
        was, now = (list(dict.fromkeys(update.patient for update in updates)) for updates in (old, new))
        for before, after in zip(was, now, strict=True) if len(was) == len(now) else ():
            self._new_ids[before].add(after)
        # What today's settings cannot read at all is kept as it was stored.
        replaced = old if new or not decoded.refusals else []
        return {_place(old_aliases.survivor(update.patient), one) for update in replaced for one in update.observations}

    def _note(self, patient: Identity, record: Record, recent: set[Identity]) -> None:
        if record.timestamp / 1000 > (self._now - KEPT).timestamp():
            recent.add(patient)

    def _today(self, patient: Identity) -> Identity:
        new = self._new_ids.get(patient, ())
        return min(new) if len(new) == 1 else moved(patient, self._renamed)

    def _aliases(self, merges: list[Merge]) -> Aliases:
        ward = Ward()
        ward.reversed = dict(self._reversed)
        aliases = Aliases(ward)
        for merge in merges:
            with suppress(Refused):
                aliases.add(merge)
        return aliases

    def _last_risks(self) -> list[Risk]:
        """Of the patients whose observations were lost."""
        bus, last = self._bus, {}
        ends = bus.ends(bus.settings.risks_topic) if self.lost else {}
        for record in bus.read(ends, bus.offsets_since(ends, self._now - KEPT)):
            with suppress(ValueError):
                risk = read_risk(risk_json(record))
                key = patient_key(Identity(risk.patient_id, risk.authority))
                if partition_of(key, self._layout.partitions) in self.lost:
                    last[key, risk.question, risk.episode_id] = risk
        return [risk for risk in last.values() if risk.status != "withdrawn"]


def _place(patient: Identity, one: Observation) -> object:
    return patient, one.event_id, one.specimen, one.collected_at


def _restored(risk: Risk, known: list[Observation]) -> list[Observation]:
    """A risk's results that are nowhere else. They keep its episode and its alert, and rule out reassurance."""
    have = {(one.event_id, one.analyte) for one in known}
    missing = [
        one for one in risk.basis if (one.event_id, one.analyte) not in have and (one.unit or one.analyte in _CHARTED)
    ]
    restored = [
        Observation(
            one.analyte,
            f"restored {one.event_id}",
            one.collected_at,
            one.event_id,
            one.value,
            one.comparator,
            one.unit,
            doubt=Doubt.LOST,
        )
        for one in missing
        if isinstance(one.value, float) or one.value == "positive"
    ]
    return [*restored, Observation(CHART, Doubt.LOST, UNDATED, "", doubt=Doubt.LOST)] if missing or not known else []
