"""Every result and merge that Kafka still holds, under the ids that today's settings give.

A lab record that is still there is read again. What only the observations topic holds is taken as it was stored.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from msgspec import json
from msgspec.structs import replace

from cdrisk.clinical.charts.chart import KEPT
from cdrisk.clinical.charts.merges import Aliases
from cdrisk.clinical.charts.patients import Patients, without_urls
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.observations import Identity, LedgerEntry, Merge, Observation, PartitionState, Reversal
from cdrisk.stream.bus import Bus, Record
from cdrisk.stream.intake import decode_record
from cdrisk.stream.losses import NEEDED
from cdrisk.stream.naming import RENAMED, context_under, moved, present_naming, safe_renamings
from cdrisk.stream.repair.reread import Rereading
from cdrisk.stream.stored import chart_updates


class Gathering:
    """`state` says how the stored results were named."""

    def __init__(self, bus: Bus, state: PartitionState, entries: list[LedgerEntry], now: datetime) -> None:
        self._bus, self._now = bus, now
        self._old_context = context_under(state.naming, bus.settings)
        self._renamed = safe_renamings(state.naming, present_naming(bus.settings, state.naming))
        self._renamed_before = state.renamed
        self._new_ids: dict[Identity, set[Identity]] = defaultdict(set)
        self._reversed = {entry.patient: entry.reversed for entry in entries if entry.reversed}
        self._stored_merges = [entry.alias for entry in entries if entry.alias]
        self.stored: dict[Identity, list[Observation]] = defaultdict(list)
        self._recently_stored: set[Identity] = set()
        self._read_stored()
        self._old_aliases = _aliases(Patients(), self._reversed, self._stored_merges)
        self._read: dict[Identity, list[Observation]] = defaultdict(list)
        self._read_merges: list[Merge] = []
        self._recently_read: set[Identity] = set()
        self._read_again: set[object] = set()
        self._read_live: set[Identity] = set()

    def _read_stored(self) -> None:
        ends = self._bus.ends(self._bus.settings.observations_topic)
        records = self._bus.read(ends, self._bus.offsets_since(ends, self._now - NEEDED))
        # A chart is in two partitions once their count has changed.
        for record in sorted(records, key=lambda record: record.timestamp):
            with suppress(Refused):
                for update in chart_updates(record):
                    own = self.stored[update.patient]
                    own[0 if update.replaces else len(own) :] = update.observations
                    self._stored_merges += filter(None, [update.merge])
                    if self._is_recent(record):
                        self._recently_stored.add(update.patient)

    def read_lab(self, record: Record, rereading: Rereading, *, is_new: bool) -> None:
        decoded = rereading.decode(record)
        old, new = decode_record(record, self._old_context, self._now).updates, decoded.updates
        for update in new:
            self._read[update.patient] += update.observations
            self._read_merges += filter(None, [update.merge])
            if not update.is_backfill:
                self._read_live.add(update.patient)
            if is_new or self._is_recent(record):
                self._recently_read.add(update.patient)
        was, now = (list(dict.fromkeys(update.patient for update in updates)) for updates in (old, new))
        for before, after in zip(was, now, strict=True) if len(was) == len(now) else ():
            self._new_ids[before].add(after)
        # What today's settings cannot read at all is kept as it was stored.
        for update in old if new or not decoded.refusals else ():
            survivor = self._old_aliases.survivor(update.patient)
            self._read_again.update(_place(survivor, one) for one in update.observations)

    def _is_recent(self, record: Record) -> bool:
        return bool(record.timestamp / 1000 > (self._now - KEPT).timestamp())

    def today(self, patient: Identity) -> Identity:
        """Gives the id that a stored one now has."""
        patient = moved(patient, self._renamed_before)
        new = self._new_ids.get(patient, ())
        return min(new) if len(new) == 1 else moved(patient, self._renamed)

    def merged(self) -> tuple[Patients, Aliases]:
        """Gives today's aliases and reversals, once every lab record is read. A renaming is no longer a merge."""
        renames = [merge for merge in self._stored_merges if merge.event_id == RENAMED]
        # Renamings are kept as reversals, so that they cannot take a chart away in a takeover.
        reversals = {merge.retired: Reversal(merge, 0) for merge in renames}
        for patient, reversal in self._reversed.items():
            reversals[self.today(patient)] = replace(reversal, merge=self._of_today(reversal.merge))
        stored = (self._of_today(merge) for merge in self._stored_merges if merge.event_id != RENAMED)
        patients = Patients()
        return patients, _aliases(patients, reversals, [*stored, *self._read_merges])

    def _of_today(self, merge: Merge) -> Merge:
        return replace(merge, retired=self.today(merge.retired), survivor=self.today(merge.survivor))

    def charts(self, aliases: Aliases) -> dict[Identity, list[Observation]]:
        """Gives the charts of the patients who are still followed."""
        charts: dict[Identity, dict[bytes, Observation]] = defaultdict(dict)
        kept = ((self.today(patient), self._kept(patient, own)) for patient, own in self.stored.items())
        for patient, own in (*self._read.items(), *kept):
            survivor = aliases.survivor(patient)
            for one in own if survivor == patient else without_urls(tuple(own)):
                charts[survivor][json.encode(one)] = one
        recent = self._recently_read.union(map(self.today, self._recently_stored))
        return {patient: list(charts[patient].values()) for patient in map(aliases.survivor, recent)}

    def only_backfilled(self, aliases: Aliases) -> set[Identity]:
        """Gives the patients of whom the lab topics hold nothing but history."""
        return set(map(aliases.survivor, self._read)).difference(map(aliases.survivor, self._read_live))

    def _kept(self, patient: Identity, own: list[Observation]) -> list[Observation]:
        """A stored result keeps its corrections, as those that are read again may now have other times."""
        survivor = self._old_aliases.survivor(patient)
        only_stored = [one for one in own if _place(survivor, one) not in self._read_again]
        names = {name for one in only_stored for name in (one.specimen, one.order) if name}
        changes = (one for one in own if one.status != "final" and {one.specimen, one.order} & names)
        return [*only_stored, *changes]


def _aliases(patients: Patients, reversals: Mapping[Identity, Reversal], merges: Iterable[Merge]) -> Aliases:
    patients.reversed = dict(reversals)
    aliases = Aliases(patients)
    for merge in merges:
        with suppress(Refused):
            if merge.retired != merge.survivor:
                aliases.add(merge)
    return aliases


def _place(patient: Identity, one: Observation) -> object:
    return patient, one.event_id, one.specimen, one.collected_at
