"""Creating the topics, and checking before each start that nothing would be lost or repeated."""

import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import NoError

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.settings import Settings
from cdrisk.stream.bus import CREATE, MESSAGE_BYTES, Bus, Commits, Offsets
from cdrisk.stream.losses import NEEDED, check_charts
from cdrisk.stream.stamps import changed_partitions, stamped_partitions

RETENTION = timedelta(days=90)
LEAST_RETENTION = NEEDED + timedelta(days=7)
# A takeover reads all of the observations, so they are kept little longer than they are needed.
OBSERVATION_RETENTION = NEEDED + timedelta(days=10)
ALTER_SECONDS = 5
STOP_WORKERS = "Stop all workers, wait 10 seconds and try again."
RESUME = "Decide where to go on from, stop all workers, and run `cdrisk topics resume --topic {} --from earliest|TIME`."


@dataclass(frozen=True)
class Layout:
    """The loop relies on these facts about the topics, and cannot see them for itself."""

    partitions: int
    risk_partitions: int
    observation_bytes: int = MESSAGE_BYTES
    dead_letter_bytes: int = MESSAGE_BYTES
    alert_partitions: int = 1


def create_topics(bus: Bus, partitions: int, replicas: int | None) -> dict[str, str]:
    """Gives each topic, and what was done. One that exists is left as it is, unless charts need it kept for longer."""
    settings = bus.settings
    large = {"max.message.bytes": str(MESSAGE_BYTES)}
    kept = {"retention.ms": str(_ms(RETENTION)), "retention.bytes": "-1", "cleanup.policy": "delete"}
    for_charts = {"retention.ms": str(_ms(OBSERVATION_RETENTION))}
    configs = dict.fromkeys(settings.lab_topics, large) | {
        settings.observations_topic: large | kept | for_charts | {"message.timestamp.type": "LogAppendTime"},
        settings.ledger_topic: {"cleanup.policy": "compact"},
        settings.risks_topic: kept,
        settings.alerts_topic: kept,
        settings.shadow_topic: kept,
        settings.dead_letters_topic: large | kept,
        settings.deliveries_topic: large | {"cleanup.policy": "compact"},
    }
    with closing(bus.admin()) as admin:
        existing = _partition_counts(admin)
        partitions = existing.get(settings.observations_topic, partitions)
        replicas = replicas or min(3, len(admin.describe_cluster()["brokers"]))
        shape = {"num_partitions": partitions, "replication_factor": replicas}
        durable = {"min.insync.replicas": str(min(2, replicas))}
        new = {name: {**shape, "configs": config | durable} for name, config in configs.items() if name not in existing}
        if new:
            admin.create_topics(new, wait_for_metadata=True)
        done = {name: "created" if name in new else "exists" for name in configs}
        name = settings.observations_topic
        if name in existing and _is_too_short(_configs(admin, [name])[name]):
            _alter(admin, name, for_charts)
            done[name] = f"now kept for {OBSERVATION_RETENTION.days} days"
    # A new partition is listed before it takes records. Its offsets are answered only once it does.
    with closing(bus.consumer()) as consumer:
        consumer.end_offsets([TopicPartition(name, n) for name in new for n in range(partitions)])
    return done


def check_topics(bus: Bus, inputs: list[str]) -> Layout:
    """Raises CdriskError, which says what to do, if a topic is missing or wrongly set."""
    settings = bus.settings
    observations, ledger, letters = (
        settings.observations_topic,
        settings.ledger_topic,
        settings.dead_letters_topic,
    )
    needed = [*inputs, observations, ledger, letters, settings.risks_topic, settings.alerts_topic]
    needed += [settings.shadow_topic] if settings.shadow_model else []
    with closing(bus.admin()) as admin:
        counts = _partition_counts(admin)
        if missing := sorted(set(needed) - set(counts)):
            raise CdriskError(f"These topics are missing: {', '.join(missing)}. {CREATE}")
        if counts[observations] != counts[ledger]:
            raise changed_partitions(settings, counts[ledger], counts[observations])
        configs = _configs(admin, [observations, ledger, letters])
        _check_configs(settings, configs)
        sizes = [min(MESSAGE_BYTES, int(configs[name]["max.message.bytes"])) for name in (observations, letters)]
        layout = Layout(
            counts[observations], counts[settings.risks_topic], sizes[0], sizes[1], counts[settings.alerts_topic]
        )
        if inputs:
            _check_offsets(bus, inputs, counts, layout)
    return layout


def resume(bus: Bus, topic: str, start: datetime | None) -> int:
    """Sets the group's offsets to the first records at or after `start`, and gives how many lie ahead."""
    _check_partitions(bus, bus.committed(), len(bus.ends(bus.settings.observations_topic)))
    if topic == bus.settings.observations_topic:
        check_charts(bus)
    ends = bus.ends(topic)
    offsets = bus.offsets_since(ends, start or datetime.fromtimestamp(0, UTC))
    set_offsets(bus, offsets, "")
    return sum(ends[part] - offsets[part] for part in ends)


def set_offsets(bus: Bus, offsets: Offsets, note: str) -> None:
    commits = {part: OffsetAndMetadata(offset, note, -1) for part, offset in offsets.items()}
    outcomes = bus.ask_coordinator(lambda admin: admin.alter_group_offsets(bus.settings.kafka_group, commits))
    if set(outcomes.values()) != {NoError}:
        raise CdriskError(f"Kafka refused the new offsets. {STOP_WORKERS}")


def _check_configs(settings: Settings, configs: dict[str, dict[str, str]]) -> None:
    name = settings.observations_topic
    required = {
        (name, "message.timestamp.type"): "LogAppendTime",
        (name, "cleanup.policy"): "delete",
        (name, "retention.bytes"): "-1",
        (settings.ledger_topic, "cleanup.policy"): "compact",
    }
    for (topic, key), value in required.items():
        if configs[topic][key] != value:
            raise CdriskError(f"{topic} holds the stream's state, so it needs {key}={value}. Set that on the topic.")
    if _is_too_short(configs[name]):
        advice = f"Run `cdrisk topics create`, or set its retention.ms to {_ms(LEAST_RETENTION)} or more."
        raise CdriskError(f"{name} would lose charts in use. {advice}")


def _is_too_short(config: dict[str, str]) -> bool:
    return 0 <= int(config["retention.ms"]) < _ms(LEAST_RETENTION)


def _configs(admin: Any, topics: list[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    configs = {name: {key: entry["value"] for key, entry in found.items()} for name, found in described.items()}
    if denied := [name for name in topics if not configs.get(name)]:
        raise CdriskError(f"Kafka denies DescribeConfigs on {denied[0]}. docs/security.md lists the ACLs.")
    return configs


def _alter(admin: Any, topic: str, config: dict[str, str]) -> None:
    """Returns once the brokers show the change. The topic's other settings stay."""
    admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, config)], incremental=True)
    deadline = time.monotonic() + ALTER_SECONDS
    while not config.items() <= _configs(admin, [topic])[topic].items():
        if time.monotonic() > deadline:
            raise CdriskError(f"Kafka did not lengthen the retention of {topic}. That needs the ACL AlterConfigs.")
        time.sleep(0.1)


def _check_offsets(bus: Bus, inputs: list[str], counts: dict[str, int], layout: Layout) -> None:
    settings = bus.settings
    outputs = {
        topic: [settings.risks_topic]
        if topic == settings.observations_topic
        else [settings.observations_topic, settings.dead_letters_topic]
        for topic in inputs
    }
    # Output is looked for first: a worker that is just starting commits offsets before it writes any.
    with closing(bus.consumer(isolation_level="read_uncommitted")) as consumer:
        parts = [TopicPartition(name, n) for topic in inputs for name in outputs[topic] for n in range(counts[name])]
        written = {part.topic for part, end in consumer.end_offsets(list(set(parts))).items() if end}
    committed = bus.committed()
    _check_partitions(bus, committed, layout.partitions)
    for topic in inputs:
        if written.intersection(outputs[topic]) and all(part.topic != topic for part in committed):
            check_charts(bus)  # Kafka also forgets the offsets of a topic that is made anew.
            raise CdriskError(
                f"The group {settings.kafka_group} has no offsets in {topic}, yet there is earlier output. "
                f"Kafka forgets an idle group's offsets after 7 days. {RESUME.format(topic)}"
            )


def _check_partitions(bus: Bus, committed: Commits, partitions: int) -> None:
    if (was := stamped_partitions(committed.values(), partitions)) != partitions:
        raise changed_partitions(bus.settings, was, partitions)


def _partition_counts(admin: Any) -> dict[str, int]:
    return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics()}


def _ms(span: timedelta) -> int:
    return int(span.total_seconds() * 1000)
