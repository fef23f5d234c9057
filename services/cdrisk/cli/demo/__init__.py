import signal
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from typing import Any

import click
from msgspec import json

from cdrisk.cli.demo.bus import borrowed_bus, embedded_bus
from cdrisk.cli.demo.patients import arrivals
from cdrisk.cli.kafka import bus_at
from cdrisk.cli.output import say
from cdrisk.clinical.wording.phrases import describe_contribution, describe_outcome
from cdrisk.clinical.wording.summaries import describe_place
from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.risks import RESEARCH_USE, Risk, read_risk
from cdrisk.contracts.settings import Settings
from cdrisk.models.registry import Registry
from cdrisk.stream import feed
from cdrisk.stream.bus import Bus, Offsets, Record
from cdrisk.stream.worker import Worker
from cdrisk.telemetry.logs import configure_logs
from cdrisk.wiring.live import LiveEngine

PATIENCE_SECONDS = 120
ARRIVAL_SECONDS = 3
# The demo is one process with a board of its own, and made-up patients must stay out of the site's audit trail.
_HTTP_SETTINGS = (
    *("host", "port", "allowed_hosts", "max_body_bytes", "max_events", "max_concurrent_requests"),
    *(name for name in Settings.model_fields if name.startswith(("tls_", "api_keys", "jwt_"))),
)


@click.command()
@click.option("--bootstrap", metavar="HOST:PORT", help="A Kafka to use. Default: one inside this process.")
@click.option("--serve", is_flag=True, help="Then serve the console, with patients arriving until Ctrl-C.")
@click.option("--port", type=int, help="Of the console. Default: 8000.")
def demo(bootstrap: str | None, serve: bool, port: int | None) -> None:
    """Stream made-up patients through a broker, and show their risks and alerts as results arrive.

    It uses the shipped models, the synthetic ones too. CDRISK_KAFKA_BOOTSTRAP counts as --bootstrap.
    The console listens and authenticates as `cdrisk serve` would.
    """
    configure_logs("error")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with bus_at(bootstrap) as site:
        http = _http_settings(site.settings, port) if serve else None
        is_borrowed = "kafka_bootstrap" in site.settings.model_fields_set
        with borrowed_bus(site.settings) if is_borrowed else embedded_bus() as (bus, layout):
            shipped = Registry()
            every = [shipped.load(*shipped.resolve(name)) for name in shipped.names()]
            engine = LiveEngine(
                bus.settings, extra_models=[model for model in every if model.ref.evidence == "synthetic"]
            )
            worker = Worker(bus, engine, layout_of=lambda *_: layout)
            thread = threading.Thread(target=worker.run, daemon=True)
            thread.start()
            where = f"Kafka at {bus.settings.kafka_bootstrap}" if is_borrowed else "a broker inside this process"
            say(f"Made-up patients, streamed through {where}. {RESEARCH_USE}\n")
            try:
                _tell_story(bus)
                if http:
                    _serve(bus, engine, http)
            finally:
                worker.stopping.set()
                thread.join(5)


def _tell_story(bus: Bus) -> None:
    shown: Offsets = {}
    with closing(feed.watch(bus, bus.settings.risks_topic, None)) as polls:
        for caption, event in arrivals():
            click.secho(f"{event.patient_id}: {caption}", bold=True)
            feed.publish(bus, [event])
            for record in _next_risks(polls):
                _show(read_risk(record.value))
            # Alerts are committed with their risks.
            ends = bus.ends(bus.settings.alerts_topic)
            for record in bus.read(ends, shown) if ends != shown else ():
                _show_alert(json.decode(record.value, type=Alert))
            shown = ends


def _next_risks(polls: Iterator[tuple[list[Record], bool]]) -> list[Record]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (records := next(polls)[0]):
        if time.monotonic() > deadline:
            raise CdriskError(f"No risk came in {PATIENCE_SECONDS} seconds. Does the broker allow transactions?")
    return records


def _show(risk: Risk) -> None:
    moved = ", ".join(map(describe_contribution, risk.contributions[:2]))
    why = risk.reason or f"{risk.model.name} [{risk.model.evidence}] {moved}"
    outcome = describe_outcome(risk) + (" NOTIFY" if risk.notify else " alert" if risk.alert else "")
    line = f"  {risk.question:<19}{outcome:<26} {textwrap.shorten(why, 72, placeholder=' ...')}"
    click.secho(line, fg="red" if risk.alert else None if risk.label else "yellow")


def _show_alert(alert: Alert) -> None:
    told = f"PAGE to ward {describe_place(alert.location)}" if alert.page else "no page"
    text = f"Alert {alert.change}, {told}: {alert.summary}."
    lines = textwrap.fill(text, 118, initial_indent="  > ", subsequent_indent="    ")
    click.secho(lines, fg="red" if alert.page else None, bold=alert.page)


def _http_settings(site: Settings, port: int | None) -> dict[str, Any]:
    """The site's rules for who may connect still hold. They are checked first, so that a fault shows at once."""
    from cdrisk.api.auth import Authenticator

    Authenticator(site)
    return {name: getattr(site, name) for name in _HTTP_SETTINGS} | ({} if port is None else {"port": port})


def _serve(bus: Bus, engine: LiveEngine, http: dict[str, Any]) -> None:
    from cdrisk.api import app, server
    from cdrisk.stream.board import Board

    def keep_arriving() -> None:
        for round_ in count(1):
            for arrival in arrivals(round_):
                feed.publish(bus, [arrival.event])
                time.sleep(ARRIVAL_SECONDS)

    settings = bus.settings.model_copy(update=http)
    threading.Thread(target=keep_arriving, daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.serve(
            settings,
            app.create_app(settings, engine, Board(bus, history=None)),
            lambda url: say(f"\nThe console is at {url}. Ctrl-C stops it."),
        )
