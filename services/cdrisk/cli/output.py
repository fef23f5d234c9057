"""Data goes to stdout and messages to stderr. Users' text stays text: no markup, no control codes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import click

LINES_PER_WRITE = 256


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def write_lines(lines: Iterable[bytes]) -> None:
    # The buffer of stdout is smaller than a few risks, and each time that it fills costs a system call.
    lines = iter(lines)
    while some := list(islice(lines, LINES_PER_WRITE)):
        sys.stdout.buffer.write(b"\n".join([*some, b""]))
    sys.stdout.buffer.flush()


def write_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A cell may have several lines. Nothing is cut to fit."""
    cells = [[printable(cell).split("\n") for cell in row] for row in (header, *rows)]
    widths = [max(len(line) for row in cells for line in row[column]) for column in range(len(header))]
    lines = [
        "  ".join((cell[n] if n < len(cell) else "").ljust(width) for cell, width in zip(row, widths, strict=True))
        for row in cells
        for n in range(max(map(len, row)))
    ]
    click.secho(lines[0].rstrip(), bold=True)
    click.echo("".join(f"{line.rstrip()}\n" for line in lines[1:]), nl=False)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances a bar, which only a terminal sees."""
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda steps: bar.advance(task, steps)
