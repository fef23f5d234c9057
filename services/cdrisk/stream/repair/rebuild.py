"""Making every chart and the ledger anew, after a loss, or a change of naming settings or of the partition count."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import chain

from kafka import TopicPartition
from msgspec.structs import replace

from cdrisk.clinical.alerts.states import paged_states
from cdrisk.clinical.charts.chart import IDLE, KEPT
from cdrisk.clinical.charts.patients import Patients
from cdrisk.contracts.alerts import AlertState
from cdrisk.contracts.errors import CdriskError, Doubt
from cdrisk.contracts.observations import Identity, LedgerEntry, Observation, PartitionState
from cdrisk.stream.bus import Bus, Commits, Offsets, partition_of, patient_key
from cdrisk.stream.feed import send_all
from cdrisk.stream.ledger import Ledger, entry_message, read_ledgers, state_message
from cdrisk.stream.losses import NEEDED, lost_partitions, with_loss
from cdrisk.stream.naming import only_renames, present_naming
from cdrisk.stream.repair.gathering import Gathering
from cdrisk.stream.repair.last_alerts import last_alerts
from cdrisk.stream.repair.last_risks import LastRisks, restored
from cdrisk.stream.repair.reread import Rereading, reread_update, send_updates
from cdrisk.stream.stamps import stamp, stamped_partitions
from cdrisk.stream.topics import STOP_WORKERS, check_topics, set_offsets
from cdrisk.stream.transaction import Message


def rebuild(bus: Bus) -> Counter[str]:
    """Workers accept the new charts only after the last steps, so it is safe to run again if it is interrupted."""
    settings, now = bus.settings, datetime.now(UTC)
    _check_that_workers_are_stopped(bus)
    layout, commits, ledgers = check_topics(bus, []), bus.committed(), read_ledgers(bus)
    labs, observations = bus.lab_ends(), bus.ends(settings.observations_topic)
    states = [ledger.state for ledger in ledgers.values() if ledger.state] or [PartitionState(present_naming(settings))]
    old = next((one for one in states if one.naming != present_naming(settings, one.naming)), states[0])
    placed = stamped_partitions(commits.values(), layout.partitions)
    lost = {number for number in lost_partitions(bus, ledgers) if number < placed}

    gathering = Gathering(bus, old, [entry for ledger in ledgers.values() for entry in ledger.entries], now)
    rereading, risks = Rereading(bus, layout), LastRisks(bus, now - KEPT)
    unread = {part: commit.offset for part, commit in commits.items()}
    starts = {part: min(at, unread.get(part, at)) for part, at in bus.offsets_since(labs, now - NEEDED).items()}
    for record in bus.read(labs, starts):
        is_new = record.offset >= unread.get(TopicPartition(record.topic, record.partition), 0)
        gathering.read_lab(record, rereading, is_new=is_new)
    patients, aliases = gathering.merged()
    charts = gathering.charts(aliases)
    for patient, standing in risks.standing.items():
        for risk in standing.values() if partition_of(patient_key(patient), placed) in lost else ():
            own = charts.setdefault(aliases.survivor(gathering.today(patient)), [])
            own += restored(risk, own)

    naming = present_naming(settings, old.naming)
    # Results may be missing where some were lost, and anywhere if they cannot follow the new settings.
    exposed = set(ledgers) if not only_renames(old.naming, naming) or (lost and placed != len(ledgers)) else lost
    earlier = max((one.lost_until for one in states if one.lost_until), default=None)
    latest = _labs_whole_since(bus, labs, commits, now) or earlier
    new = {number: PartitionState(naming, lost_until=latest if number in exposed else earlier) for number in ledgers}

    told = {patient for patient, standing in risks.standing.items() if standing}
    history = gathering.only_backfilled(aliases)
    updates = (
        replace(
            reread_update(patient, charts.get(patient, ()), patient in history),
            replaces=True,
            standing=risks.series_of(patient),
        )
        for patient in {*charts, *gathering.stored, *told}
    )
    send_updates(bus, updates, layout)
    counts = rereading.send_letters()
    alerts = _alerts(bus, ledgers, risks, lambda patient: aliases.survivor(gathering.today(patient)), now)
    send_all(bus, _ledger_messages(bus, ledgers, _entries(ledgers, patients, alerts)))
    # Earlier observations are replayed in silence, as partial charts would give answers.
    set_offsets(bus, labs | observations, stamp(layout.partitions))
    send_all(bus, (state_message(state, number, settings) for number, state in new.items()))
    return counts + Counter(charts=len(charts), incomplete=_count_in_doubt(charts, new))


def _check_that_workers_are_stopped(bus: Bus) -> None:
    group = bus.settings.kafka_group
    if bus.ask_coordinator(lambda admin: admin.describe_groups([group]))[group]["members"]:
        raise CdriskError(f"The group {group} still has members. {STOP_WORKERS}")


def _labs_whole_since(bus: Bus, labs: Offsets, commits: Commits, now: datetime) -> datetime | None:
    """Gives None if the lab topics have lost nothing. Kafka forgets the offsets of a topic that is made anew."""
    cut = [part for part, first in bus.beginnings(labs).items() if first or part not in commits]
    if not cut:
        return None
    return datetime.fromtimestamp(min(now.timestamp(), max(bus.first_times(cut).values())), UTC)


def _entries(
    ledgers: Mapping[int, Ledger], patients: Patients, alerts: Mapping[Identity, Iterable[AlertState]]
) -> list[LedgerEntry]:
    sent = {entry.patient: entry.sent for ledger in ledgers.values() for entry in ledger.entries}
    return [
        LedgerEntry(
            who, patients.aliases.get(who), patients.reversed.get(who), tuple(alerts.get(who, ())), sent.get(who, ())
        )
        for who in {*patients.aliases, *patients.reversed, *alerts, *sent}
    ]


def _alerts(
    bus: Bus, ledgers: Mapping[int, Ledger], risks: LastRisks, id_of: Callable[[Identity], Identity], now: datetime
) -> dict[Identity, list[AlertState]]:
    """Alerts follow their patient's id, so that nobody is paged twice. Where the ledger has lost one, a topic tells."""
    sources = chain(
        ((entry.patient, entry.alerts) for ledger in ledgers.values() for entry in ledger.entries),
        last_alerts(bus, now - IDLE).items(),
        ((patient, paged_states(patient, series, now.timestamp())) for patient, series in risks.announced.items()),
    )
    alerts: dict[Identity, list[AlertState]] = defaultdict(list)
    known: set[object] = set()
    for patient, states in sources:
        for state in states:
            if known.isdisjoint(names := (state.alert_id, (patient, state.kind, state.episode_id))):
                known.update(names)
                alerts[id_of(patient)].append(state)
    return alerts


def _ledger_messages(bus: Bus, ledgers: Mapping[int, Ledger], entries: Iterable[LedgerEntry]) -> Iterator[Message]:
    """Each entry goes to its patient's partition, and then leaves any other."""
    for entry in entries:
        yield entry_message(entry, partition_of(patient_key(entry.patient), len(ledgers)), bus.settings)
    for number, ledger in ledgers.items():
        for entry in ledger.entries:
            if partition_of(patient_key(entry.patient), len(ledgers)) != number:
                yield entry_message(LedgerEntry(entry.patient), number, bus.settings)


def _count_in_doubt(charts: Mapping[Identity, list[Observation]], states: Mapping[int, PartitionState]) -> int:
    count = 0
    for patient, own in charts.items():
        update = with_loss(reread_update(patient, own), states[partition_of(patient_key(patient), len(states))])
        count += any(one.doubt == Doubt.LOST for one in update.observations)
    return count
