"""What the commands that talk to Kafka share."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka.errors import KafkaError, MessageSizeTooLargeError

from cdrisk.cli.options import settings_with
from cdrisk.contracts.errors import CdriskError
from cdrisk.stream.bus import Bus


@contextmanager
def bus_at(bootstrap: str | None, **flags: object) -> Iterator[Bus]:
    try:
        yield Bus(settings_with(kafka_bootstrap=bootstrap, **flags))
    except MessageSizeTooLargeError:
        raise CdriskError("A record is too large for its topic. Raise the topic's max.message.bytes.") from None
    except KafkaError as error:
        raise CdriskError(f"Kafka failed, and running this again is safe: {error}") from None
