"""What the commands that run until they are stopped share."""

import os
import signal
import threading

import click

from cdrisk.contracts.settings import Settings
from cdrisk.stream.probes import Process, serve_probes
from cdrisk.telemetry.logs import log

metrics_port_option = click.option("--metrics-port", type=int, help="Of /metrics, /healthz and /readyz. Default: 9464.")


def run_process(process: Process, settings: Settings) -> None:
    def stop(*_: object) -> None:
        process.stopping.set()
        # A call to Kafka may outlast the grace. Leaving in the middle of one is as safe as a crash.
        watchdog = threading.Timer(0.8 * settings.grace_seconds, os._exit, [0])
        watchdog.daemon = True
        watchdog.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    log.info("started", metrics_port=serve_probes(process, settings))
    process.run()
    log.info("stopped")
