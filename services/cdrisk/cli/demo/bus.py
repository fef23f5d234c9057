"""Where the demo's topics live: in this process, or for a while on a real broker."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from secrets import token_hex

from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import Bus
from cdrisk.stream.topics import Layout, check_topics, create_topics

_TOPIC_SETTINGS = ("input_topics", *(name for name in Settings.model_fields if name.endswith("_topic")))
_MOCK_PARTITIONS = 4


@contextmanager
def embedded_bus() -> Iterator[tuple[Bus, Layout]]:
    """Starts librdkafka's mock cluster. It has no admin calls and proves nothing about delivery."""
    from confluent_kafka import Producer

    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = host.list_topics(timeout=30).brokers.values()
    settings = Settings.model_construct(kafka_bootstrap=f"{broker.host}:{broker.port}")
    for name in _TOPIC_SETTINGS:
        host.list_topics(getattr(settings, name), timeout=30)  # Asking for a topic makes it.
    yield (
        Bus(settings, api_version=(2, 3), check_crcs=False),
        Layout(_MOCK_PARTITIONS, _MOCK_PARTITIONS, alert_partitions=_MOCK_PARTITIONS),
    )


@contextmanager
def borrowed_bus(site: Settings) -> Iterator[tuple[Bus, Layout]]:
    """The demo has topics of its own, removed afterwards, so that made-up patients never reach a real feed."""
    prefix = f"cdrisk-demo-{token_hex(3)}"
    topics = {name: f"{prefix}.{Settings.model_fields[name].default}" for name in _TOPIC_SETTINGS}
    connection = {name: getattr(site, name) for name in Settings.model_fields if name.startswith("kafka_")}
    bus = Bus(Settings.model_construct().model_copy(update=connection | topics | {"kafka_group": prefix}))
    create_topics(bus, partitions=2, replicas=None)
    try:
        yield bus, check_topics(bus, [])
    finally:
        with closing(bus.admin()) as admin:
            admin.delete_topics(list(topics.values()))
