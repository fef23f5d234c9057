import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any

import click
import orjson

from cdrisk.cli.kafka import bus_at
from cdrisk.cli.options import TIME, bootstrap_option, json_option
from cdrisk.cli.output import progress, say, write_lines, write_table
from cdrisk.contracts.dead_letters import DeadLetter
from cdrisk.contracts.errors import Reason
from cdrisk.formats.source import Context
from cdrisk.stream import dead_letters as letters
from cdrisk.stream.bus import Bus
from cdrisk.stream.feed import send_all
from cdrisk.stream.letter_contents import contents_of

PATIENTS_SHOWN = 3

_OPTIONS = (
    click.argument("sources", nargs=-1, metavar="[TOPIC:PARTITION:OFFSET]..."),
    click.option(
        "--reason", type=click.Choice([reason.value for reason in Reason]), help="Only those with this reason."
    ),
    click.option("--patient", metavar="ID", help="Only those about this patient id."),
    click.option("--code", help="Only those with this test code or analyte."),
    click.option("--since", type=TIME, help="Only those refused at or after this time."),
    click.option("--until", type=TIME, help="Only those refused before this time."),
    bootstrap_option,
)


@dataclass
class Selection:
    sources: tuple[str, ...] = ()
    reason: str | None = None
    patient: str | None = None
    code: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def letters(self, bus: Bus) -> Iterator[DeadLetter]:
        context = Context(bus.settings, is_stream=True)
        for letter in filter(self._fits, letters.open_letters(bus)):
            if self.patient or self.code:
                contents = contents_of(bus, letter, context)
                if (self.patient and not contents.is_of(self.patient)) or (
                    self.code and self.code not in contents.codes
                ):
                    continue
            yield letter

    def _fits(self, letter: DeadLetter) -> bool:
        return (
            (not self.sources or letter.source in self.sources)
            and (not self.reason or any(refusal.reason == self.reason for refusal in letter.refusals))
            and (not self.since or self.since <= letter.failed_at)
            and (not self.until or letter.failed_at < self.until)
        )


def takes_selection(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(bootstrap: str | None, **options: Any) -> None:
        selection = Selection(**{name: options.pop(name) for name in Selection.__dataclass_fields__})
        with bus_at(bootstrap) as bus:
            command(bus, selection, **options)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run


@click.group()
def dead_letters() -> None:
    """List refused records, and send them again or dismiss them."""


@dead_letters.command("list")
@takes_selection
@click.option("--details", is_flag=True, help="Also show the patient and the text that was refused.")
@json_option
def list_letters(bus: Bus, selection: Selection, details: bool, as_json: bool) -> None:
    """Show the open letters. --json includes their payloads."""
    context = Context(bus.settings, is_stream=True)

    def document(letter: DeadLetter) -> bytes:
        if not details:
            return letter.model_dump_json().encode()
        contents = contents_of(bus, letter, context)
        return orjson.dumps(letter.model_dump(mode="json") | {"patients": contents.patients, "found": contents.texts})

    def row(letter: DeadLetter) -> tuple[str, ...]:
        cells = f"{letter.failed_at:%Y-%m-%d %H:%M:%S}Z", letter.source, letter.reason
        if not details:
            return *cells, letter.refusals[0].described()
        patients, _, texts, _ = contents_of(bus, letter, context)
        more = [f"and {len(patients) - PATIENTS_SHOWN:,} more"] if patients[PATIENTS_SHOWN:] else []
        return (
            *cells,
            "\n".join(patients[:PATIENTS_SHOWN] + more),
            next(iter(texts), ""),
            letter.refusals[0].described(),
        )

    if as_json:
        write_lines(map(document, selection.letters(bus)))
    else:
        header = ("WHEN", "SOURCE", "REASON", *(("PATIENT", "FOUND") if details else ()), "WHY")
        write_table(header, sorted(map(row, selection.letters(bus))))


@dead_letters.command()
@takes_selection
def resend(bus: Bus, selection: Selection) -> None:
    """Put records back on their topics. One that fails again becomes a new letter."""
    sent = left = 0
    with progress("Sending", None) as advance:
        for letter, why_not in letters.resend(bus, selection.letters(bus)):
            sent, left = sent + (not why_not), left + bool(why_not)
            advance(1)
            if why_not:
                say(f"{letter.source} stays open, as {why_not}.")
    say(f"Sent {sent:,} records again.")
    sys.exit(bool(left))


@dead_letters.command()
@takes_selection
@click.option("--all", "every", is_flag=True, help="Every open letter.")
def dismiss(bus: Bus, selection: Selection, every: bool) -> None:
    """Close letters without sending them again. A doubt that one left on a chart stays."""
    if selection == Selection() and not every:
        raise click.UsageError("Say which letters, or give --all.")
    copies = [letters.closing_copy(bus, letter, "dismissed_at") for letter in selection.letters(bus)]
    send_all(bus, copies)
    say(f"Dismissed {len(copies):,} letters.")
