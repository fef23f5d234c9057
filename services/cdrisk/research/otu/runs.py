"""This clusters or fits a user's files, and writes a folder of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu import files
from cdrisk.research.otu.distances import Indices, Pairs, close_pairs
from cdrisk.research.otu.files import Counts
from cdrisk.research.otu.optimise import Tally, opticlust, optifit, tally
from cdrisk.research.otu.reference import LIST, Reference
from cdrisk.training.base.progress import Progress

SHARED, DISTANCES, UNFITTED_NAMES = "otus.shared", "close.dist", "unfitted.accnos"
UNFITTED = "Unfitted"


@dataclass(frozen=True)
class Reads:
    """It has either the sequences, in the order of `counts.names`, or a file of their distances."""

    counts: Counts
    sequences: list[str]
    distances: Path | None

    @classmethod
    def load(cls, fasta: Path | None, count_table: Path | None, distances: Path | None) -> "Reads":
        source = fasta or distances
        if source is None or (distances and (fasta or not count_table)):
            raise CdriskError("give either an aligned FASTA file, or --distances with --counts")
        lone_sample = "_".join(source.name.partition(".")[0].split()) or "sample"
        bases = files.read_fasta(fasta) if fasta else {}
        if count_table:
            counts = files.read_counts(count_table, lone_sample)
        else:
            counts = Counts.of({name: [(0, 1)] for name in bases}, [lone_sample])
        if fasta and (odd := bases.keys() ^ set(counts.names)):
            raise CdriskError(
                f"{fasta} and {count_table} must name the same sequences, but only one of them has "
                f"{min(odd)} ({len(odd):,} such names in all)"
            )
        return cls(counts, [bases[name] for name in counts.names] if fasta else [], distances)


@dataclass(frozen=True)
class Fit:
    tally: Tally
    """It covers the reference and the sequences that were fitted to it."""
    fitted: int
    new_otus: int
    shares: dict[str, float]
    """It gives the share of each sample's reads that is in the reference's OTUs."""


def cluster(reads: Reads, cutoff: float, seed: int, out: Path, keep_distances: bool, progress: Progress) -> Reference:
    counts = reads.counts
    if reads.distances:
        pairs = files.read_distances(reads.distances, _numbered(counts.names), cutoff)
    else:
        pairs = _measure(reads.sequences, cutoff, 0, progress)
    otus = _by_abundance(opticlust(len(counts.names), pairs, seed), _totals(counts))
    labels = _labels("Otu", otus)
    otu_of = {name: labels[otu] for name, otu in zip(counts.names, otus, strict=True)}
    reference = Reference(otu_of, reads.sequences, cutoff, tally(otus, pairs))
    reference.save(out)
    files.write_shared(out / SHARED, reference.digest, labels, otus, counts)
    if keep_distances:
        files.write_distances(out / DISTANCES, counts.names, pairs)
    return reference


def fit(reads: Reads, reference: Reference, is_open: bool, seed: int, out: Path, progress: Progress) -> Fit:
    counts, fixed = reads.counts, len(reference.otu_of)
    rows, pairs = _beside_reference(reads, reference, progress)
    otus = optifit(reference.columns, reference.tally, max(int(rows.max()) + 1 - fixed, 0), pairs, seed)
    quality, is_fitted = tally(otus, pairs, reference.tally), otus[rows] >= 0
    rest, added = otus < 0, []
    if is_open and rest.any():
        reads_of = np.bincount(rows, _totals(counts), len(otus))[rest]
        new = _by_abundance(opticlust(int(rest.sum()), _among(rest, pairs), seed), reads_of)
        otus[rest], added = len(reference.otus) + new, _labels("New", new)
    else:
        otus[rest] = len(reference.otus)
    # Unfitted reads stay in the table, so that a model can tell how much of a sample it does not know.
    columns = reference.otus + (added if is_open else [UNFITTED])
    otu_of = {name: columns[otu] for name, otu in zip(counts.names, otus[rows], strict=True)}
    files.write_shared(out / SHARED, reference.digest, columns, otus[rows], counts)
    files.write_list(out / LIST, reference.digest, otu_of, reference.otus + added)
    files.write_rows(out / UNFITTED_NAMES, ([counts.names[row]] for row in np.flatnonzero(~is_fitted)))
    placed, whole = (
        np.bincount(counts.sample, weights, len(counts.samples))
        for weights in (counts.reads * is_fitted[counts.sequence], counts.reads)
    )
    shares = dict(zip(counts.samples, (placed / np.maximum(whole, 1)).tolist(), strict=True))
    return Fit(quality, int(is_fitted.sum()), len(added), shares)


def _beside_reference(reads: Reads, reference: Reference, progress: Progress) -> tuple[Indices, Pairs]:
    """It gives each query's row, with the reference's sequences first and the new ones after, and the close pairs.

    A sequence that the reference has already is that sequence, so it always gets the same OTU.
    """
    names, fixed = reads.counts.names, len(reference.otu_of)
    if reads.distances:
        rows, new = _place(names, list(reference.otu_of))
        pairs = files.read_distances(reads.distances, _numbered([*reference.otu_of, *new]), reference.cutoff)
        # Without bases, only these pairs show that a name means what it meant in the reference.
        if tally(reference.columns, _among(np.arange(fixed + len(new)) < fixed, pairs)) != reference.tally:
            raise CdriskError(
                f"{reads.distances} lacks the reference's own close pairs, or has others under their names. "
                "Measure the reference's sequences and the new ones together, each under a name of its own"
            )
        return rows, Pairs._make(column[pairs.later >= fixed] for column in pairs)
    if not reference.sequences:
        raise CdriskError("the reference was made from distances alone, so fit to it with --distances")
    if (ours := len(reads.sequences[0])) != (theirs := len(reference.sequences[0])):
        raise CdriskError(
            f"these sequences have {ours} columns and the reference's have {theirs}. Align them to the "
            "same template and keep the same columns, as mothur's filter.seqs does with hard="
        )
    rows, new = _place(reads.sequences, reference.sequences)
    return rows, _measure(reference.sequences + new, reference.cutoff, fixed, progress)


def _place(queries: Sequence[str], known: Sequence[str]) -> tuple[Indices, list[str]]:
    row_of = _numbered(known)
    new = [query for query in dict.fromkeys(queries) if query not in row_of]
    row_of |= _numbered(new, len(known))
    return np.array([row_of[query] for query in queries], np.int32), new


def _measure(sequences: list[str], cutoff: float, first: int, progress: Progress) -> Pairs:
    alignment = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), -1)
    with progress("Measuring distances", len(sequences) - first) as advance:
        return close_pairs(alignment, cutoff, first, advance)


def _among(kept: NDArray[np.bool_], pairs: Pairs) -> Pairs:
    place, inside = (np.cumsum(kept) - 1).astype(np.int32), kept[pairs.later] & kept[pairs.earlier]
    return Pairs(place[pairs.later[inside]], place[pairs.earlier[inside]], pairs.distance[inside])


def _numbered(keys: Sequence[str], start: int = 0) -> dict[str, int]:
    return {key: row for row, key in enumerate(keys, start)}


def _totals(counts: Counts) -> NDArray[Any]:
    return np.bincount(counts.sequence, counts.reads, len(counts.names))


def _by_abundance(otus: Indices, reads: NDArray[Any]) -> Indices:
    """It renumbers the OTUs, starting with the one that has the most reads."""
    return np.argsort(np.argsort(-np.bincount(otus, reads), kind="stable")).astype(np.int32)[otus]


def _labels(prefix: str, otus: Indices) -> list[str]:
    count = int(otus.max()) + 1
    return [f"{prefix}{number:0{max(4, len(str(count)))}}" for number in range(1, count + 1)]
