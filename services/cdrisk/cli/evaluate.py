from pathlib import Path

import click
import orjson

from cdrisk.cli.options import EXISTING_FILE, json_option, registry_option
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.cli.train import MADE_UP, announce, cohorts_option, promote_option
from cdrisk.library import training


@click.command()
@click.argument("model", metavar="MODEL[@VERSION]")
@click.option("--cohort", "recipe", metavar="RECIPE", help="A recipe whose [cohort] and [inputs] are your patients.")
@cohorts_option
@click.option("--risks", type=EXISTING_FILE, help="Risks that the service emitted, as JSON Lines.")
@click.option("--outcomes", type=EXISTING_FILE, help="A table of patient_id and outcome, to join to --risks.")
@click.option("--consecutive", is_flag=True, help="The outcomes are of every patient in a period, not of a selection.")
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Write an HTML report here.")
@click.option("--recalibrate", is_flag=True, help="Publish a version whose scores are probabilities for this site.")
@promote_option
@registry_option
@json_option
@click.pass_obj
def evaluate(
    config: Path | None,
    model: str,
    recipe: str | None,
    cohorts: Path | None,
    risks: Path | None,
    outcomes: Path | None,
    consecutive: bool,
    report: Path | None,
    recalibrate: bool,
    promote: bool,
    registry: Path | None,
    as_json: bool,
) -> None:
    """Validate MODEL on a site's own cohort, or on emitted risks and their outcomes."""
    if bool(recipe) == bool(risks) or bool(risks) != bool(outcomes):
        raise click.UsageError("Give --cohort, or both --risks and --outcomes.")
    if promote and not recalibrate:
        raise click.UsageError("--promote goes with --recalibrate.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--report names an .html file.")
    found = training.evaluate(
        model,
        cohort=recipe,
        cohorts=cohorts,
        risks=risks,
        outcomes=outcomes,
        consecutive=consecutive,
        registry=registry,
        config=config,
    )
    say(f"{found.name}@{found.version} on {', '.join(f'{count} {label}' for label, count in found.counts.items())}.")
    if found.is_synthetic:
        say(MADE_UP)
    for reason, count in found.left_out.items():
        say(f"Left out: {count} with {reason}.")
    if as_json:
        shown = ("name", "version", "counts", "left_out", "metrics")
        write_lines([orjson.dumps({name: getattr(found, name) for name in shown})])
    else:
        write_table(["Figure", "Value (95% interval)"], found.figures_as_text())
    if report:
        found.write_report(report)
    if recalibrate:
        announce(found.recalibrate(promote=promote), promote, as_json)
