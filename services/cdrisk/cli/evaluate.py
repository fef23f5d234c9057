from pathlib import Path

import click
import orjson

from cdrisk.cli.options import EXISTING_FILE, json_option, registry_option, settings_with
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.cli.train import MADE_UP, announce, cohorts_option, promote_option
from cdrisk.models.registry import CARD, GRAPH, Registry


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
def evaluate(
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
    from cdrisk.training.cards.sections import figures
    from cdrisk.training.cohort import load_cohort
    from cdrisk.training.evaluation.results import rounded
    from cdrisk.training.recipe import load_recipe
    from cdrisk.training.site import recalibration
    from cdrisk.training.site.from_cohort import evaluate_on_cohort
    from cdrisk.training.site.from_risks import evaluate_risks
    from cdrisk.training.site.report import site_report

    settings = settings_with(registry=registry)
    store = Registry(settings.registry)
    name, version = store.resolve(model)
    loaded, graph = store.load(name, version), store.files(name, version)[GRAPH]
    is_index = recalibration.is_index(graph)
    if risks and outcomes:
        evaluation = evaluate_risks(loaded.manifest, is_index, risks, outcomes, consecutive)
    else:
        described = load_recipe(str(recipe))
        evaluation = evaluate_on_cohort(loaded, is_index, described, load_cohort(described, cohorts, settings))

    performance = evaluation.performance
    counts = dict(zip(performance.classes, performance.counts.tolist(), strict=True))
    say(f"{name}@{version} on {', '.join(f'{count} {label}' for label, count in counts.items())}.")
    if evaluation.is_synthetic:
        say(MADE_UP)
    for reason, count in evaluation.left_out.items():
        say(f"Left out: {count} with {reason}.")
    if as_json:
        facts = {"name": name, "version": version, "counts": counts, "left_out": evaluation.left_out}
        write_lines([orjson.dumps(facts | {"metrics": {"summary": evaluation.summary} | rounded(performance)})])
    else:
        write_table(
            ["Figure", "Value (95% interval)"],
            (list(map(str, row)) for row in figures(performance, loaded.manifest).rows),
        )
    if report:
        report.write_bytes(site_report(evaluation))
    if recalibrate:
        manifest, graph = recalibration.recalibrate(evaluation, graph)
        announce(store.publish(manifest, graph, {CARD: site_report(evaluation, manifest)}), store, promote, as_json)
