from collections import Counter
from datetime import UTC, datetime

import click

from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import TIME, bootstrap_option
from cdrisk.cli.output import say, write_table
from cdrisk.clinical.charts.chart import KEPT
from cdrisk.stream import topics as bus_topics
from cdrisk.stream.repair.rebuild import rebuild as rebuild_charts
from cdrisk.stream.repair.reread import reread as reread_labs


@click.group()
def topics() -> None:
    """Prepare the bus, and repair what is on it."""


@topics.command()
@click.option("--partitions", type=click.IntRange(1), default=6, show_default=True, help="Hard to change later.")
@click.option("--replicas", type=click.IntRange(1), help="Default: 3, or as many brokers as there are.")
@bootstrap_option
def create(partitions: int, replicas: int | None, bootstrap: str | None) -> None:
    """Create the topics that are missing, keep the observations for long enough, and check them all."""
    with bus_at(bootstrap) as bus:
        created = bus_topics.create_topics(bus, partitions, replicas)
        write_table(("TOPIC", "STATE"), created.items())
        bus_topics.check_topics(bus, [])


@topics.command()
@click.option("--topic", required=True, help="A lab topic, or the observations topic.")
@click.option("--from", "start", required=True, metavar="earliest|TIME", help="Such as 2026-03-01T00:00Z.")
@bootstrap_option
def resume(topic: str, start: str, bootstrap: str | None) -> None:
    """Say where the workers go on reading, after their offsets were lost. Stop them first.

    Reading lab results again is harmless. Reading observations again emits their risks again.
    """
    time = None if start == "earliest" else TIME.convert(start, None, None)
    with bus_at(bootstrap) as bus:
        say(f"The workers will go on {bus_topics.resume(bus, topic, time):,} offsets before the end of {topic}.")


@topics.command()
@click.option("--since", type=TIME, help="Default: 30 days ago.")
@bootstrap_option
def reread(since: datetime | None, bootstrap: str | None) -> None:
    """Read the lab topics again with these settings, as after mapping a code. The workers may keep running.

    Dead letters that can now be read are closed, and none is doubled.
    """
    with bus_at(bootstrap) as bus:
        _report(reread_labs(bus, since or datetime.now(UTC) - KEPT))


@topics.command()
@bootstrap_option
def rebuild(bootstrap: str | None) -> None:
    """Make every chart anew. Stop the workers first.

    It is for lost observations, and for settings that read ids or times differently.
    """
    with bus_at(bootstrap) as bus:
        _report(counts := rebuild_charts(bus))
    say(f"Rebuilt {counts['charts']:,} charts. Start the workers, and they will give each current risk again.")
    if counts["incomplete"]:
        say(
            f"{counts['incomplete']:,} of them may lack results that the lab topics no longer hold. "
            "Their alerts stand, and they give no reassurance for 30 days."
        )


def _report(counts: Counter[str]) -> None:
    say(f"Read {counts['records']:,} lab records.")
    say(f"Closed {counts['closed']:,} dead letters, and opened {counts['opened']:,}.")
