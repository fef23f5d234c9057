"""Reading the files that `score`, `decode` and `publish` are given."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from cdrisk.cli.options import EXISTING_FILE, settings_with
from cdrisk.cli.output import progress, say
from cdrisk.contracts.errors import CdriskError, Refusal, Refused
from cdrisk.contracts.events import LabEvent
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.settings import Settings
from cdrisk.engine.facts import Facts, decode_part
from cdrisk.engine.references import References
from cdrisk.formats.coded import TEST_TRAFFIC
from cdrisk.formats.readers import read, read_path
from cdrisk.formats.sidecars import context_with
from cdrisk.formats.source import Source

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
    refusals: list[Refusal] = field(default_factory=list, init=False)

    def decode(self, accepted: list[LabEvent] | None = None) -> Facts:
        """Names each refusal on stderr. With `accepted`, the events are for the stream, and are added to it."""
        sheet, taxonomy = (Source(p.read_bytes(), p.name, p) if p else None for p in (self.samples, self.taxonomy))
        try:
            context = context_with(self.settings, sheet, taxonomy, self.method)
        except Refused as refused:
            raise CdriskError(describe(refused.refusal)) from None
        context = replace(context, is_stream=accepted is not None)
        every, whole, now, given = Facts(), References(context), datetime.now(UTC), frozenset(self.paths)

        def add(decoded: Facts, prefix: str) -> None:
            self.report(decoded.refusals, prefix)
            every.updates += decoded.updates
            every.passed_over += decoded.passed_over

        with progress("Reading", len(self.paths)) as advance:
            for path in self.paths:
                items = (
                    partial(read, Source(sys.stdin.buffer.read()))
                    if path.name == "-"
                    else partial(read_path, path, given=given)
                )
                waiting, prefix = len(whole.waiting), f"{path}: "
                decoded = decode_part(whole.sift(items(context), prefix), context, now, accepted)
                if accepted is None and len(whole.waiting) == waiting and self._is_a_trial(decoded):
                    say(f"Note: {path} holds only test messages, which the stream and HTTP pass over.")
                    trial = replace(context, site=self.settings.model_copy(update={"accept_test_traffic": True}))
                    decoded = decode_part(whole.sift(items(trial), prefix), trial, now)
                add(decoded, prefix)
                advance(1)
        add(decode_part(whole.rest(), context, now, accepted), "")
        return every

    def report(self, refusals: list[Refusal], prefix: str = "") -> None:
        for refusal in refusals:
            say(f"Refused: {prefix}{describe(refusal)}")
        self.refusals += refusals

    def updates(self, accepted: list[LabEvent] | None = None) -> list[ChartUpdate]:
        """As `decode`, for a command that does not list what was passed over."""
        decoded = self.decode(accepted)
        if count := len(decoded.passed_over):
            say(f"Items passed over, such as results with unknown codes: {count:,}. `cdrisk decode` lists them.")
        return decoded.updates

    def _is_a_trial(self, decoded: Facts) -> bool:
        """Whoever names a file of test messages alone wants it read. Nothing here reaches a live chart."""
        is_unset = "accept_test_traffic" not in self.settings.model_fields_set
        return is_unset and not decoded.updates and TEST_TRAFFIC in decoded.passed_over


def describe(refusal: Refusal) -> str:
    where = f"{refusal.where}: " if refusal.where else ""
    return where + refusal.message + (f" (found {refusal.found!r})" if refusal.found else "")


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
        if given.refusals:
            sys.exit(1)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run
