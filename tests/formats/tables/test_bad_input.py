import gzip
import io
import json
import zipfile
from statistics import mean

import h5py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refused
from tests.formats.tables.reading import decoded, refusal
from tests.formats.tables.test_profiles import LAYOUTS, SHARED, TAXONOMY
from tests.formats.tables.test_results import CLEAN, SAVED, SHEET, XPONENT

KRAKEN = " 10.0\t1\t1\tU\t0\tunclassified\n 90.0\t9\t0\tD\t2\tBacteria\n 90.0\t9\t9\tG\t816\t  Blautia\n"
FILES = [*SAVED.values(), *LAYOUTS.values(), SHARED, TAXONOMY, SHEET, XPONENT, KRAKEN]
PIECES = [*',;\t\n"|#.-< 0', "", "1e999", "nan", "Sample", "Otu1", "numOtus", "taxonomy_lvl", "status", "x" * 300, "²"]


@st.composite
def damaged(draw, files=FILES, most=4):
    data = draw(st.sampled_from(files))
    data = data.encode() if isinstance(data, str) else data
    for _ in range(draw(st.integers(1, most))):
        at, gone = draw(st.integers(0, len(data))), draw(st.sampled_from([0, 1, 3, 12, 40, 10_000]))
        data = data[:at] + draw(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=2)) + data[at + gone :]
    return data


@pytest.mark.slow
def test_a_damaged_table_is_read_or_refused():
    were_read = []

    @settings(max_examples=600)
    @given(damaged())
    def check(data):
        found = decoded(data, taxonomy=TAXONOMY)
        assert found.updates or found.refusals or found.passed_over
        were_read.append(bool(found.updates))

    check()
    assert 0.1 < mean(were_read) < 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "sound"), [("sheet", SHEET), ("taxonomy", TAXONOMY)], ids=["sheet", "taxonomy"])
def test_a_damaged_sheet_or_taxonomy_is_read_or_refused(kind, sound):
    were_read = []

    @settings(max_examples=300)
    @given(damaged([sound], most=1))
    def check(data):
        try:
            found = decoded(SHARED, **{"taxonomy": TAXONOMY, kind: data})
        except Refused:
            were_read.append(False)
        else:
            assert found.updates or found.refusals
            were_read.append(bool(found.updates))

    check()
    assert 0.1 < mean(were_read) < 0.95


@pytest.mark.parametrize(
    "text", ["hello", "Dear all,\nthe patient, Bob, is well", "a,b\nx,y\n", "Sample, then test it", "patient\n" * 1000]
)
def test_prose_is_not_taken_for_a_table(text):
    assert refusal(text).reason == Reason.UNKNOWN_FORMAT


def test_no_message_quotes_the_table():
    rows = "CANARY,CANARY,wbc,CANARY,CANARY\nCANARY,2026-03-01,wbc,CANARY,CANARY\n"
    found = decoded(CLEAN + rows).refusals
    assert len(found) == 2
    assert not any("CANARY" in problem.model_dump_json() for problem in found)


def zipped(name, data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


def test_what_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 10_000)
    large = CLEAN.encode() * 10_000
    ids = [{"id": n} for n in range(1000)]
    for data in (
        gzip.compress(large),
        zipped("xl/workbook.xml", large),
        zipped("id/data/feature-table.biom", large),
        json.dumps({"matrix_type": "sparse", "rows": ids, "columns": ids, "data": []}),
        "sample,CRP (mg/L)" + ",x" * 1000 + "\n" + "S1\n" * 1000,
    ):
        assert refusal(data).reason == Reason.TOO_LARGE


@pytest.mark.slow
def test_a_biom_2_table_that_is_damaged_or_claims_too_much_is_refused():
    saved = io.BytesIO()
    with h5py.File(saved, "w") as file:
        file.create_dataset("sample/ids", shape=(10**10,), dtype="f8", chunks=(1024,))
    assert refusal(saved.getvalue()).reason == Reason.TOO_LARGE
    assert "damaged" in refusal(saved.getvalue()[:200]).message
