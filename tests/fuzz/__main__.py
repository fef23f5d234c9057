"""Fuzz the readers, one after another. Every input must end as read or as refused."""

import sys
from hashlib import blake2b
from pathlib import Path

import click

from tests.fuzz.engine import fuzz
from tests.fuzz.seeds import READERS, ROOT
from tests.fuzz.target import Input, check


@click.command(help=__doc__)
@click.argument("readers", nargs=-1, type=click.Choice(list(READERS)))
@click.option("--seconds", default=180.0, help="Each reader gets this long.")
@click.option("--seed", default=0)
@click.option("--out", type=Path, default=ROOT / ".cache/fuzz", help="Inputs that fail are kept here.")
@click.option("--replay", type=click.Path(exists=True, path_type=Path), help="Run only this kept input.")
def main(readers, seconds, seed, out, replay):
    if replay:
        check(Input(replay.read_bytes(), replay.suffix[1:]))
        return
    has_failed = False
    for reader in readers or READERS:
        run = fuzz(reader, seed, seconds)
        reached, lines = run.lines(reader)
        click.echo(
            f"{reader}: seed {seed}, {run.executions:,} executions, {run.read:,} read, "
            f"{run.seed_arcs:,} to {len(run.arcs):,} arcs, {reached} of {lines} lines, {len(run.findings)} findings"
        )
        for kind, (given, trace) in run.findings.items():
            has_failed = True
            out.mkdir(parents=True, exist_ok=True)
            path = out / f"{reader}-{blake2b(given.data, digest_size=4).hexdigest()}.{given.route}"
            path.write_bytes(given.data)
            path.with_suffix(".log").write_text(trace, errors="backslashreplace")
            click.echo(f"  {kind}: python -m tests.fuzz --replay {path}")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
