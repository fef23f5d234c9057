import json

import httpx
import pytest

from tests.formats.spectra.made_up import COUNTS, MZ, bruker, columns, zipped
from tests.services import Process
from tests.support import event

pytestmark = pytest.mark.slow

ONE, OTHER = columns(), columns(counts=COUNTS + 1)
SHEET = b"sample_id,patient_id,collected_at\n1,P1,2026-03-01T08:00:00Z\n"


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with Process(tmp_path_factory.mktemp("uploads"), "serve") as server:

        def send(*files, **others):
            form = [*(("files", file) for file in files), *others.items()]
            return httpx.post(f"{server.url}/v1/score", files=form, timeout=60)

        yield send


def native(counts):
    return json.dumps(event(spectrum={"mz": MZ.tolist(), "intensity": counts.tolist()})).encode()


@pytest.mark.parametrize(
    ("name", "first", "second", "others"),
    [
        ("1.txt", ONE, OTHER, {}),
        ("1.txt", ONE, OTHER, {"samples": ("samples.csv", SHEET)}),
        ("run.zip", zipped({"1.txt": ONE}), zipped({"1.txt": OTHER}), {}),
        ("run.zip", zipped(bruker()), zipped(bruker(counts=COUNTS + 1)), {}),
    ],
    ids=["text", "with a sheet", "zipped text", "bruker"],
)
def test_different_spectra_under_one_file_name_are_not_taken_for_replicates(post, name, first, second, others):
    response = post((name, first), ("2.txt", ONE), (name, second), **others)
    assert response.status_code == 422
    assert response.json()["detail"].startswith("Files 1 and 3 have one name")
    assert [refusal["reason"] for refusal in response.json()["refused"]] == ["ambiguous"]
    assert name not in response.text


@pytest.mark.parametrize(
    ("files", "patients"),
    [
        ([("1.txt", ONE), ("1.txt", ONE)], ["1"]),
        ([("1_0_A1.txt", ONE), ("1_0_A2.txt", OTHER)], ["1"]),
        ([("A/1.txt", ONE), ("B/1.txt", OTHER)], ["A/1", "B/1"]),
        ([("run.zip", zipped({"1.txt": ONE})), ("run.zip", zipped({"2.txt": OTHER}))], ["1", "2"]),
        ([("run.zip", zipped({"1_0_A1.txt": ONE, "1_0_A2.txt": OTHER}))] * 2, ["1"]),
        ([("a.zip", zipped({"1.txt": ONE})), ("b.zip", zipped({"1.txt": OTHER}))], ["a.zip/1", "b.zip/1"]),
        ([("1.txt", ONE), ("b.zip", zipped({"1.txt": OTHER}))], ["1", "b.zip/1"]),
        ([("events.json", native(COUNTS)), ("events.json", native(COUNTS + 1))], ["P1"]),
    ],
    ids=[
        "sent twice",
        "two spots",
        "with folders",
        "other samples",
        "replicates sent twice",
        "two zips",
        "loose and zipped",
        "named within",
    ],
)
def test_files_that_leave_no_doubt_of_their_isolates_are_scored(post, files, patients):
    answer = post(*files).json()
    assert ([risk["patient_id"] for risk in answer["risks"]], answer["refused"]) == (patients, [])


def test_a_sheet_must_say_which_zips_sample_it_means(post):
    files = ("a.zip", zipped({"1.txt": ONE})), ("b.zip", zipped({"1.txt": OTHER}))
    answer = post(*files, samples=("samples.csv", SHEET + b"b.zip/1,P2,2026-03-01T08:00:00Z\n")).json()
    assert [risk["patient_id"] for risk in answer["risks"]] == ["P2"]
    assert [(one["reason"], one["where"]) for one in answer["refused"]] == [("ambiguous", "file 1, 1.txt")]
