from pathlib import Path

import click

from cdrisk.cli.files import Files, count_left_out, count_passed_over, takes_files
from cdrisk.cli.options import json_option, registry_option
from cdrisk.cli.output import say
from cdrisk.cli.risks import write_risk_line, write_risks
from cdrisk.wiring import load_engine


@click.command()
@takes_files
@registry_option
@json_option
def replay(files: Files, registry: Path | None, as_json: bool) -> None:
    """Give every risk that the stream would have issued from FILES, as each fact became known. No broker is needed."""
    engine = load_engine(files.settings.model_copy(update={"registry": registry or files.settings.registry}))
    count_passed_over(facts := files.read())
    run = engine.replay(facts)
    count_left_out(run.left_out)
    if as_json:
        write_risks(run, "json")
    else:
        count = 0
        for risk in run:
            write_risk_line(risk, f"{risk.issued_at:%Y-%m-%d %H:%M}Z  ")
            count += 1
        say(f"Risks issued: {count:,}.")
    files.report(run.refusals)
