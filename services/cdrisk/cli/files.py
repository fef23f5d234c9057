"""Reading the files that a command is given."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cdrisk.cli.options import EXISTING_FILE, settings_with
from cdrisk.cli.output import progress, say
from cdrisk.contracts.errors import Refusal
from cdrisk.contracts.settings import Settings
from cdrisk.engine.facts import Facts
from cdrisk.library.inputs import InputReader

_OPTIONS = (
    click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)),
    click.option("--samples", type=EXISTING_FILE, help="A sheet that maps samples to patients and times."),
    click.option("--taxonomy", type=EXISTING_FILE, help="The lineages of a table that has only OTU or ASV ids."),
    click.option("--method", help="How profiles were made, where a file does not show it: 16s, shotgun, ..."),
    click.option("--timezone", metavar="ZONE", help="The zone of times that carry none, such as Europe/Madrid."),
    click.option("--encoding", help="Of text tables, and of HL7 v2 without MSH-18, such as cp1252."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How a table means 01/02/2026."),
)


@dataclass
class Files:
    paths: tuple[Path, ...]
    settings: Settings
    samples: Path | None = None
    taxonomy: Path | None = None
    method: str | None = None
    has_refusals: bool = False

    def settings_with(self, registry: Path | None) -> Settings:
        return self.settings.model_copy(update={"registry": registry or self.settings.registry})

    def reader(self, *, for_stream: bool = False) -> InputReader:
        return InputReader(self.settings, self.samples, self.taxonomy, self.method, for_stream=for_stream)

    def read(self, reader: InputReader | None = None) -> Facts:
        """Names each refusal on stderr."""
        reader = reader or self.reader()
        with progress("Reading", len(self.paths)) as advance:
            facts = reader.read([sys.stdin.buffer.read() if path.name == "-" else path for path in self.paths], advance)
        for name in reader.only_tests:
            say(f"Note: {name} holds only test messages, which the stream and HTTP pass over.")
        self.report(facts.refusals)
        return facts

    def report(self, refusals: Sequence[Refusal]) -> None:
        for refusal in refusals:
            say(f"Refused: {refusal.described()}")
        self.has_refusals |= bool(refusals)


def count_passed_over(facts: Facts) -> None:
    if count := len(facts.passed_over):
        say(f"Items passed over, such as results with unknown codes: {count:,}. `cdrisk decode` lists them.")


def count_left_out(changes: Sequence[object]) -> None:
    if changes:
        say(f"Changes and deaths left out, as they do not say when they were reported: {len(changes):,}.")


def takes_files(command: Callable[..., None]) -> Callable[..., None]:
    """Hands the command its `Files`, and exits with 1 after it if anything was refused."""

    @wraps(command)
    def run(
        files: tuple[Path, ...],
        samples: Path | None,
        taxonomy: Path | None,
        method: str | None,
        timezone: str | None,
        encoding: str | None,
        date_order: str | None,
        **others: Any,
    ) -> None:
        settings = settings_with(timezone=timezone, encoding=encoding, date_order=date_order)
        given = Files(files, settings, samples, taxonomy, method)
        command(given, **others)
        if given.has_refusals:
            sys.exit(1)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run
