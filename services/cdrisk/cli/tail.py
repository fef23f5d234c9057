from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import click

from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import bootstrap_option, json_option
from cdrisk.cli.output import write_lines
from cdrisk.cli.risks import write_risk_line
from cdrisk.contracts.risks import read_risk
from cdrisk.stream.bus import Record
from cdrisk.stream.feed import risk_json, watch


@click.command()
@click.option("--new", is_flag=True, help="Skip the risks that are on the topic already.")
@click.option("--no-follow", is_flag=True, help="Stop at the topic's present end.")
@click.option("--count", type=click.IntRange(1), help="Stop after this many.")
@click.option("--shadow", is_flag=True, help="Watch the shadow model's topic.")
@json_option
@bootstrap_option
def tail(new: bool, no_follow: bool, count: int | None, shadow: bool, as_json: bool, bootstrap: str | None) -> None:
    """Show the committed risks on the bus, and wait for more."""
    with bus_at(bootstrap) as bus, suppress(KeyboardInterrupt):
        topic = bus.settings.shadow_topic if shadow else bus.settings.risks_topic
        polls = watch(bus, topic, datetime.now(UTC) if new else None)
        records: Iterator[Record] = bus.read(bus.ends(topic)) if no_follow else (r for rs, _ in polls for r in rs)
        for record in islice(records, count):
            if as_json:
                write_lines([risk_json(record)])
            else:
                write_risk_line(read_risk(risk_json(record)))
