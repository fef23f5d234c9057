import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import click

from cdrisk.cli import risk_table
from cdrisk.cli.cores import on_all_cores
from cdrisk.cli.files import Files, takes_files
from cdrisk.cli.options import json_option, registry_option
from cdrisk.cli.output import say, write_lines, write_table
from cdrisk.contracts.observations import Identity
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import OutputFormat
from cdrisk.engine.assess import assess, chart_all, in_order, queries_of
from cdrisk.engine.questions import Question, arrange
from cdrisk.formats.tables import risk_csv
from cdrisk.formats.writers import risk_writer
from cdrisk.models.registry import Registry

JOB_PATIENTS = 1_000


@click.command()
@takes_files
@click.option("--model", metavar="NAME[@VERSION]", help="Ask this model alone, active or not.")
@registry_option
@json_option
@click.option("--format", "form", type=click.Choice(["table", "json", "csv", "fhir", "hl7v2"]), default="table")
def score(files: Files, model: str | None, registry: Path | None, as_json: bool, form: str) -> None:
    """Give each patient's final risks from FILES, in any format that cdrisk reads. `-` is stdin."""
    store = Registry(registry or files.settings.registry)
    if model:
        questions = [Question([store.load(*store.resolve(model))], files.settings, insists=True)]
    else:
        store.check_ranks(files.settings.ranks)
        questions = arrange(store.serving(), files.settings.ranks, files.settings)
    updates, now = files.updates(), datetime.now(UTC)
    refusals = list(files.refusals)
    ward = chart_all(updates, refusals, now)
    files.report(refusals[len(files.refusals) :])
    show, write = _output("json" if as_json else form)
    patients, answered = in_order(ward), 0

    def answer(some: list[Identity]) -> tuple[int, list[Any]]:
        found = list(assess(queries_of(ward, questions, some), now))
        return len({one.query.patient for one in found}), [show(one.risk) for one in found]

    def shown() -> Iterator[Any]:
        nonlocal answered
        jobs = [patients[start : start + JOB_PATIENTS] for start in range(0, len(patients), JOB_PATIENTS)]
        for count, risks in on_all_cores(answer, jobs):
            answered += count
            yield from risks

    write(shown())
    if silent := len(ward.charts) - answered:
        say(
            f"No active model's question applies to {silent} of {len(ward.charts)} patients. "
            "Ask one with --model NAME to see what it needs."
        )


def _output(form: str) -> tuple[Callable[[Risk], Any], Callable[[Iterator[Any]], None]]:
    """What puts one risk in this form, and what writes them all."""
    if form == "table":
        return risk_table.row_of, partial(write_table, risk_table.HEADER)
    if form == "csv":
        return risk_csv.line_of, lambda lines: sys.stdout.writelines(chain([risk_csv.HEADER], lines))
    return risk_writer(cast(OutputFormat, form)), write_lines
