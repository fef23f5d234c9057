from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from cdrisk.cli.options import EXISTING_FILE, FOLDER
from cdrisk.cli.output import progress, say, write_table
from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu import runs
from cdrisk.research.otu.reference import Reference

_SHARED_OPTIONS = (
    click.argument("fasta", required=False, type=EXISTING_FILE),
    click.option("--out", required=True, type=FOLDER, help="A new or empty folder for the results."),
    click.option(
        "--counts",
        type=EXISTING_FILE,
        help="A mothur count table. Default: NAME.count_table beside NAME.fasta.",
    ),
    click.option("--distances", type=EXISTING_FILE, help="A column or PHYLIP file, in place of FASTA."),
    click.option("--seed", type=int, default=0, help="Decides the order in which sequences move."),
)


def takes_sequences(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


@click.group()
def otu() -> None:
    """Cluster aligned sequences into OTUs, or fit them to the OTUs of a reference."""


@otu.command()
@takes_sequences
@click.option(
    "--cutoff",
    type=click.FloatRange(0, 0.5),
    default=0.03,
    show_default=True,
    help="The greatest distance at which two sequences are close.",
)
@click.option("--keep-distances", is_flag=True, help=f"Also write the close pairs to {runs.DISTANCES}.")
def cluster(
    fasta: Path | None,
    out: Path,
    counts: Path | None,
    distances: Path | None,
    seed: int,
    cutoff: float,
    keep_distances: bool,
) -> None:
    """Cluster FASTA into OTUs with OptiClust. The folder it writes is a reference for `fit`."""
    with _filling(out) as draft:
        made = runs.cluster(_load(fasta, counts, distances), cutoff, seed, draft, keep_distances, progress)
    say(
        f"{made.tally.sequences:,} sequences, {made.tally.close:,} close pairs, {len(made.otus):,} OTUs, "
        f"MCC {made.tally.mcc:.4f}\nThe table is {out / runs.SHARED}. Keep the folder: it is the reference"
    )
    click.echo(made.digest)


@otu.command()
@takes_sequences
@click.option("--reference", required=True, type=FOLDER, help="The folder that `cluster` wrote.")
@click.option(
    "--open/--closed",
    "is_open",
    help="Cluster what fits nowhere into new OTUs, or (the default) count it as Unfitted.",
)
def fit(
    fasta: Path | None,
    out: Path,
    counts: Path | None,
    distances: Path | None,
    seed: int,
    reference: Path,
    is_open: bool,
) -> None:
    """Fit FASTA to the OTUs of a reference with OptiFit, so that a model trained on them can score it."""
    with _filling(out) as draft:
        known, reads = Reference.load(reference), _load(fasta, counts, distances)
        made = runs.fit(reads, known, is_open, seed, draft, progress)
    write_table(("SAMPLE", "READS FITTED"), ((name, f"{share:.1%}") for name, share in made.shares.items()))
    new = f", and the rest make {made.new_otus:,} new OTUs" if is_open else ""
    say(
        f"{made.fitted:,} of {len(reads.counts.names):,} sequences fit {known.digest} "
        f"with MCC {made.tally.mcc:.4f}{new}\nThe table is {out / runs.SHARED}"
    )


def _load(fasta: Path | None, counts: Path | None, distances: Path | None) -> runs.Reads:
    if counts is None and (source := fasta or distances):
        beside = source.with_name(source.name.removesuffix(".gz")).with_suffix(".count_table")
        counts = beside if beside.is_file() else None
        if counts or fasta:
            say(f"Counts: {counts or 'none given, so each sequence is one read of one sample'}")
    return runs.Reads.load(fasta, counts, distances)


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """A model is useless without its reference, so results replace nothing and appear only when whole."""
    if folder.exists() and any(folder.iterdir()):
        raise CdriskError(f"{folder} is not empty. Name a new folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as draft:
        yield Path(draft)
        for file in Path(draft).iterdir():
            file.rename(folder / file.name)
