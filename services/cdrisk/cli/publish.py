from collections.abc import Iterator

import click

from cdrisk.cli.files import Files, count_passed_over, takes_files
from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import bootstrap_option
from cdrisk.cli.output import progress, say
from cdrisk.contracts.events import LabEvent
from cdrisk.formats.spectra.archives import kept_apart
from cdrisk.stream import feed


@click.command()
@takes_files
@click.option("--backfill", is_flag=True, help="They are history: give each patient's final risks, and page nobody.")
@bootstrap_option
def publish(files: Files, backfill: bool, bootstrap: str | None) -> None:
    """Send FILES, in any format that cdrisk reads, to the lab topic as native events."""
    count_passed_over(files.read(reader := files.reader(for_stream=True)))
    events = kept_apart([found.whole_event() for found in reader.events])
    with bus_at(bootstrap) as bus, progress("Publishing", len(events)) as advance:

        def zoned() -> Iterator[LabEvent]:
            # The workers may be set to another zone, or to none. A time that was refused here must not pass there.
            for event in events:
                times = {"collected_at": event.collected_at, "reported_at": event.reported_at, "died_at": event.died_at}
                zone = files.settings.timezone
                yield event.model_copy(
                    update={k: zone and t.replace(tzinfo=zone) for k, t in times.items() if t and not t.tzinfo}
                )
                advance(1)

        (feed.backfill if backfill else feed.publish)(bus, zoned())
        say(f"Published {len(events):,} events to {bus.settings.lab_topics[0]}.")
