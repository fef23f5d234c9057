"""Noticing that observations which charts rest on have left their topic."""

from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta

from kafka import TopicPartition

from cdrisk.contracts.errors import CdriskError
from cdrisk.stream.bus import Bus, Record
from cdrisk.stream.ledger import Ledger, read_ledgers

# An episode's 30 days, and the 30 for which it is then kept.
NEEDED = timedelta(days=60)
KEPT = timedelta(days=30)
REBUILD = "Stop all workers, and run `cdrisk topics rebuild`."
_DAY_MS = 86_400_000
# Risks are stamped by a worker's clock, and observations by a broker's.
_SKEW_MS = 60_000

Marks = tuple[tuple[int, int], ...]


def marked(marks: Marks, record: Record) -> Marks:
    """The marks once this record is charted. They change once a day."""
    if marks and record.timestamp - marks[-1][1] < _DAY_MS:
        return marks
    oldest = record.timestamp - NEEDED.total_seconds() * 1000
    return (*(mark for mark in marks if mark[1] >= oldest), (record.offset, record.timestamp))


def check_charts(bus: Bus, ledgers: Mapping[int, Ledger] | None = None) -> None:
    """Raises CdriskError."""
    if lost := lost_partitions(bus, read_ledgers(bus) if ledgers is None else ledgers):
        raise CdriskError(
            f"{bus.settings.observations_topic} has lost records that charts rest on, in partition "
            f"{', '.join(map(str, sorted(lost)))}, so answers would miss earlier results. {REBUILD}"
        )


def lost_partitions(bus: Bus, ledgers: Mapping[int, Ledger]) -> set[int]:
    """A record that was marked must still be there, with its timestamp: a topic that is made anew reuses offsets."""
    oldest = (datetime.now(UTC) - NEEDED).timestamp() * 1000
    needed = {
        TopicPartition(bus.settings.observations_topic, number): mark
        for number, ledger in ledgers.items()
        if ledger.state and (mark := next((mark for mark in ledger.state.marks if mark[1] >= oldest), None))
    }
    lost = {part.partition for part in needed}
    if needed:
        ends = bus.ends(bus.settings.observations_topic)
        starts = {part: offset for part, (offset, _) in needed.items() if offset < ends.get(part, 0)}
        for record in bus.read({part: offset + 1 for part, offset in starts.items()}, starts):
            if needed[TopicPartition(record.topic, record.partition)] == (record.offset, record.timestamp):
                lost.remove(record.partition)
    unmarked = {number for number, ledger in ledgers.items() if ledger.state is None}
    return lost | unmarked if unmarked and _has_risks_from_nowhere(bus) else lost


def _has_risks_from_nowhere(bus: Bus) -> bool:
    """Without marks, as when the ledger is gone too, a recent risk that is older than every observation tells."""
    risks = bus.ends(bus.settings.risks_topic)
    if not any(risks.values()):
        return False
    observations = bus.ends(bus.settings.observations_topic)
    with closing(bus.consumer(isolation_level="read_uncommitted")) as consumer:
        since = int((datetime.now(UTC) - KEPT).timestamp() * 1000)
        firsts = consumer.offsets_for_times(dict.fromkeys(risks, since) | dict.fromkeys(observations, 0))
    risk, observation = (
        min((first.timestamp for part in parts if (first := firsts.get(part))), default=float("inf"))
        for parts in (risks, observations)
    )
    return bool(risk < observation - _SKEW_MS)
