from importlib import import_module
from pathlib import Path

import click
import orjson

from cdrisk.cli.options import json_option, registry_option, settings_with
from cdrisk.cli.output import printable, progress, say, write_lines, write_table
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.models.registry import CARD, Registry

MADE_UP = "The patients are made up, so these figures check the method and are not performance."

cohorts_option = click.option(
    "--cohorts",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that holds the recipe's cohort. Default: the recipe's own.",
)
promote_option = click.option("--promote", is_flag=True, help="Also make the new version the one that serves.")


@click.command()
@click.argument("recipe")
@cohorts_option
@registry_option
@click.option("--quick", is_flag=True, help="Validate on few splits. The model is the same.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes. Default: all cores, if the work is long.")
@promote_option
@json_option
def train(
    recipe: str,
    cohorts: Path | None,
    registry: Path | None,
    quick: bool,
    jobs: int | None,
    promote: bool,
    as_json: bool,
) -> None:
    """Validate, fit and publish RECIPE: a TOML file, or a built-in name such as cdi-severity."""
    from cdrisk.training.cards.page import cell_text
    from cdrisk.training.publish import RULES, publish
    from cdrisk.training.recipe import load_recipe
    from cdrisk.training.study import run_study

    settings = settings_with(registry=registry)
    store = Registry(settings.registry)
    store.writable()
    if recipe in RULES:
        announce(import_module(RULES[recipe]).build(store), store, promote, as_json)
        return
    loaded = load_recipe(recipe)
    if promote and loaded.cohort.is_synthetic:
        raise CdriskError("A model of synthetic data cannot be promoted. Leave out --promote.")
    study = run_study(loaded, cohorts, site=settings, quick=quick, jobs=jobs, progress=progress, say=say)
    manifest = publish(study, store)
    if study.evidence == "synthetic":
        say(MADE_UP)
    for result in () if as_json else (*study.internal, *study.external):
        table = result.comparison()
        click.echo(f"\n{printable(table.title)}. {printable(table.note)}")
        write_table(table.header, ([cell_text(cell) for cell in row] for row in table.rows))
    announce(manifest, store, promote, as_json)


def announce(manifest: Manifest, store: Registry, promote: bool, as_json: bool) -> None:
    name, version = manifest.name, manifest.version
    if as_json:
        shown = {"name", "version", "evidence", "formula", "metrics"}
        write_lines([orjson.dumps(manifest.model_dump(mode="json", include=shown))])
    elif manifest.formula:
        click.echo(f"\n{printable(manifest.formula)}")
    say(f"\nPublished {name} version {version}. Its card: {store.root / name / version / CARD}")
    if promote:
        store.promote(name, version)
        say("It is active.")
    elif manifest.evidence != "synthetic":
        say(f"To make it serve: cdrisk models promote {name}@{version} --registry {store.root}")
