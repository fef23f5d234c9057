"""What the workers pass over, read from the lab topics. A code may be anybody's text, so it is no metric's label."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from cdrisk.formats.source import Context, PassedOver
from cdrisk.stream.bus import Bus
from cdrisk.stream.intake import decode_record


def passed_over_since(bus: Bus, span: timedelta) -> Counter[PassedOver]:
    now, context, ends = datetime.now(UTC), Context(bus.settings, is_stream=True), bus.lab_ends()
    records = bus.read(ends, bus.offsets_since(ends, now - span))
    return Counter(one for record in records for one in decode_record(record, context, now).passed_over)
