import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu.files import read_counts, read_distances, read_fasta

ROWS = {"a": 0, "b": 1, "c": 2}
HEADER = "Representative_Sequence\ttotal\tS1\tS2\n"
READERS = {
    "fasta": read_fasta,
    "counts": lambda path: read_counts(path, "lone"),
    "distances": lambda path: read_distances(path, ROWS, 0.03),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("otu") / "input"

    def saved_and_read(kind, text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return READERS[kind](path)

    return saved_and_read


def test_fasta_reads_the_same_wrapped_in_lower_case_as_rna_and_from_windows(read):
    saved = "\ufeff\r\n>a some words\r\n..ac\r\ngu-n\r\n\r\n>b\tmore\r\nACGT\r\nACGT"
    assert read("fasta", saved) == {"a": "--ACGT-N", "b": "ACGTACGT"}


def test_gzip_is_read_and_a_cut_one_is_refused(tmp_path):
    path, packed = tmp_path / "reads.fasta.gz", gzip.compress(b">a\nACGT\n")
    path.write_bytes(packed)
    assert read_fasta(path) == {"a": "ACGT"}
    path.write_bytes(packed[:-6])
    with pytest.raises(CdriskError, match="whole"):
        read_fasta(path)


@pytest.mark.parametrize("rows", ["b\t5\t0\t5\na\t3\t1\t2\n", "a\t3\t1,1\t2,2\nb\t5\t2,5\n"])
def test_full_and_compressed_count_tables_agree(read, rows):
    counts = read("counts", "#Compressed Format\n" + HEADER + rows)
    assert (counts.names, counts.samples) == (["a", "b"], ["S1", "S2"])
    assert list(zip(counts.sequence, counts.sample, counts.reads, strict=True)) == [(0, 0, 1), (0, 1, 2), (1, 1, 5)]


def test_a_count_table_without_groups_is_one_sample(read):
    counts = read("counts", "Representative_Sequence\ttotal\na\t7\n")
    assert (counts.samples, counts.reads.tolist()) == (["lone"], [7])


@pytest.mark.parametrize(
    "text",
    [
        "b a 0.01\nc a 0.5\n",
        "a a 0\na b 0.01\nb a 0.01\n",
        "3\na\nb 0.01\nc 0.5 0.5\n",
        "3\na 0 0.01 0.5\nb 0.01 0 0.5\nc 0.5 0.5 0\n",
    ],
)
def test_every_layout_of_distances_gives_each_close_pair_once(read, text):
    pairs = read("distances", text)
    assert (pairs.later.tolist(), pairs.earlier.tolist()) == ([1], [0])


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("fasta", "", "no sequences"),
        ("fasta", "@read\nACGT\n", "line 1: this is not FASTA"),
        ("fasta", ">a\nACGT\n>b\nACG\n", "not aligned"),
        ("fasta", ">a\nACGT\n>a\nACGT\n", "line 3: each sequence needs a name of its own"),
        ("fasta", ">a\nMEEPQ\n", "line 2: .* neither a base nor a gap"),
        ("fasta", ">a\n..--\n", "a has no bases"),
        ("fasta", b">a\n\xff\xfe", "not UTF-8"),
        ("counts", "name\ttotal\tday 1\tday2\na\t4\t2,4\n", "no space"),
        ("counts", HEADER + "a\t1\t1\t0\nTotal\t1\t1\t0\n", "row of totals"),
        ("counts", "name,total\n", "tab-separated"),
        ("counts", HEADER + "a\t4\t1\t2\n", "line 2: .* add up"),
        ("counts", HEADER + "a\t4\t3,4\n", "line 2"),
        ("counts", HEADER + "a\t4\t5\t-1\n", "line 2"),
        ("counts", HEADER + "a\t1\t1\t0\na\t1\t1\t0\n", "line 3: each sequence needs one row"),
        ("distances", "a z 0.01\n", "'z' is not in the count table"),
        ("distances", "a b 0,01\n", "must be a number"),
        ("distances", "a b nan\n", "must be a number"),
        ("distances", "3\na\nb 0.01\n", "has 2 rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, kind, text, message):
    with pytest.raises(CdriskError, match=message):
        read(kind, text)


WORDS = st.sampled_from([*"ab>3,.-#\t\t\n\n", "0.01", "1,3", "-1", "9" * 30, "ACGT", "nan", "1e99", "é", "²", HEADER])


@given(st.sampled_from(list(READERS)), st.sampled_from(["", ">a\n", HEADER, "3\n"]), st.lists(WORDS).map("".join))
def test_any_text_is_read_or_refused_by_file_name(read, kind, start, text):
    try:
        read(kind, start + text)
    except CdriskError as error:
        assert "input: " in str(error)
