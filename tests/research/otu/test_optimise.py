from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import matthews_corrcoef

from cdrisk.research.otu.distances import Pairs, close_pairs
from cdrisk.research.otu.files import read_fasta
from cdrisk.research.otu.optimise import opticlust, optifit, tally

EDGES = st.sets(st.sampled_from([(b, a) for a, b in combinations(range(12), 2)]), min_size=1, max_size=40)


def pairs_of(edges):
    later, earlier = np.array(sorted(edges), np.int32).reshape(-1, 2).T
    return Pairs(later, earlier, np.zeros(len(later), np.float32))


@pytest.fixture(scope="module")
def miseq(samples):
    sequences = read_fasta(samples / "sequences/aligned.fasta").values()
    return np.array([list(one.encode()) for one in sequences], np.uint8)


@given(EDGES)
def test_the_reported_mcc_is_that_of_all_pairs(edges):
    otus = opticlust(12, pairs_of(edges))
    every = [((b, a) in edges, otus[a] == otus[b]) for a, b in combinations(range(12), 2)]
    assert tally(otus, pairs_of(edges)).mcc == pytest.approx(matthews_corrcoef(*zip(*every, strict=True)))


def test_two_groups_with_one_bridge_stay_apart():
    edges = {(b, a) for group in (range(4), range(4, 8)) for a, b in combinations(group, 2)} | {(4, 3)}
    otus = opticlust(9, pairs_of(edges))
    assert sorted(np.flatnonzero(otus == otu).tolist() for otu in set(otus)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_sequences_that_are_all_close_make_one_otu_and_all_far_one_each(count):
    assert len(set(opticlust(count, pairs_of((b, a) for a, b in combinations(range(count), 2))))) == 1
    assert len(set(opticlust(count, pairs_of([])))) == count


@given(EDGES)
def test_a_fit_moves_no_reference_sequence_and_joins_only_a_close_one(edges):
    inner, outer = (pairs_of(e for e in edges if (e[0] < 6) == side) for side in (True, False))
    known = opticlust(6, inner)
    otus = optifit(known, tally(known, inner), 6, outer)
    assert otus[:6].tolist() == known.tolist()
    for query in range(6, 12):
        assert otus[query] in {-1, *(known[other] for other in range(6) if (query, other) in edges)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_miseq_sample_clusters_at_least_as_well_as_in_mothur(miseq, seed):
    pairs = close_pairs(miseq, 0.03)
    assert tally(opticlust(len(miseq), pairs, seed), pairs).mcc >= 0.894


@pytest.mark.slow
def test_half_of_the_miseq_sample_fits_the_other_half_as_well_as_in_mothur(miseq):
    scores, fitted, half = [], [], len(miseq) // 2
    for seed in range(10):
        shuffled = np.random.default_rng(seed).permutation(miseq)
        inner, outer = close_pairs(shuffled[:half], 0.03), close_pairs(shuffled, 0.03, half)
        known = opticlust(half, inner)
        otus = optifit(known, tally(known, inner), len(miseq) - half, outer)
        scores.append(tally(otus, outer, tally(known, inner)).mcc)
        fitted.append((otus[half:] >= 0).mean())
    assert np.mean(scores) >= 0.899
    assert min(fitted) > 0.8
