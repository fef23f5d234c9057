import subprocess
from itertools import combinations, groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu import distances
from cdrisk.research.otu.distances import close_pairs
from tests.support import program, run_cdrisk


def measure(sequences, cutoff, first=0):
    pairs = close_pairs(np.array([list(one.encode()) for one in sequences], np.uint8), cutoff, first)
    return {(int(a), int(b)): float(d) for a, b, d in zip(*pairs, strict=True)}


def column_by_column(one, other):
    columns = [(a, b) for a, b in zip(one, other, strict=True) if a + b != "--"]
    runs = sum(any(gaps) for gaps, _ in groupby((a == "-", b == "-") for a, b in columns))
    bases = [a != b for a, b in columns if "-" not in a + b]
    return (sum(bases) + runs) / (len(bases) + runs)


def read_pairs(path):
    return {frozenset((a, b)): float(d) for a, b, d in map(str.split, path.read_text().splitlines())}


@st.composite
def alignments(draw):
    width = draw(st.integers(1, 130))
    stretch = st.builds(str.__mul__, st.sampled_from("ACGTN--"), st.sampled_from([1, 1, 1, 2, 31, 40]))
    row = st.lists(stretch, min_size=1, max_size=30).map(lambda parts: ("".join(parts) * width)[:width])
    return draw(st.lists(row.filter(lambda one: one.strip("-")), min_size=1, max_size=6))


@pytest.mark.slow
@given(alignments(), st.sampled_from([0, 0.03, 0.5, 1]))
def test_close_pairs_are_those_of_a_column_by_column_count(sequences, cutoff):
    every = {(b, a): column_by_column(x, y) for (a, x), (b, y) in combinations(enumerate(sequences), 2)}
    assert measure(sequences, cutoff) == pytest.approx({k: d for k, d in every.items() if d <= cutoff})


def test_a_pair_exactly_at_the_cutoff_is_close():
    assert list(measure(["A" * 100, "CCC" + "A" * 97, "A" * 96 + "CCCC"], 0.03)) == [(1, 0)]


def test_pairs_within_the_reference_are_left_out():
    assert set(measure(["ACGT"] * 3, 0.03, first=2)) == {(2, 0), (2, 1)}


def test_too_many_close_pairs_are_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(distances, "MAX_CLOSE_PAIRS", 5)
    with pytest.raises(CdriskError, match=r"unique\.seqs"):
        measure(["ACGT"] * 4, 0.03)


@pytest.mark.slow
def test_the_miseq_sample_has_the_same_close_pairs_as_in_mothur(samples, tmp_path):
    run_cdrisk("otu", "cluster", samples / "sequences/aligned.fasta", "--out", tmp_path, "--keep-distances")
    ours = read_pairs(tmp_path / "close.dist")
    assert len(ours) == 26_095
    assert ours == pytest.approx(read_pairs(samples / "sequences/mothur.dist"), abs=1e-6)


@pytest.mark.slow
def test_ragged_ends_and_ambiguous_bases_count_as_in_mothur(tmp_path):
    random = np.random.default_rng(1)
    parent, records = random.choice(list("ACGT-"), 150), []
    for number in range(60):
        bases = np.where(random.random(150) < 0.03, random.choice(list("ACGTN-"), 150), parent)
        start = random.integers(6)
        text = "".join(bases[start : 150 - random.integers(6)]).rstrip("-")
        text = text.lstrip("-").rjust(start + len(text), ".").ljust(150, ".")
        records.append(f">s{number}\n{text}\n")
    (tmp_path / "ragged.fasta").write_text("".join(records))
    script = "#dist.seqs(fasta=ragged.fasta, cutoff=0.0655, processors=1)"
    subprocess.run([program("mothur"), script], cwd=tmp_path, check=True, capture_output=True)
    out = tmp_path / "out"
    run_cdrisk("otu", "cluster", tmp_path / "ragged.fasta", "--out", out, "--cutoff", 0.0655, "--keep-distances")
    theirs = read_pairs(tmp_path / "ragged.dist")
    assert 200 < len(theirs) < 1600
    assert read_pairs(out / "close.dist") == pytest.approx(theirs, abs=1e-6)
