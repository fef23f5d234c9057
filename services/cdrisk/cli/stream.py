import os
import signal
import threading
from pathlib import Path

import click

from cdrisk.cli.options import bootstrap_option, registry_option, settings_with
from cdrisk.stream.bus import Bus
from cdrisk.stream.probes import serve_probes
from cdrisk.stream.worker import Worker
from cdrisk.telemetry.logs import configure_logs, log
from cdrisk.wiring.live import LiveEngine


@click.command()
@click.option("--stage", type=click.Choice(["both", "intake", "score"]), default="both", show_default=True)
@click.option("--format", "form", type=click.Choice(["json", "fhir", "hl7v2"]), help="Of the risks. Default: json.")
@click.option("--shadow", metavar="NAME@VERSION", help="Also score with this model, to the shadow topic.")
@click.option("--metrics-port", type=int, help="Of /metrics, /healthz and /readyz. Default: 9464.")
@bootstrap_option
@registry_option
def stream(
    stage: str,
    form: str | None,
    shadow: str | None,
    metrics_port: int | None,
    bootstrap: str | None,
    registry: Path | None,
) -> None:
    """Run the Kafka worker. Start more of them to share the partitions."""
    settings = settings_with(
        output_format=form,
        shadow_model=shadow,
        metrics_port=metrics_port,
        kafka_bootstrap=bootstrap,
        registry=registry,
    )
    configure_logs(settings.log_level)
    engine = None if stage == "intake" else LiveEngine(settings, shadow=settings.shadow_model)
    worker = Worker(Bus(settings), engine, intake=stage != "score")

    def stop(*_: object) -> None:
        worker.stopping.set()
        # A commit may outlast the grace. Leaving in the middle of one is safe: it lands whole or not at all.
        watchdog = threading.Timer(0.8 * settings.grace_seconds, os._exit, [0])
        watchdog.daemon = True
        watchdog.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    log.info("started", metrics_port=serve_probes(worker, settings))
    worker.run()
    log.info("stopped")
