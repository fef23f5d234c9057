from pathlib import Path

import click
import orjson

from cdrisk.cli.options import json_option, registry_option
from cdrisk.cli.output import printable, progress, say, write_lines, write_table
from cdrisk.library import training
from cdrisk.training.base.card_table import cell_text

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
@click.pass_obj
def train(
    config: Path | None,
    recipe: str,
    cohorts: Path | None,
    registry: Path | None,
    quick: bool,
    jobs: int | None,
    promote: bool,
    as_json: bool,
) -> None:
    """Validate, fit and publish RECIPE: a TOML file, or a built-in name such as cdi-severity."""
    published = training.train(
        recipe,
        cohorts=cohorts,
        registry=registry,
        quick=quick,
        jobs=jobs,
        promote=promote,
        config=config,
        progress=progress,
        on_warning=say,
    )
    if published.manifest.evidence == "synthetic":
        say(MADE_UP)
    for validation in () if as_json else published.validations:
        table = validation.comparison()
        click.echo(f"\n{printable(table.title)}. {printable(table.note)}")
        write_table(table.header, ([cell_text(cell) for cell in row] for row in table.rows))
    announce(published, promote, as_json)


def announce(published: training.PublishedModel, is_promoted: bool, as_json: bool) -> None:
    manifest, name, version = published.manifest, published.name, published.version
    if as_json:
        shown = {"name", "version", "evidence", "formula", "metrics"}
        write_lines([orjson.dumps(manifest.model_dump(mode="json", include=shown))])
    elif manifest.formula:
        click.echo(f"\n{printable(manifest.formula)}")
    say(f"\nPublished {name} version {version}. Its card: {published.card}")
    if is_promoted:
        say("It is active.")
    elif manifest.evidence != "synthetic":
        say(f"To make it serve: cdrisk models promote {name}@{version} --registry {published.registry}")
