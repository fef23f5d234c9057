"""This finds the close pairs of aligned sequences, by mothur's default distance.

That distance is (mismatches + gap runs) / (columns where both have a base + gap runs). Gaps that both
share are skipped, and terminal gaps count. A matrix product rules out most pairs; the rest are measured.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdrisk.contracts.errors import CdriskError

Alignment = NDArray[np.uint8]
"""Each row is a sequence in upper-case ASCII, with `-` for every gap."""
Indices = NDArray[np.int32]

GAP = ord("-")
MAX_CLOSE_PAIRS = 200_000_000
_TILE = 768
_TESTS_PER_MISMATCH = 24
_BATCH = 16_384
_WORD_BITS = np.uint64(32)


class Pairs(NamedTuple):
    """Each close pair appears once, with `later` > `earlier`."""

    later: Indices
    earlier: Indices
    distance: NDArray[np.float32]


def join_pairs(parts: Iterable[Pairs]) -> Pairs:
    kept, total = [Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))], 0
    for part in parts:
        kept.append(part)
        if (total := total + len(part.later)) > MAX_CLOSE_PAIRS:
            raise CdriskError(
                f"there are over {MAX_CLOSE_PAIRS:,} close pairs. Merge duplicates and sequencing errors "
                "first, as mothur's unique.seqs and pre.cluster do"
            )
    return Pairs(*map(np.concatenate, zip(*kept, strict=True)))


def close_pairs(
    alignment: Alignment, cutoff: float, first: int = 0, advance: Callable[[int], None] = lambda rows: None
) -> Pairs:
    """Pairs among the rows before `first` are left out."""
    alignment = alignment[:, (alignment != GAP).any(axis=0)]
    planes = _bit_planes(alignment)

    def measured(later: Indices, earlier: Indices) -> Pairs:
        distance = _distances(planes.take(later, axis=2), planes.take(earlier, axis=2))
        close = distance <= cutoff
        return Pairs(later[close], earlier[close], distance[close].astype(np.float32))

    return join_pairs(
        measured(later[start : start + _BATCH], earlier[start : start + _BATCH])
        for later, earlier in _candidates(alignment, cutoff, first, advance)
        for start in range(0, len(later), _BATCH)
    )


def _candidates(
    alignment: Alignment, cutoff: float, first: int, advance: Callable[[int], None]
) -> Iterator[tuple[Indices, Indices]]:
    """Gap runs only raise a distance, so a close pair has no more mismatches than cutoff x its length.

    Counting only some of the mismatches loses no such pair, and whole numbers are exact in float32.
    """
    allowed = (cutoff * (alignment != GAP).sum(axis=1) + 1e-6).astype(np.float32)
    columns, bases = _most_telling(alignment, _TESTS_PER_MISMATCH * (int(allowed.max()) + 1))
    for start in range(first, len(alignment), _TILE):
        rows = alignment[start : start + _TILE].take(columns, axis=1)
        has_another = ((rows != bases) & (rows != GAP)).astype(np.float32)
        for other in range(0, start + len(rows), _TILE):
            has_it = (alignment[other : other + _TILE].take(columns, axis=1) == bases).astype(np.float32)
            hits = np.flatnonzero(has_another @ has_it.T <= allowed[start : start + _TILE, None]).astype(np.int32)
            later, earlier = hits // len(has_it) + start, hits % len(has_it) + other
            yield later[later > earlier], earlier[later > earlier]
        advance(len(rows))


def _most_telling(alignment: Alignment, count: int) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """It gives the columns and bases that take part in the most mismatches."""
    seen = np.array([np.bincount(column, minlength=128) for column in alignment.T])
    seen[:, GAP] = 0
    mismatches = seen * (seen.sum(axis=1, keepdims=True) - seen)
    columns, bases = np.unravel_index(np.argsort(-mismatches, axis=None, kind="stable")[:count], seen.shape)
    return columns, bases.astype(np.uint8)


def _bit_planes(alignment: Alignment) -> NDArray[np.uint32]:
    """The result is [plane, word, sequence]. Plane 0 marks where there is a base, and the others encode which."""
    present = np.zeros(256, bool)
    present[alignment] = True
    present[GAP] = False
    code = np.cumsum(present, dtype=np.uint8) - present
    # Every sequence gets a base in the last column, so that every run of gaps ends.
    padded = np.full((len(alignment), (alignment.shape[1] // 32 + 1) * 32), GAP, np.uint8)
    padded[:, : alignment.shape[1]] = alignment
    padded[:, -1] = present.argmax()
    tables = [present, *(code >> bit & 1 for bit in range(int(code[present].max()).bit_length()))]
    planes = [np.packbits(table[padded], axis=1, bitorder="little").view("<u4").T for table in tables]
    return np.ascontiguousarray(planes)


def _distances(one: NDArray[np.uint32], other: NDArray[np.uint32]) -> NDArray[np.float64]:
    shared = one[0] & other[0]
    mismatches = _count(np.bitwise_or.reduce(one[1:] ^ other[1:]) & shared)
    runs = _gap_runs(one[0], other[0]) + _gap_runs(other[0], one[0])
    return (mismatches + runs) / (_count(shared) - 1 + runs)


def _gap_runs(gapped: NDArray[np.uint32], other: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Adding a run to the stretch of gaps around it carries one bit on to the base that ends it."""
    gaps = ~gapped
    sums = gaps.astype(np.uint64) + (gaps & other)
    for word in range(1, len(sums)):
        sums[word] += sums[word - 1] >> _WORD_BITS
    return _count(sums.astype(np.uint32) & gapped)


def _count(words: NDArray[np.uint32]) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = np.bitwise_count(words).sum(axis=0, dtype=np.int64)
    return counts
