"""These are OptiClust (Westcott and Schloss, mSphere 2017) and OptiFit (Sovacool et al., mSphere 2022)."""

import math
import random
from collections import Counter
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdrisk.research.otu.distances import Indices, Pairs

MAX_PASSES = 100
STABLE_CHANGE = 1e-4
STARTS = 3


class Tally(NamedTuple):
    """It counts the pairs of sequences that are close, that share an OTU, and that do both."""

    sequences: int = 0
    close: int = 0
    together: int = 0
    both: int = 0

    @property
    def mcc(self) -> float:
        return _mcc(math.comb(self.sequences, 2), self.close, self.together, self.both)


def _mcc(pairs: int, close: int, together: int, both: int) -> float:
    spread = close * (pairs - close) * together * (pairs - together)
    if spread:
        return (both * pairs - close * together) / math.sqrt(spread)
    # The MCC is undefined here, so this substitute rises towards the only right clustering.
    return both / close if close == pairs > 0 else float(close == together == both)


NO_REFERENCE = Tally()


def tally(otus: Indices, pairs: Pairs, reference: Tally = NO_REFERENCE) -> Tally:
    """It leaves out sequences whose OTU is negative. `pairs` has no pair within the reference."""
    later, earlier = otus[pairs.later], otus[pairs.earlier]
    counted = (later >= 0) & (earlier >= 0)
    sizes = np.bincount(otus[otus >= 0])
    return Tally(
        int(sizes.sum()),
        reference.close + int(counted.sum()),
        int((sizes * (sizes - 1)).sum()) // 2,
        reference.both + int((counted & (later == earlier)).sum()),
    )


def opticlust(count: int, pairs: Pairs, seed: int = 0) -> Indices:
    """It gives each sequence's OTU, numbered from 0, by combining the best parts of runs in several orders."""
    neighbours, shuffler = _neighbours(count, pairs), random.Random(seed)
    runs = (
        _optimise(np.arange(count, dtype=np.int32), pairs, neighbours, NO_REFERENCE, shuffler) for _ in range(STARTS)
    )
    return reduce(lambda one, other: _splice(one, other, pairs), runs)


def optifit(known: Indices, reference: Tally, count: int, pairs: Pairs, seed: int = 0) -> Indices:
    """It gives the OTUs of `known` and of `count` new sequences, with -1 for those that fit nowhere."""
    otus = np.concatenate([known, len(known) + np.arange(count, dtype=np.int32)])
    otus = _optimise(otus, pairs, _neighbours(len(otus), pairs), reference, random.Random(seed))
    otus[otus >= len(known)] = -1
    return otus


def _optimise(
    otus: Indices, pairs: Pairs, neighbours: list[Indices], reference: Tally, shuffler: random.Random
) -> Indices:
    """It moves each sequence outside the reference to the OTU where the MCC is highest, until the MCC settles."""
    fixed = reference.sequences
    # A query joins an OTU through a reference sequence, never through a chain of other queries.
    hosts = {one: set(otus[near[near < fixed]].tolist()) for one, near in enumerate(neighbours[fixed:], fixed) if fixed}
    movers = [one for one in range(fixed, len(otus)) if len(neighbours[one])]
    shuffler.shuffle(movers)
    sizes, vacant = np.bincount(otus, minlength=len(otus) + 1).tolist(), [len(otus)]
    _, close, together, both = tally(otus, pairs, reference)
    everything = math.comb(len(otus), 2)
    best = _mcc(everything, close, together, both)
    for _ in range(MAX_PASSES):
        before = best
        for one in movers:
            home = choice = int(otus[one])
            near = Counter(otus[neighbours[one]].tolist())
            sizes[home] -= 1
            together, both = together - sizes[home], both - near[home]
            if not sizes[home]:
                vacant.append(home)
            for otu in (vacant[-1], *hosts.get(one, near)):
                mcc = _mcc(everything, close, together + sizes[otu], both + near[otu])
                if mcc > best:
                    best, choice = mcc, otu
            if not sizes[choice]:
                vacant.pop()
            together, both = together + sizes[choice], both + near[choice]
            sizes[choice] += 1
            otus[one] = choice
        if best - before < STABLE_CHANGE:
            break
    return otus


def _splice(one: Indices, other: Indices, pairs: Pairs) -> Indices:
    """It splits the sequences into blocks that no OTU crosses, and takes the better clustering of each block."""
    count = len(one)
    block, before = np.arange(count), np.full(count, -1)
    while not np.array_equal(block, before):
        before = block
        for otus in (one, other):
            lowest = np.full(count + 1, count)
            np.minimum.at(lowest, otus, block)
            block = lowest[otus]
    # Near the optimum, a close pair in an OTU earns 1 and any pair in an OTU costs this.
    now = tally(one, pairs)
    price = now.both / (2 * now.together) if now.together else 0.5

    def worth(otus: Indices) -> NDArray[np.float64]:
        kept = pairs.later[otus[pairs.later] == otus[pairs.earlier]]
        mates = np.bincount(block, np.bincount(otus)[otus] - 1, count)
        return np.subtract(np.bincount(block[kept], minlength=count), price * mates / 2, dtype=float)

    chosen = np.where((worth(other) > worth(one))[block], other + count + 1, one)
    return np.unique(chosen, return_inverse=True)[1].astype(np.int32)


def _neighbours(count: int, pairs: Pairs) -> list[Indices]:
    keys = np.concatenate([pairs.later, pairs.earlier], dtype=np.int64)
    ends = np.cumsum(np.bincount(keys, minlength=count))
    keys <<= 32
    keys |= np.concatenate([pairs.earlier, pairs.later])
    keys.sort()
    return np.split(keys.astype(np.int32), ends[:-1])
