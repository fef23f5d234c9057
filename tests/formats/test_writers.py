import json
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from cdrisk.contracts.alerts import Location
from cdrisk.contracts.risks import RESEARCH_USE, Contribution
from cdrisk.formats.fhir import writer as fhir
from cdrisk.formats.hl7v2 import writer as hl7v2
from cdrisk.formats.hl7v2.alert_writer import write_alert
from cdrisk.formats.hl7v2.segments import Parties
from tests.delivery.support import alert
from tests.formats.messages import CREATININE, NAAT, decoded, observation, obx, oru, risks
from tests.support import program
from tools.kafka.broker import jars

HAPI = Path(__file__).parents[2] / "tools/hapi"
MARKUP = 'Ñ|^~\\&"<b>x</b> [a](b)'
HOSTILE = f"{MARKUP}\rOBX|9\n\x00\x1c"
PARTIES = Parties("CDRISK", "LAB", "EHR^2.16.840.1.113883.3.72^ISO", "GEN|HOSP")
VISIT = {"facility": "GENHOSP", "visit_id": "V1", "patient_class": "inpatient", "attending": "D7"}
TEXTS = ("patient_id", "authority", "alert_id", "summary", "facility", "visit_id", "attending")
ALERTS = {
    "raised": alert(**VISIT),
    "quiet": alert(page=False, quiet_because="dialysis", location=None, synthetic=True),
    "retracted": alert(change="retracted", questions=[], **VISIT),
    "hostile": alert(**dict.fromkeys(TEXTS, HOSTILE), location=Location(HOSTILE, HOSTILE, HOSTILE)),
}


@pytest.fixture(scope="module")
def cases():
    stool = oru(obx(NAAT, "Detected", kind="ST"))
    [severe], [abstained] = risks(stool, oru(obx())), risks(stool)
    [withdrawn] = risks(stool, oru(obx()), oru(obx(status="W")))
    [from_fhir] = risks(observation(NAAT, "Detected"), observation(value=5), observation(CREATININE, 1))
    learned = {"probability": 0.21, "score": 1e-7, "model": replace(severe.model, evidence="synthetic"), "notify": True}
    hostile = {
        **dict.fromkeys(("patient_id", "authority", "label", "reason"), HOSTILE),
        "caveats": [HOSTILE],
        "contributions": [Contribution(HOSTILE, 0.5, 0.1)],
        "basis": [replace(severe.basis[0], event_id=HOSTILE)],
    }
    changes = {
        "learned": learned,
        "hostile": hostile,
        "markup": {"patient_id": MARKUP},
        "oid": {"authority": "2.16.840.1.113883.3.72"},
        "url": {"authority": "https://genhosp.test/mrn"},
        "ward": {"unit": "4W", "visit_id": "V1", "patient_class": "emergency"},
        "bare": {"authority": "", "basis": []},
    }
    made = {name: replace(severe, **change, risk_id=name) for name, change in changes.items()}
    return made | {"severe": severe, "abstained": abstained, "withdrawn": withdrawn, "from_fhir": from_fhir}


def fields(message, name):
    return [line.split("|") for line in message.decode().split("\r") if line.startswith(name)]


def segments(risk, name):
    return fields(hl7v2.write_risk(risk), name)


@pytest.mark.slow
def test_hapis_validators_pass_our_output_and_fail_damaged_copies(cases, tmp_path):
    java, _ = program("java"), program("mvn")
    files = {"bundle.json": fhir.write_risks(cases.values()), "empty.json": fhir.write_risks([])}
    for name, risk in cases.items():
        files |= {f"{name}.json": fhir.write_risk(risk), f"{name}.hl7": hl7v2.write_risk(risk)}
        files[f"{name}-corrected.hl7"] = hl7v2.write_risk(risk, corrects=True, parties=PARTIES)
    for name, one in ALERTS.items():
        files |= {f"alert-{name}-{n}.hl7": write_alert(one, bool(n), PARTIES) for n in (0, 1)}
    damaged = {
        "percent.json": files["learned.json"].replace(b'"probabilityDecimal":21.0', b'"probabilityDecimal":250'),
        "status.json": files["severe.json"].replace(b'"final"', b'"bogus"'),
        "number.hl7": files["learned.hl7"].replace(b"|0.210000|", b"|21%|"),
        "name.hl7": files["severe.hl7"].replace(b"^^^^^^U", b""),
    }
    for name, data in (files | damaged).items():
        (tmp_path / name).write_bytes(data)
    options = (
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Dfile.encoding=UTF-8",
        "-cp",
        jars(HAPI / "pom.xml") / "*",
    )
    command = [java, *options, HAPI / "Validate.java", *tmp_path.iterdir()]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    lines = [line.split("\t", 2) for line in output.split("\n") if line]
    errors = [line for line in lines if line[1] in ("warning", "error", "fatal")]
    assert [line for line in errors if line[0] in files] == []
    assert {line[0] for line in errors} == set(damaged)
    assert ["markup.hl7", "patient", MARKUP] in lines


def test_statuses_tell_an_answer_from_an_abstention_and_a_withdrawal(cases):
    three = [cases[name] for name in ("severe", "abstained", "withdrawn")]
    resources = [json.loads(fhir.write_risk(risk)) for risk in three]
    assert [(one["status"], "prediction" in one) for one in resources] == [
        ("final", True),
        ("cancelled", False),
        ("entered-in-error", False),
    ]
    results = [segments(risk, "OBX")[0] for risk in three]
    assert [(one[5], one[8], one[11]) for one in results] == [("severe", "A", "F"), ('""', "", "X"), ('""', "", "W")]


def test_risks_that_supersede_each_other_share_one_series(cases):
    series = {name: segments(risk, "OBR")[0][3] for name, risk in cases.items()}
    assert series["severe"] == series["abstained"] == series["withdrawn"] != series["markup"]
    assert series["severe"].startswith(json.loads(fhir.write_risk(cases["withdrawn"]))["identifier"][0]["value"])


def test_a_probability_is_a_percentage_in_fhir_and_a_bare_score_is_none(cases):
    learned, rule = (json.loads(fhir.write_risk(cases[name]))["prediction"][0] for name in ("learned", "severe"))
    assert learned["probabilityDecimal"] == 21
    assert "probabilityDecimal" not in rule


def test_an_answer_from_fhir_points_back_to_its_patient_and_observations(cases):
    resource = json.loads(fhir.write_risk(cases["from_fhir"]))
    assert resource["subject"] == {"reference": "Patient/7"}
    assert f"Observation/{CREATININE}" in [item["reference"] for item in resource["basis"]]


def test_users_text_adds_no_segment_field_or_markup(cases):
    hostile = cases["hostile"]
    assert len(segments(hostile, "OBX")) == len(segments(cases["severe"], "OBX"))
    assert {len(note) for note in segments(hostile, "NTE")} == {4}
    resource = json.loads(fhir.write_risk(hostile))
    assert "<b>" not in resource["text"]["div"] + str(resource["note"])
    echoed = oru(obx(), pid="|".join(segments(replace(hostile, patient_id=HOSTILE + "."), "PID")[0]))
    assert decoded(echoed).updates[0].patient.patient_id == HOSTILE + "."


@pytest.mark.parametrize("writer", [fhir, hl7v2])
def test_output_carries_the_notice_and_is_passed_over_when_read_back(writer, cases):
    for risk in cases.values():
        assert RESEARCH_USE.encode() in writer.write_risk(risk)
    outcome = decoded(writer.write_risks(cases.values()))
    assert (outcome.updates, outcome.refusals) == ([], [])
    assert outcome.passed_over


def test_a_synthetic_models_message_is_marked_as_training(cases):
    assert [segments(cases[name], "MSH")[0][10] for name in ("learned", "severe")] == ["T", "P"]


@pytest.mark.parametrize("site", [{}, {"authorities": {"https://ehr.example/r4": "fhir"}}])
def test_an_absolute_reference_comes_back_as_it_came(site):
    subject = {"reference": "https://ehr.example/r4/Patient/7"}
    [risk] = risks(observation(NAAT, "Detected", subject=subject), observation(subject=subject), **site)
    written = json.loads(fhir.write_risk(risk))
    assert written["subject"] == subject
    assert written["extension"][0]["url"].startswith("https://")


@pytest.mark.parametrize("name", ["severe", "abstained"])
def test_every_part_of_a_correction_says_so(cases, name):
    lines = [line.split("|") for line in hl7v2.write_risk(cases[name], corrects=True).decode().split("\r")]
    assert {line[25 if line[0] == "OBR" else 11] for line in lines if line[0] in ("OBR", "OBX")} == {"C"}


def test_an_oru_says_where_the_patient_is_and_whom_it_is_for(cases):
    message = write_alert(ALERTS["raised"], False, PARTIES)
    [header], [visit], [of_risk] = fields(message, "MSH"), fields(message, "PV1"), segments(cases["ward"], "PV1")
    assert header[2:6] == ["CDRISK", "LAB", "EHR^2.16.840.1.113883.3.72^ISO", "GEN\\F\\HOSP"]
    assert header[9:11] == [ALERTS["raised"].message_id, "P"]
    assert [visit[n] for n in (2, 3, 7, 19)] == ["I", "4W^412^A^GENHOSP", "D7", "V1"]
    assert [of_risk[n] for n in (2, 3, 19)] == ["E", "4W", "V1"]
    unplaced = write_alert(ALERTS["quiet"], False)
    assert (fields(unplaced, "PV1"), fields(unplaced, "MSH")[0][10]) == ([], "T")


@pytest.mark.parametrize(
    ("name", "corrects", "expected"),
    [
        ("raised", False, ["F", "F", "AA", "Y", "raised"]),
        ("raised", True, ["C", "C", "AA", "Y", "raised"]),
        ("quiet", False, ["F", "F", "A", "N", "raised"]),
        ("retracted", True, ["C", "W", "", "Y", "retracted"]),
    ],
)
def test_an_alerts_status_page_and_change_are_plain(name, corrects, expected):
    message = write_alert(ALERTS[name], corrects)
    [order], (summary, page, change, *_) = fields(message, "OBR"), fields(message, "OBX")
    assert [order[25], summary[11], summary[8], page[5], change[5]] == expected
    assert (order[3], summary[5]) == (f"{ALERTS[name].alert_id}^CDRISK", ALERTS[name].summary)


def test_an_alerts_text_adds_no_segment_or_field():
    hostile, plain = (write_alert(ALERTS[name], False) for name in ("hostile", "raised"))
    assert list(map(len, fields(hostile, ""))) == list(map(len, fields(plain, "")))


@pytest.mark.parametrize("one", ALERTS.values(), ids=ALERTS)
def test_an_alert_that_is_fed_back_changes_nothing(one):
    outcome = decoded(write_alert(one, True, PARTIES._replace(sending_application="RENAMED")), accept_test_traffic=True)
    assert (outcome.updates, outcome.refusals) == ([], [])
