"""The first stage, stateless: from whatever the labs send to chart updates keyed by patient."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import blake2b

from kafka import TopicPartition

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.observations import UNDATED
from cdrisk.contracts.settings import Settings
from cdrisk.engine.decode import decode
from cdrisk.engine.facts import Facts
from cdrisk.formats.budget import Budget, Stopped, TooManyEvents, allowance_for_size, within
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Items, Source
from cdrisk.stream.batch import Batch, internal_fault
from cdrisk.stream.bus import Offsets, Record, source_of
from cdrisk.stream.pace import HEAVY_WORK
from cdrisk.stream.record_batches import is_unread
from cdrisk.telemetry import metrics

RESENT_HEADER = "cdrisk-resent"
READ_SECONDS = 30
_ALLOWANCE = allowance_for_size(limits.RECORD_BYTES)


class Intake:
    name = "intake"

    def __init__(self, settings: Settings) -> None:
        self.topics = settings.lab_topics
        self._contexts = stream_contexts(settings)

    def take_over(self, committed: Offsets, unchanged: set[TopicPartition], batch: Batch) -> None:
        """There is no state to rebuild."""

    def process(self, polled: Mapping[TopicPartition, Sequence[Record]], batch: Batch) -> None:
        now, passed_over = datetime.now(UTC), 0
        for record in batch.take(polled):
            again = is_resent(record)
            if batch.pace.share < 1 and batch.pace.has_given_up(source_of(record)):
                decoded = _too_large("Kafka does not take its results within one transaction: split it")
            else:
                decoded = decode_record(record, self._contexts[again], now)
            if again or decoded.refusals:
                mark_source(decoded, record, record.timestamp if again else None)
            work = batch.work
            for update in decoded.updates:
                update.sent_at = record.timestamp / 1000
                try:
                    batch.chart(update)
                except Refused as refused:
                    decoded.refusals.append(refused.refusal)
            if batch.work - work >= HEAVY_WORK:
                batch.heavy.append(source_of(record))
            passed_over += len(decoded.passed_over)
            if decoded.refusals:
                batch.refuse(self.name, record, decoded.refusals)
            else:
                batch.accept(self.name, used=bool(decoded.updates))
        batch.counts[metrics.series(metrics.PASSED_OVER, self.name)] += passed_over


def stream_contexts(settings: Settings) -> dict[bool, Context]:
    """Gives the context for a record that was sent again, under True, and for any other."""
    return {again: Context(settings, is_stream=True, is_resent=again) for again in (False, True)}


def is_resent(record: Record) -> bool:
    return bool(record.headers) and RESENT_HEADER in dict(record.headers)


def decode_record(record: Record, context: Context, now: datetime) -> Facts:
    if is_unread(record):
        return _too_large(f"its Kafka batch unpacks to over {limits.BATCH_BYTES:,} bytes: send smaller batches")
    value = record.value or b""
    if len(value) > limits.RECORD_BYTES:
        return _too_large(f"it is over {limits.RECORD_BYTES:,} bytes")
    try:
        with Budget(_ALLOWANCE, READ_SECONDS):
            return _dated(decode(items_of(value, context), context, now), record)
    except TooManyEvents:
        most = limits.EVENTS_PER_RECORD
        return _too_large(f"it has over {most:,} events: split it, or send it with `cdrisk publish`")
    except Stopped as stopped:
        return _too_large(str(stopped))
    except Exception as error:
        return Facts(refusals=[internal_fault(record, error)])


def _dated(decoded: Facts, record: Record) -> Facts:
    """Context that gives no time is as of its arrival, so that a later word on a death replaces an earlier one."""
    for update in decoded.updates:
        for one in update.observations:
            if one.context and one.collected_at is UNDATED and not update.is_backfill:
                one.collected_at = datetime.fromtimestamp(record.timestamp / 1000, UTC)
    return decoded


def items_of(value: bytes, context: Context) -> Items:
    """It raises as `within` does."""
    return within(_ALLOWANCE, limits.EVENTS_PER_RECORD, read(Source(value), context))


def mark_source(decoded: Facts, record: Record, resent_at: int | None) -> None:
    """By this mark a dead letter, once it is sent again, replaces the doubts that it left."""
    source = blake2b(record.value or b"", digest_size=8).hexdigest()
    for observation in (one for update in decoded.updates for one in update.observations):
        if resent_at or observation.doubt:
            observation.source, observation.resent_at = source, resent_at


def _too_large(why: str) -> Facts:
    return Facts(refusals=[Refusal(reason=Reason.TOO_LARGE, message=f"the record is too large, as {why}")])
