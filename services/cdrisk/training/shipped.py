"""Adds new versions of the models that ship with cdrisk: `python -m cdrisk.training.shipped --cohorts DIR`."""

from importlib import import_module
from pathlib import Path

import click

from cdrisk.contracts.errors import CdriskError
from cdrisk.models.registry import SHIPPED, Registry
from cdrisk.training.publish import RULES, publish
from cdrisk.training.recipe import load_recipe
from cdrisk.training.study import run_study

ACTIVE = (
    *RULES,
    "cdi-severity",
    "cdi-severity-formula",
    "cdi-severity-fused",
    "cdi-diagnosis",
    "cdi-diagnosis-formula",
    "gut-health",
    "gut-health-linear",
)
INACTIVE = ("bacterial-vs-dengue", "cdi-diagnosis-immune", "host-response")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(ACTIVE + INACTIVE))
@click.option("--cohorts", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--registry", type=click.Path(file_okay=False, path_type=Path), default=SHIPPED)
@click.option("--quick", is_flag=True, help="Validate on few splits.")
@click.option("--jobs", type=click.IntRange(1))
def rebuild(names: tuple[str, ...], cohorts: Path, registry: Path, quick: bool, jobs: int | None) -> None:
    """Publish a new version of each shipped model, or of NAMES, and promote those that serve by default."""
    store = Registry(registry)
    try:
        store.writable()
        for name in names or ACTIVE + INACTIVE:
            if name in RULES:
                manifest = import_module(RULES[name]).build(store)
            else:
                manifest = publish(run_study(load_recipe(name), cohorts, quick=quick, jobs=jobs), store)
            if name in ACTIVE:
                store.promote(name, manifest.version)
            click.echo(f"{name}@{manifest.version}: {manifest.metrics.get('summary', '')}")
    except CdriskError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    rebuild()
