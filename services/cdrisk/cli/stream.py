from pathlib import Path

import click

from cdrisk.cli.options import bootstrap_option, registry_option, settings_with
from cdrisk.cli.process import metrics_port_option, run_process
from cdrisk.stream.bus import Bus
from cdrisk.stream.worker import Worker
from cdrisk.telemetry.logs import configure_logs
from cdrisk.wiring.live import LiveEngine


@click.command()
@click.option("--stage", type=click.Choice(["both", "intake", "score"]), default="both", show_default=True)
@click.option("--format", "form", type=click.Choice(["json", "fhir", "hl7v2"]), help="Of the risks. Default: json.")
@click.option("--shadow", metavar="NAME@VERSION", help="Also score with this model, to the shadow topic.")
@metrics_port_option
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
    run_process(Worker(Bus(settings), engine, intake=stage != "score"), settings)
