import csv
import json
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from cdrisk.contracts.errors import Reason
from cdrisk.contracts.observations import CONTEXT
from tests.formats.messages import NAAT, decoded, obr, obx, oru, updates
from tests.support import json_lines, run_cdrisk

pytestmark = pytest.mark.slow

SITE = {"timezone": "UTC", "accept_test_traffic": True}
FACTORS = {"{cells}/uL": Fraction(1, 1000), "UMOLL": 1 / Fraction("88.4")}
STATUSES = {"F": "final", "final": "final", "A": "corrected", "W": "cancelled"}
NIST_PATIENT = "PID|1||PATID1240^^^&2.16.840.1.113883.3.72.5.30.2&ISO^MR"
# The expected rows are those of lab tests.
UNLISTED = ("order", CONTEXT, "temperature", "systolic_bp")


def site_map(rows):
    """Each file is another site's: one uses for a count the code that another uses for morphology."""
    codes = {row["code"]: row["analyte"] for row in rows if row["usable"] == "site_map" or row["unit"] == "UMOLL"}
    return {"codes": codes, "units": {"UMOLL": "umol/L"}}


def instant(written):
    if written[4] != "-" and len(written) > 8:
        written = f"{written[:8]}T{written[8:]}"
    time = datetime.fromisoformat(written)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def identity(row, data):
    """A FHIR subject is its Patient's record number where the file has that, else the resource's id."""
    if row["patient_id"].startswith("urn:"):
        [resource] = (e["resource"] for e in json.loads(data)["entry"] if e["fullUrl"] == row["patient_id"])
        [number] = (one for one in resource["identifier"] if one.get("type", {}).get("text") == "Medical Record Number")
        return number["value"], number["system"]
    if row["file"].startswith("fhir"):
        return row["patient_id"].removeprefix("Patient/"), "fhir"
    return row["patient_id"], row["assigning_authority"].removeprefix("&").removesuffix("&ISO")


def reading(row, data):
    value = (
        float(Fraction(row["value"]) * FACTORS.get(row["unit"], 1)) if row["usable"] in ("yes", "site_map") else None
    )
    return *identity(row, data), row["analyte"], instant(row["collection_time"]), STATUSES[row["status"]], value


def readings(outcome):
    return Counter(
        (update.patient.patient_id, update.patient.authority, one.analyte, one.collected_at, one.status, one.value)
        for update in outcome.updates
        for one in update.observations
        if one.analyte not in UNLISTED and one.doubt not in ("undated", "unmapped")
    )


def test_every_hospital_sample_gives_its_expected_rows_and_no_others(samples):
    with (samples / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    paths = [*samples.glob("hl7v2/*"), *samples.glob("fhir/*")]
    assert rows and {samples / row["file"] for row in rows} <= set(paths)
    for path in paths:
        data, own = path.read_bytes(), [row for row in rows if samples / row["file"] == path]
        timed = [row for row in own if row["collection_time"] and row["status"] != "I"]
        mapped = decoded(data, **SITE, **site_map(own))
        assert readings(mapped) == Counter(reading(row, data) for row in timed), path.name
        refused = [Reason.BAD_TIME for row in own if not row["collection_time"]]
        refused += [Reason.BAD_VALUE for row in timed if row["usable"] == "no"]
        assert [refusal.reason for refusal in mapped.refusals] == refused, path.name

        standard = [row for row in timed if row["code"] not in site_map(own)["codes"]]
        assert readings(decoded(data, **SITE)) == Counter(reading(row, data) for row in standard), path.name


def test_the_samples_that_lack_only_a_time_are_read_once_they_have_one(samples):
    with (samples / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not row["collection_time"] and row["file"].startswith("fhir")]
    assert rows
    for row in rows:
        resource = json.loads((samples / row["file"]).read_bytes()) | {"effectiveDateTime": "2026-03-01"}
        [(*_, analyte, _, _, value)] = readings(decoded(resource, **SITE, **site_map([row])))
        expected = float(row["value"]) / (88.4 if row["unit"] == "umol/L" else 1)
        assert (analyte, value) == (row["analyte"], pytest.approx(expected))


def test_no_sample_of_any_kind_crashes_the_command_line(samples):
    paths = sorted(path for path in samples.rglob("*") if path.is_file())
    done = run_cdrisk("decode", "--timezone", "UTC", *paths, check=False, env={"CDRISK_ACCEPT_TEST_TRAFFIC": "true"})
    assert done.returncode == 1
    assert len(done.stdout.splitlines()) > len(paths)


def test_the_public_merges_are_read(samples):
    found = [update.merge for update in updates((samples / "hl7v2/ms_ADT-A40-02.hl7").read_bytes())]
    assert len(found) == 2
    assert all(
        merge.retired != merge.survivor and merge.retired.authority == merge.survivor.authority for merge in found
    )


@pytest.fixture
def wrong_patient(samples):
    """A made-up positive stool test comes before NIST's rejected specimen, high count and retraction."""
    stool = oru(obx(NAAT, "Detected", kind="ST"), pid=NIST_PATIENT, order=obr("STOOL", "201509251000"))
    names = ("nist_LRI_1.2_1.1*", "nist_LRI_2.1_1.1*", "nist_LRI_2.1_2.1*")
    nist = [next(samples.glob(f"hl7v2/{name}")).read_bytes() for name in names]
    return [stool, *nist]


def test_nists_wrong_patient_sequence_raises_an_alert_and_withdraws_it(wrong_patient, pipeline):
    # NIST's patient is 13, and the rule is for adults.
    records = [record.replace(b"|20011227|", b"|19611227|") for record in wrong_patient]
    pipeline.worker(**SITE)
    pipeline.send(records, partition=0)
    risks = [risk for risk in pipeline.drain() if risk["question"] == "idsa-severity"]
    assert [(risk["status"], risk["label"], risk["alert"]) for risk in risks] == [
        ("abstained", None, False),
        ("scored", "severe", True),
        ("withdrawn", None, False),
    ]
    assert pipeline.read("dead_letters") == []


def test_output_does_not_depend_on_the_hosts_time_zone(wrong_patient, tmp_path):
    (path := tmp_path / "feed.hl7").write_bytes(b"\r".join(wrong_patient[:3]))
    env = {"CDRISK_TIMEZONE": "America/Los_Angeles", "CDRISK_ACCEPT_TEST_TRAFFIC": "true"}
    arguments = ("score", path, "--model", "idsa-severity", "--format", "fhir")
    tokyo, lima = (run_cdrisk(*arguments, env=env | {"TZ": zone}).stdout for zone in ("Asia/Tokyo", "America/Lima"))
    assert tokyo == lima
    assert json_lines(tokyo)[0]["occurrenceDateTime"] == "2015-09-25T21:00:00+00:00"
