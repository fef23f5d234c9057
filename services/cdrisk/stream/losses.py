"""Noticing that observations which charts rest on have left their topic."""

from collections.abc import Mapping
from datetime import UTC, datetime

from kafka import TopicPartition
from msgspec.structs import replace

from cdrisk.clinical.charts.chart import KEPT, REMEMBERED, chart_doubt
from cdrisk.clinical.spans import LEAD_IN
from cdrisk.contracts.errors import CdriskError, Doubt
from cdrisk.contracts.observations import UNDATED, ChartUpdate, PartitionState
from cdrisk.stream.bus import Bus, Record
from cdrisk.stream.ledger import Ledger, read_ledgers
from cdrisk.stream.stamps import has_state

NEEDED = REMEMBERED
REBUILD = "Stop all workers, and run `cdrisk topics rebuild`."
_DAY_MS = 86_400_000
# Risks are stamped by a worker's clock, and observations by a broker's.
_SKEW_SECONDS = 60
LOST = chart_doubt(Doubt.LOST)

Marks = tuple[tuple[int, int], ...]


def marked(marks: Marks, record: Record) -> Marks:
    """Gives the marks once this record is charted. They change once a day."""
    if marks and record.timestamp - marks[-1][1] < _DAY_MS:
        return marks
    oldest = record.timestamp - NEEDED.total_seconds() * 1000
    return (*(mark for mark in marks if mark[1] >= oldest), (record.offset, record.timestamp))


def check_charts(bus: Bus, ledgers: Mapping[int, Ledger] | None = None) -> None:
    """Raises CdriskError if results or merges have been lost."""
    ledgers, settings = read_ledgers(bus, states_only=True) if ledgers is None else ledgers, bus.settings
    if lost := lost_partitions(bus, ledgers):
        raise _lost(settings.observations_topic, lost, "earlier results")
    stateless = {number for number, ledger in ledgers.items() if ledger.state is None}
    ends = bus.ends(settings.observations_topic) if stateless else {}
    if written := [part for part, end in ends.items() if end and part.partition in stateless]:
        commits = bus.committed()
        if lost := {part.partition for part in written if has_state(commits.get(part))}:
            raise _lost(settings.ledger_topic, lost, "merges")


def _lost(topic: str, numbers: set[int], missed: str) -> CdriskError:
    return CdriskError(
        f"{topic} has lost records that charts rest on, in partition {', '.join(map(str, sorted(numbers)))}, "
        f"so answers would miss {missed}. {REBUILD}"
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
    return lost | (unmarked & _younger_than_risks(bus)) if unmarked else lost


def _younger_than_risks(bus: Bus) -> set[int]:
    """Without marks, a loss shows as a recent risk that is older than the whole topic, or than a cut partition."""
    risks = bus.ends(bus.settings.risks_topic)
    if not any(risks.values()):
        return set()
    parts = bus.ends(bus.settings.observations_topic)
    risk = min(bus.first_times(risks, (datetime.now(UTC) - KEPT).timestamp()).values())
    younger = [part for part, first in bus.first_times(parts).items() if first - _SKEW_SECONDS > risk]
    beginnings = bus.beginnings(parts)
    return {part.partition for part in younger if beginnings[part] or len(younger) == len(parts)}


def with_loss(update: ChartUpdate, state: PartitionState | None) -> ChartUpdate:
    """Puts in doubt a result that is about as old as a loss, as others of its patient may have been lost."""
    if state and state.lost_until:
        reach = state.lost_until + LEAD_IN
        if any(UNDATED < one.collected_at < reach and not one.context for one in update.observations):
            return replace(update, observations=(*update.observations, LOST))
    return update
