import click

from cdrisk.cli.options import bootstrap_option, settings_with
from cdrisk.cli.process import metrics_port_option, run_process
from cdrisk.gateway.server import Gateway
from cdrisk.stream.bus import Bus
from cdrisk.telemetry.logs import configure_logs


@click.command()
@click.option("--host", help="Beyond loopback, it needs mutual TLS or allowed senders. Default: 127.0.0.1.")
@click.option("--port", type=int, help="Default: 2575.")
@metrics_port_option
@bootstrap_option
def mllp(host: str | None, port: int | None, metrics_port: int | None, bootstrap: str | None) -> None:
    """Take HL7 v2 over MLLP, and acknowledge each message once it is on the lab topic."""
    settings = settings_with(mllp_host=host, mllp_port=port, metrics_port=metrics_port, kafka_bootstrap=bootstrap)
    configure_logs(settings.log_level)
    run_process(Gateway(Bus(settings)), settings)
