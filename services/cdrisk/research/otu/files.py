"""This reads and writes mothur's files: aligned FASTA, count tables, distances, lists and shared tables."""

import gzip
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu.distances import Indices, Pairs

MAX_READS = 10**12
_PLAIN = str.maketrans(".U", "-T")
_NOT_SYMBOLS = str.maketrans("", "", "ACGTRYSWKMBDHVN-")


@dataclass(frozen=True)
class Counts:
    """The arrays have one entry for each sequence and sample that has any reads."""

    names: list[str]
    samples: list[str]
    sequence: NDArray[np.int64]
    sample: NDArray[np.int64]
    reads: NDArray[np.int64]

    @classmethod
    def of(cls, cells: Mapping[str, Iterable[tuple[int, int]]], samples: list[str]) -> "Counts":
        """Sequences are sorted by name, so that the order of a file changes no result."""
        names = sorted(cells)
        flat = chain.from_iterable((row, *cell) for row, name in enumerate(names) for cell in cells[name])
        return cls(names, samples, *np.fromiter(flat, np.int64).reshape(-1, 3).T)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield from ((number, text) for number, line in enumerate(file, 1) if (text := line.strip()))
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error):
        raise CdriskError(f"{path}: this is not UTF-8 text, plain or in a whole .gz file") from None


def _line_error(path: Path, line: int, message: str) -> CdriskError:
    return CdriskError(f"{path}: line {line}: {message}")


def read_fasta(path: Path) -> dict[str, str]:
    """It gives the aligned sequences by name, in upper case, with `-` for every gap."""
    parts: dict[str, list[str]] = {}
    current = None
    for number, line in _lines(path):
        if line[0] == ">":
            name = "".join(line[1:].split()[:1])
            if not name or "," in name or name in parts:
                raise _line_error(path, number, "each sequence needs a name of its own, without commas")
            current = parts[name] = []
        elif current is None:
            raise _line_error(path, number, "this is not FASTA, which starts with a line such as >name")
        elif (bases := line.upper().translate(_PLAIN).replace(" ", "")).translate(_NOT_SYMBOLS):
            raise _line_error(path, number, "a sequence has a character that is neither a base nor a gap")
        else:
            current.append(bases)
    sequences = {name: "".join(lines) for name, lines in parts.items()}
    if not sequences:
        raise CdriskError(f"{path}: there are no sequences")
    if empty := next((name for name, bases in sequences.items() if not bases.strip("-")), None):
        raise CdriskError(f"{path}: sequence {empty} has no bases. Remove it")
    if len(widths := set(map(len, sequences.values()))) > 1:
        raise CdriskError(
            f"{path}: the sequences are not aligned: they have from {min(widths)} to {max(widths)} columns. "
            "Align them first, as mothur's align.seqs does"
        )
    return sequences


def read_counts(path: Path, lone_sample: str) -> Counts:
    """It reads a full or compressed count table. A table without groups is one sample, named `lone_sample`."""
    lines = ((number, line) for number, line in _lines(path) if line[0] != "#")
    number, line = next(lines, (1, ""))
    header = line.split()
    if "\t" in line and len(line.split("\t")) != len(header):
        raise _line_error(path, number, "each column needs a name, and mothur's formats allow no space in one")
    if [word.lower() for word in header[1:2]] != ["total"]:
        raise _line_error(path, number, "a count table starts with Representative_Sequence, total, tab-separated")
    samples, cells = header[2:], {}
    if len(set(samples)) < len(samples):
        raise _line_error(path, number, "two samples have one name")
    for number, line in lines:
        name, *fields = line.split()
        if name.lower() == "total":
            raise _line_error(path, number, "a row of totals would count every read twice. Remove it")
        if name in cells or "," in name:
            raise _line_error(path, number, "each sequence needs one row, and a name without commas")
        try:
            cells[name] = _cells(fields, len(samples))
        except ValueError:
            message = "a row needs a name, a total, and whole numbers of reads by sample that add up to it"
            raise _line_error(path, number, message) from None
    if not cells:
        raise CdriskError(f"{path}: there are no sequences")
    return Counts.of(cells, samples or [lone_sample])


def _cells(fields: list[str], samples: int) -> list[tuple[int, int]]:
    total, *rest = fields
    if rest and "," in rest[0]:
        cells = [(int(sample) - 1, int(reads)) for sample, reads in (cell.split(",") for cell in rest)]
    elif len(rest) == samples:
        cells = [(sample, int(reads)) for sample, reads in enumerate(rest or [total]) if reads != "0"]
    else:
        raise ValueError
    in_range = all(0 <= sample < max(samples, 1) and 0 <= reads <= MAX_READS for sample, reads in cells)
    if not in_range or sum(reads for _, reads in cells) != int(total):
        raise ValueError
    return cells


def read_distances(path: Path, rows: Mapping[str, int], cutoff: float) -> Pairs:
    """It reads the close pairs of a column or PHYLIP file. `rows` numbers the sequences."""
    keys, distances = array("q"), array("f")
    for number, one, other, text in _distance_cells(path):
        try:
            a, b, distance = rows[one], rows[other], float(text)
            if not distance >= 0:
                raise ValueError
        except KeyError as unknown:
            raise _line_error(path, number, f"sequence {unknown} is not in the count table") from None
        except ValueError:
            raise _line_error(path, number, "a distance must be a number such as 0.02") from None
        if distance <= cutoff and a != b:
            keys.append(a << 32 | b if a > b else b << 32 | a)
            distances.append(distance)
    once, first = np.unique(keys, return_index=True)
    return Pairs((once >> 32).astype(np.int32), once.astype(np.int32), np.asarray(distances)[first])


def _distance_cells(path: Path) -> Iterator[tuple[int, str, str, str]]:
    rows = ((number, line.split()) for number, line in _lines(path))
    number, fields = next(rows, (0, []))
    if len(fields) == 1 and fields[0].isdecimal():
        names: list[str] = []
        for number, (name, *cells) in rows:
            if len(cells) not in (len(names), int(fields[0])):
                raise _line_error(path, number, "this row fits neither a square nor a lower-triangle matrix")
            yield from ((number, name, other, cell) for other, cell in zip(names, cells, strict=False))
            names.append(name)
        if len(names) != int(fields[0]):
            raise _line_error(path, number, f"the matrix has {len(names)} rows, and announces {fields[0]}")
    elif fields:
        for line, cells in chain([(number, fields)], rows):
            if len(cells) != 3:
                raise _line_error(path, line, "a line needs two names and their distance")
            yield line, cells[0], cells[1], cells[2]


def read_list(path: Path) -> tuple[str, dict[str, list[str]]]:
    """It gives the label of a list and the sequences of each OTU."""
    rows = [line.split() for _, line in _lines(path)]
    if len(rows) != 2 or len(rows[0]) != len(rows[1]):
        raise CdriskError(f"{path}: this is not a list of OTUs: a header, and one row as long")
    return rows[1][0], {otu: names.split(",") for otu, names in zip(rows[0][2:], rows[1][2:], strict=True)}


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(map(str, row)) + "\n" for row in rows)


def write_fasta(path: Path, names: Sequence[str], sequences: Sequence[str]) -> None:
    write_rows(path, ([f">{name}\n{bases}"] for name, bases in zip(names, sequences, strict=True)))


def write_distances(path: Path, names: Sequence[str], pairs: Pairs) -> None:
    write_rows(path, ((names[a], names[b], f"{d:.6g}") for a, b, d in zip(*pairs, strict=True)))


def write_list(path: Path, label: str, otu_of: Mapping[str, str], order: Sequence[str]) -> None:
    """It leaves out OTUs that are empty or not in `order`."""
    members: dict[str, list[str]] = {}
    for name, otu in otu_of.items():
        members.setdefault(otu, []).append(name)
    otus = [otu for otu in order if otu in members]
    cells = (",".join(members[otu]) for otu in otus)
    write_rows(path, [("label", "numOtus", *otus), (label, len(otus), *cells)])


def write_shared(path: Path, label: str, columns: Sequence[str], column_of: Indices, counts: Counts) -> None:
    order = np.argsort(counts.sample, kind="stable")
    ends = np.cumsum(np.bincount(counts.sample, minlength=len(counts.samples)))

    def rows() -> Iterator[Iterable[object]]:
        yield "label", "Group", "numOtus", *columns
        for sample, cells in zip(counts.samples, np.split(order, ends[:-1]), strict=True):
            reads = np.bincount(column_of[counts.sequence[cells]], counts.reads[cells], len(columns))
            yield label, sample, len(columns), *reads.astype(np.int64).tolist()

    write_rows(path, rows())
