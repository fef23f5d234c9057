"""Writes alerts to stdout, for people."""

import click

from cdrisk.cli.output import printable
from cdrisk.clinical.wording.summaries import describe_place, describe_quiet
from cdrisk.contracts.alerts import Alert


def write_alert_line(alert: Alert) -> None:
    told = "PAGE" if alert.page else "quiet" if alert.change in ("raised", "escalated") else ""
    why = f" [not paged: {describe_quiet(alert.quiet_because)}]" if told == "quiet" and alert.quiet_because else ""
    line = (
        f"{alert.issued_at:%Y-%m-%d %H:%M}Z  {alert.patient_id:<12} {alert.change:<9} {told:<5} "
        f"{describe_place(alert.location):<12} {'Recurrence. ' * alert.recurrent}{alert.summary}{why}"
    )
    click.secho(printable(line).replace("\n", " "), fg="red" if alert.page else None)
