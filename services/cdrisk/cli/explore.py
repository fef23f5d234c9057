import textwrap
from pathlib import Path

import click

from cdrisk.cli.options import FOLDER, settings_with
from cdrisk.cli.output import printable, progress, say
from cdrisk.cli.train import cohorts_option
from cdrisk.contracts.errors import CdriskError


@click.command()
@click.argument("recipe")
@cohorts_option
@click.option("--out", type=FOLDER, help="For report.html and tables/. Default: explore-NAME, after the recipe.")
def explore(recipe: str, cohorts: Path | None, out: Path | None) -> None:
    """Report on the cohort of RECIPE, a TOML file or a built-in name, and print what could flatter a model."""
    from cdrisk.research.explore import report
    from cdrisk.research.explore.frames import CohortFrames
    from cdrisk.training.recipes.loading import load_cohort
    from cdrisk.training.recipes.recipe import load_recipe
    from cdrisk.training.rules import RULES

    if recipe in RULES:
        raise CdriskError(f"{recipe} is a fixed rule, so it has no cohort to explore.")
    loaded = load_recipe(recipe)
    out = out or Path(f"explore-{loaded.name}")
    if out.exists() and any(out.iterdir()) and not (out / report.TABLES / "hazards.csv").exists():
        raise CdriskError(f"{out} holds something other than an earlier report. Name a new folder with --out.")
    made = report.explore(CohortFrames(loaded, load_cohort(loaded, cohorts, settings_with())), progress)
    made.save(out)
    for caution in made.tables["hazards"]["text"]:
        click.echo(textwrap.fill(printable(caution), 100, initial_indent="! ", subsequent_indent="  "))
    say(f"The report is {out / report.PAGE}, with {len(made.tables)} tables in {out / report.TABLES}")
