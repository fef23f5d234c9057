import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.formats.messages import CREATININE, NAAT, WBC, bundle, observation, patient
from tests.services import Process
from tests.support import wait_for

pytestmark = pytest.mark.slow

NEXT_PAGE = [{"relation": "next", "url": "https://ehr.example/page-2"}]


def lab(code, value, days_ago=1, **fields):
    time = (datetime.now(UTC) - timedelta(days=days_ago)).replace(hour=0, minute=0, second=0, microsecond=0)
    return observation(code, value, **{"id": f"{code}-{days_ago}", "effectiveDateTime": time.isoformat()} | fields)


STOOL, HIGH, NORMAL = lab(NAAT, "Detected"), lab(WBC, 18.2), (lab(WBC, 8), lab(CREATININE, 1))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Process(tmp_path_factory.mktemp("hooks"), "serve") as server:
        yield server.ready().url


def call(url, prefetch, **fields):
    body = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "7"}, "prefetch": prefetch, **fields}
    return httpx.post(f"{url}/cds-services/cdrisk-patient-view", json=body, timeout=60)


def cards(url, *labs, who=None, **fields):
    """Keep the cards of the guideline's question, and those about the data."""
    answer = call(url, {"patient": who or patient(), "labs": bundle(*labs, **fields)})
    return [card for card in answer.json()["cards"] if "IDSA" in card["summary"] or "uuid" not in card]


def outcomes(*arguments, **options):
    return [card["summary"].partition(": ")[2] for card in cards(*arguments, **options)]


def test_discovery_asks_for_the_patient_and_the_codes_that_we_score(url):
    [service] = httpx.get(f"{url}/cds-services").json()["services"]
    assert (service["id"], service["hook"]) == ("cdrisk-patient-view", "patient-view")
    assert service["prefetch"]["patient"] == "Patient/{{context.patientId}}"
    assert service["prefetch"]["labs"].startswith("Observation?patient={{context.patientId}}&code=")
    assert f"http://loinc.org|{NAAT}" in service["prefetch"]["labs"]


def test_an_alerts_card_shows_its_basis_and_evidence(url):
    [card] = cards(url, STOOL, HIGH)
    assert (card["summary"], card["indicator"]) == ("C. difficile severity by IDSA/SHEA: severe", "warning")
    for part in ("WBC 18.2 ×10⁹/L", "Evidence: guideline", "fulminant", "research use"):
        assert part in card["detail"]


def test_nothing_to_report_is_no_cards(url):
    assert call(url, {"patient": patient(), "labs": None}).json() == {"cards": []}
    assert cards(url, lab(NAAT, "Not detected"), HIGH) == []
    assert cards(url, lab(NAAT, "Detected", 400), lab(WBC, 18.2, 400), lab(WBC, "clotted", 300)) == []


def test_what_cannot_be_assessed_says_so(url):
    assert outcomes(url, STOOL, *NORMAL) == ["non-severe"]
    assert outcomes(url, STOOL) == ["could not assess"]
    assert outcomes(url, lab(NAAT, "Invalid")) == ["could not assess"]
    assert outcomes(url, lab(NAAT, "Detected", effectiveDateTime=None)) == ["could not assess"]
    assert outcomes(url, STOOL, HIGH, meta={"security": [{"code": "HTEST"}]}) == ["could not assess"]
    child = patient(birthDate=f"{datetime.now(UTC).year - 9}")
    assert outcomes(url, STOOL, HIGH, who=child) == ["could not assess"]


def test_a_partial_page_never_reassures(url):
    assert outcomes(url, STOOL, *NORMAL, link=NEXT_PAGE) == ["could not assess"]
    assert outcomes(url, *NORMAL, total=30) == ["could not assess"]
    assert outcomes(url, STOOL, HIGH, link=NEXT_PAGE) == ["severe", "could not assess in full"]
    assert outcomes(url, STOOL, *NORMAL, lab(WBC, 6, 90), link=NEXT_PAGE) == ["non-severe"]
    assert outcomes(url, lab(WBC, 6, 90), STOOL, *NORMAL, link=NEXT_PAGE) == ["could not assess"]


def test_only_this_patients_results_count_however_they_name_the_patient(url):
    by_number = {"identifier": {"system": "urn:oid:1.2.9", "value": "N9"}}
    assert outcomes(url, STOOL, HIGH | {"subject": by_number}) == ["severe"]
    assert "severe" not in outcomes(url, STOOL, HIGH | {"subject": {"reference": "Patient/8"}})
    absolute = HIGH | {"subject": {"reference": "https://ehr.example/Patient/7"}}
    answer = call(url, {"patient": patient(), "labs": bundle(STOOL, absolute)}, fhirServer="https://ehr.example/")
    assert answer.json()["cards"][0]["indicator"] == "warning"


@pytest.mark.parametrize(
    "prefetch",
    [
        None,
        {"patient": patient()},
        {"patient": None, "labs": None},
        {"patient": patient(), "labs": {"resourceType": "OperationOutcome"}},
        {"patient": patient(id="8"), "labs": None},
        {"patient": patient("9" * 300), "labs": None},
    ],
)
def test_missing_prefetch_is_412_and_never_an_empty_list(url, prefetch):
    assert call(url, prefetch).status_code == 412


def test_a_bad_call_is_refused_without_echo(url):
    answer = call(url, {}, hook="Canary")
    assert (answer.status_code, "Canary" in answer.text) == (422, False)


def test_the_streams_risks_join_those_of_the_prefetch(pipeline, tmp_path):
    pipeline.worker()
    pipeline.send([json.dumps(bundle(patient(), STOOL, HIGH)).encode()])
    pipeline.drain()
    with Process(tmp_path, "serve", board=True, **pipeline.variables) as server:
        url = server.ready().url
        wait_for(lambda: outcomes(url) == ["severe"])
        assert outcomes(url, STOOL) == ["severe"]
        assert outcomes(url, who=patient("B9")) == []


def test_a_doubt_on_either_side_outweighs_the_others_reassurance(pipeline, tmp_path):
    unmapped = lab(WBC, 38, id="local") | {"code": {"text": "Leucocytes, manual"}}
    pipeline.worker()
    pipeline.send([bundle(patient(), STOOL, *NORMAL, unmapped), bundle(patient("B9"), STOOL, *NORMAL)])
    pipeline.drain()
    with Process(tmp_path, "serve", board=True, **pipeline.variables) as server:
        url = server.ready().url
        wait_for(lambda: outcomes(url, who=patient("B9")) == ["non-severe"])
        assert outcomes(url, STOOL, *NORMAL) == ["could not assess"]
        assert outcomes(url, STOOL, *NORMAL, lab(WBC, "?", 0), who=patient("B9")) == ["could not assess"]
