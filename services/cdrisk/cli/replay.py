from pathlib import Path

import click
from msgspec import json

from cdrisk.cli.alerts import write_alert_line
from cdrisk.cli.files import Files, count_left_out, count_passed_over, takes_files
from cdrisk.cli.options import json_option, registry_option
from cdrisk.cli.output import say, write_lines
from cdrisk.cli.risks import write_risk_line
from cdrisk.contracts.alerts import Alert
from cdrisk.wiring import load_engine


@click.command()
@takes_files
@registry_option
@click.option("--alerts", is_flag=True, help="Give what people would have been told, in place of the risks.")
@json_option
def replay(files: Files, registry: Path | None, alerts: bool, as_json: bool) -> None:
    """Give every risk that the stream would have issued from FILES, as each fact became known. No broker is needed."""
    engine = load_engine(files.settings_with(registry))
    count_passed_over(facts := files.read())
    run = engine.replay(facts)
    count_left_out(run.left_out)
    issued = (one for one in run if isinstance(one, Alert) == alerts)
    if as_json:
        write_lines(map(json.encode, issued))
    else:
        count = pages = 0
        for one in issued:
            count += 1
            if isinstance(one, Alert):
                write_alert_line(one)
                pages += one.page
            else:
                write_risk_line(one, f"{one.issued_at:%Y-%m-%d %H:%M}Z  ")
        say(f"Alert messages: {count:,}. Pages: {pages:,}." if alerts else f"Risks issued: {count:,}.")
    files.report(run.refusals)
