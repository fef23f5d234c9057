"""Only the whole of a request or command shows who a reference means, and whether pages are missing."""

import json

import pytest

from tests.formats.messages import CREATININE, NAAT, bundle, decoded, observation, obx, oru, patient, risks
from tests.support import json_lines, run_cdrisk

MILD = observation(NAAT, "Detected"), observation(value=8), observation(CREATININE, 1)
MESSAGE = oru(obx(NAAT, "Detected", kind="ST"), obx(value="8"), obx(CREATININE, "1"))


def links(**urls):
    return [{"relation": relation, "url": url} for relation, url in urls.items()]


def command(tmp_path, *records, env=None):
    for number, record in enumerate(records):
        (tmp_path / str(number)).write_bytes(record if isinstance(record, bytes) else json.dumps(record).encode())
    paths = [tmp_path / str(number) for number in range(len(records))]
    done = run_cdrisk("score", *paths, "--model", "idsa-severity", "--json", check=False, env=env)
    return [(risk["patient_id"], risk["label"]) for risk in json_lines(done.stdout)], done.returncode


FAILURE = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
INCOMPLETE = {
    "next": bundle(*MILD, link=links(next="2")),
    "previous": bundle(*MILD, link=links(previous="1")),
    "total": bundle(*MILD, total=4),
    "outcome": bundle(*MILD, FAILURE),
    "batch": b"BHS|^~\\&\r" + MESSAGE + b"BTS|2\r",
    "file": b"FHS|^~\\&\nBHS|^~\\&\n" + MESSAGE + b"BTS|1\nFTS|2\n",
    "continued": MESSAGE + b"DSC|part2\r",
}


@pytest.mark.parametrize("name", INCOMPLETE)
def test_input_that_says_it_is_incomplete_is_refused_and_on_the_stream_a_page_is_normal(name):
    assert [refusal.reason for refusal in decoded(INCOMPLETE[name]).refusals] == ["incomplete"]
    streamed = decoded(INCOMPLETE[name], is_stream=True, preferred_authorities=["fhir"])
    assert (bool(streamed.refusals), len(streamed.updates) > 0) == (name in ("outcome", "batch", "file"), True)


def test_whole_input_is_not_refused():
    warning = FAILURE | {"issue": [{"severity": "warning"}]}
    batches = b"FHS|^~\\&\r" + (b"BHS|^~\\&\r" + MESSAGE * 2 + b"BTS|2\r") * 2 + b"FTS|2\r"
    for record in (bundle(*MILD, warning, total=3, link=links(self="1")), batches):
        assert decoded(record).refusals == []


@pytest.mark.slow
def test_a_missing_page_withholds_every_patients_reassurance_and_no_alert(tmp_path):
    first = bundle(*MILD, total=4, link=links(self="1", next="2"))
    last = bundle(observation(value=9, id="w2"), total=4, link=links(self="2", previous="1"))
    severe = oru(obx(NAAT, "Detected", kind="ST"), obx(), pid="PID|1||B")
    assert command(tmp_path, first, MESSAGE, severe) == ([("B", "severe"), ("A123", None), ("7", None)], 1)
    assert command(tmp_path, last, first) == ([("7", "non-severe")], 0)


@pytest.mark.parametrize("env", [{}, {"CDRISK_PREFERRED_AUTHORITIES": '["1.2.3"]'}])
@pytest.mark.slow
def test_a_bare_reference_joins_the_patient_that_another_file_shows(tmp_path, env):
    high = observation(value=30, id="w2")
    assert command(tmp_path, high, bundle(patient(), *MILD), env=env) == ([("A123", "severe")], 0)


def test_a_reference_that_fits_two_patients_reassures_neither():
    record = [bundle(patient("A"), *MILD), bundle(patient("B"), *MILD), observation(value=30, id="w2")]
    assert [(risk.patient_id, risk.label) for risk in risks(record)] == [("A", None), ("B", None)]


@pytest.mark.parametrize(
    ("site", "is_refused"),
    [
        ({}, True),
        ({"preferred_authorities": ["GENHOSP"]}, True),
        ({"preferred_authorities": ["fhir"]}, False),
        ({"authorities": {"fhir": "GENHOSP"}}, False),
    ],
)
def test_on_the_stream_a_bare_reference_waits_for_the_site_to_say_which_id_it_uses(site, is_refused):
    outcome = decoded(observation(), is_stream=True, **site)
    assert (bool(outcome.refusals), bool(outcome.updates)) == (is_refused, not is_refused)
    assert decoded(bundle(patient(), observation()), is_stream=True).refusals == []
