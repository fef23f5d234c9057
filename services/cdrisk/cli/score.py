from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click

from cdrisk.cli.files import Files, count_left_out, count_passed_over, takes_files
from cdrisk.cli.options import json_option, registry_option
from cdrisk.cli.output import say
from cdrisk.cli.risks import write_risks
from cdrisk.contracts.risks import Risk
from cdrisk.library.scoring import moment_of
from cdrisk.wiring import load_engine


@click.command()
@takes_files
@click.option("--known-at", metavar="TIME", help="Answer from what had been reported by then: 2026-03-01T08:00Z.")
@click.option("--model", metavar="NAME[@VERSION]", help="Ask this model alone, active or not.")
@registry_option
@json_option
@click.option("--format", "form", type=click.Choice(["table", "json", "csv", "fhir", "hl7v2"]), default="table")
def score(
    files: Files, known_at: str | None, model: str | None, registry: Path | None, as_json: bool, form: str
) -> None:
    """Give each patient's final risks from FILES, in any format that cdrisk reads. `-` is stdin."""
    engine = load_engine(files.settings_with(registry), model)
    moment = None if known_at is None else moment_of(known_at, files.settings.timezone)
    count_passed_over(facts := files.read())
    assessment = engine.assess(facts, datetime.now(UTC), moment)
    count_left_out(assessment.left_out)
    files.report(assessment.refusals)
    answered = set()

    def risks() -> Iterator[Risk]:
        for found in assessment.answers():
            answered.add(found.query.patient)
            yield found.risk

    write_risks(risks(), "json" if as_json else form)
    if silent := len(assessment.patients) - len(answered):
        say(
            f"No active model's question applies to {silent} of {len(assessment.patients)} patients. "
            "Ask one with --model NAME to see what it needs."
        )
    elif moment and facts.updates and not answered:
        say(f"Nothing in these files had been reported by {moment:%Y-%m-%d %H:%M}Z.")
