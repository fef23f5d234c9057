from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import click
from msgspec import json

from cdrisk.cli.alerts import write_alert_line
from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import bootstrap_option, json_option
from cdrisk.cli.output import write_lines
from cdrisk.cli.risks import write_risk_line
from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.risks import read_risk
from cdrisk.stream.bus import Record
from cdrisk.stream.feed import risk_json, watch


@click.command()
@click.option("--new", is_flag=True, help="Skip what is on the topic already.")
@click.option("--no-follow", is_flag=True, help="Stop at the topic's present end.")
@click.option("--count", type=click.IntRange(1), help="Stop after this many.")
@click.option("--alerts", is_flag=True, help="Watch the alerts: what people are told.")
@click.option("--shadow", is_flag=True, help="Watch the shadow model's topic.")
@json_option
@bootstrap_option
def tail(
    new: bool, no_follow: bool, count: int | None, alerts: bool, shadow: bool, as_json: bool, bootstrap: str | None
) -> None:
    """Show the committed risks or alerts on the bus, and wait for more."""
    if alerts and shadow:
        raise click.UsageError("A shadow model raises no alerts. Give --alerts or --shadow.")
    with bus_at(bootstrap) as bus, suppress(KeyboardInterrupt):
        settings = bus.settings
        topic = settings.alerts_topic if alerts else settings.shadow_topic if shadow else settings.risks_topic
        polls = watch(bus, topic, datetime.now(UTC) if new else None)
        records: Iterator[Record] = bus.read(bus.ends(topic)) if no_follow else (r for rs, _ in polls for r in rs)
        for value in map(risk_json, islice(records, count)):
            if as_json:
                write_lines([value])
            elif alerts:
                write_alert_line(json.decode(value, type=Alert))
            else:
                write_risk_line(read_risk(value))
