"""This adds new versions of the models that ship with cdrisk: `python -m tools.shipped_models --cohorts DIR`."""

from pathlib import Path

import click

from cdrisk.contracts.errors import CdriskError
from cdrisk.library.training import train
from cdrisk.models.registry import SHIPPED

ACTIVE = (
    "idsa-severity",
    "ribotype-peaks",
    "cdi-severity",
    "cdi-severity-formula",
    "cdi-severity-fused",
    "cdi-diagnosis",
    "cdi-diagnosis-formula",
    "gut-health",
    "gut-health-linear",
)
INACTIVE = ("escmid-severity", "bacterial-vs-dengue", "cdi-diagnosis-immune", "host-response")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(ACTIVE + INACTIVE))
@click.option("--cohorts", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--registry", type=click.Path(file_okay=False, path_type=Path), default=SHIPPED)
@click.option("--quick", is_flag=True, help="Validate on few splits.")
@click.option("--jobs", type=click.IntRange(1))
def rebuild(names: tuple[str, ...], cohorts: Path, registry: Path, quick: bool, jobs: int | None) -> None:
    """Publish a new version of each shipped model, or of NAMES, and promote those that serve by default."""
    try:
        for name in names or ACTIVE + INACTIVE:
            model = train(name, cohorts=cohorts, registry=registry, quick=quick, jobs=jobs, promote=name in ACTIVE)
            click.echo(f"{name}@{model.version}: {model.metrics.get('summary', '')}")
    except CdriskError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    rebuild()
