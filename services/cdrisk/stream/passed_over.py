"""What the workers pass over, read from the lab topics. A code may be anybody's text, so it is no metric's label."""

from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

from cdrisk.formats.source import Context, PassedOver
from cdrisk.stream.bus import Bus
from cdrisk.stream.intake import decode_record


def passed_over_since(bus: Bus, span: timedelta) -> Counter[PassedOver]:
    now, context = datetime.now(UTC), Context(bus.settings, is_stream=True)
    ends = {part: end for topic in bus.settings.lab_topics for part, end in bus.ends(topic).items()}
    with closing(bus.consumer()) as consumer:
        firsts = consumer.offsets_for_times(dict.fromkeys(ends, int((now - span).timestamp() * 1000)))
    starts = {part: first.offset for part, first in firsts.items() if first}
    records = bus.read({part: ends[part] for part in starts}, starts)
    return Counter(one for record in records for one in decode_record(record, context, now).passed_over)
