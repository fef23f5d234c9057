"""Writes risks to stdout, for people or for programs."""

import sys
import textwrap
from collections.abc import Iterable
from itertools import chain
from typing import cast

import click

from cdrisk.cli.output import printable, write_lines, write_table
from cdrisk.clinical.wording.phrases import describe_contribution, describe_outcome, describe_whole_basis
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import OutputFormat
from cdrisk.formats.tables import risk_csv
from cdrisk.formats.writers import risk_writer

WIDTH = 60
HEADER = ("PATIENT", "QUESTION", "ANSWER", "WHY")


def write_risks(risks: Iterable[Risk], form: str) -> None:
    if form == "table":
        write_table(HEADER, map(_row, risks))
    elif form == "csv":
        sys.stdout.writelines(chain([risk_csv.HEADER], map(risk_csv.line_of, risks)))
    else:
        write_lines(map(risk_writer(cast(OutputFormat, form)), risks))


def _row(risk: Risk) -> tuple[str, str, str, str]:
    why = [risk.reason] if risk.reason else [describe_whole_basis(risk)]
    if risk.contributions and risk.model.evidence != "guideline":
        why.append("moved by " + ", ".join(map(describe_contribution, risk.contributions[:3])))
    why += [f"! {caveat}" for caveat in risk.caveats]
    model = f"\n{risk.model.name}@{risk.model.version}\nevidence: {risk.model.evidence}" if risk.label else ""
    return (
        f"{risk.patient_id}\n{risk.authority}".strip(),
        f"{risk.question}\n{risk.as_of:%Y-%m-%d %H:%M}Z",
        ("ALERT " if risk.alert else "") + describe_outcome(risk) + model,
        "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in why) + "\n",
    )


def write_risk_line(risk: Risk, prefix: str = "") -> None:
    """A feed is written line by line, as the rows to come are not known."""
    flag = "NOTIFY" if risk.notify else "alert" if risk.alert else ""
    why = risk.reason or f"[{risk.model.name}, {risk.model.evidence}] " + describe_whole_basis(risk)
    line = f"{prefix}{risk.patient_id:<12} {risk.question:<18} {describe_outcome(risk):<22} {flag:<6} {why}"
    click.secho(printable(line).replace("\n", " "), fg="red" if risk.alert else None)
