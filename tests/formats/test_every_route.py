"""One made-up patient gets the same risks in every format and by every route."""

import json
from pathlib import Path

import httpx
import pytest

from tests.formats.messages import CREATININE, NAAT, decoded, message, obr, obx, oru
from tests.services import Process
from tests.support import event, json_lines, run_cdrisk, wait_for

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples/hospital"
SITE = EXAMPLES / "site.toml"
HL7, FHIR = ((EXAMPLES / name).read_bytes() for name in ("results.hl7", "bundle.json"))
ROWS = [
    ("S1", "2026-03-01T07:00:00Z", "cdiff_naat", "positive", ""),
    ("S2", "2026-03-01T08:30:00Z", "wbc", "12.4", "K/uL"),
    ("S2", "2026-03-01T08:30:00Z", "creatinine", "2", "mg/dL"),
]
WHO = {"patient_id": "A123", "authority": "GENHOSP", "birth_date": "1950-04-12"}
JSON = "\n".join(
    json.dumps(
        WHO
        | {"event_id": analyte, "specimen_id": specimen, "collected_at": time}
        | {"results": [{"analyte": analyte, "value": value, "unit": unit}]}
    )
    for specimen, time, analyte, value, unit in ROWS
).encode()
CSV = "\n".join(
    map(
        ",".join,
        [(*WHO, "specimen_id", "collected_at", "analyte", "value", "unit"), *((*WHO.values(), *r) for r in ROWS)],
    )
).encode()
FORMATS = {"json": JSON, "hl7": HL7, "fhir.json": FHIR, "csv": CSV}


def essence(risks):
    """Keep each question's last risk, without its time and the fields that name or quote events."""
    of_event = dict.fromkeys(("event_id", "sent_value", "sent_unit"))
    return {
        risk["question"]: risk
        | {"risk_id": None, "issued_at": None, "basis": [item | of_event for item in risk["basis"]]}
        for risk in risks
    }


def score(folder, name):
    (path := folder / f"patient.{name}").write_bytes(FORMATS[name])
    return essence(json_lines(run_cdrisk("score", path, "--json", env={"CDRISK_CONFIG": str(SITE)}).stdout))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    risks = score(tmp_path_factory.mktemp("native"), "json")
    assert risks["idsa-severity"]["label"] == "severe"
    return risks


@pytest.mark.parametrize("name", ["hl7", "fhir.json", "csv"])
def test_the_command_line_gives_the_same_risks_from_every_format(name, expected, tmp_path):
    assert score(tmp_path, name) == expected


def test_http_gives_the_same_risks_and_answers_in_the_format_asked_for(expected, tmp_path):
    with (
        Process(tmp_path, "serve", config=SITE) as server,
        httpx.Client(base_url=server.ready().url, timeout=60) as client,
    ):
        for body in FORMATS.values():
            assert essence(client.post("/v1/score", content=body).json()["risks"]) == expected
        as_fhir = client.post("/v1/score", content=HL7, headers={"Accept": "application/fhir+json"})
        as_hl7 = client.post("/v1/score", content=FHIR, headers={"Accept": "x-application/hl7-v2+er7"})
    assert len(as_fhir.json()["entry"]) == as_hl7.text.count("\rMSH|") == len(expected)


def test_one_topic_takes_mixed_formats_and_a_merge(expected, pipeline):
    stool, blood = (b"MSH" + part for part in HL7.split(b"MSH")[1:])
    bundle = json.loads(FHIR)
    del bundle["entry"][1:3]
    blood = blood.replace(b"A123", b"TEMP7").replace(b"KREA", b"OTHER")
    merge = message("PID|1||A123^^^GENHOSP^MR", "MRG|TEMP7^^^GENHOSP^MR", kind="ADT^A40")
    pipeline.worker(config=SITE)
    pipeline.send([stool, blood, bundle, merge])
    assert essence(pipeline.drain()) == expected


def test_the_stream_writes_hl7_when_set_to(pipeline):
    pipeline.worker(config=SITE, output_format="hl7v2")
    pipeline.send([FHIR])
    wait_for(pipeline.is_drained, 120)
    messages = [record.value for record in pipeline.records("risks")]
    assert any(b"|severe|" in one for one in messages)
    assert not any(decoded(one).refusals for one in messages)


def test_an_oru_that_changes_a_final_result_is_a_correction_even_after_a_takeover(pipeline):
    def send(*events):
        worker = pipeline.worker(output_format="hl7v2")
        pipeline.send(events, partition=0)
        wait_for(pipeline.is_drained, 120)
        worker.stop()

    send(event(cdiff_naat="positive"), event(wbc=8))
    send(event(creatinine=1), event(day=1, wbc="?"))
    send(event(day=2, wbc=30))
    results = (record.value.decode().split("\r")[3].split("|") for record in pipeline.records("risks"))
    assert [(obx[5], obx[11]) for obx in results if obx[3].startswith("idsa")] == [
        *[('""', "X")] * 2,
        ("non-severe", "F"),
        ('""', "C"),
        ("severe", "C"),
    ]


MILD = oru(obx(NAAT, "Detected", kind="ST"), obx(value="8"), obx(CREATININE, "1"))
UNMAPPED = oru(obx("LEU^Leucocytes^L", "38", "K/uL"), order=obr("F2"))


def last_idsa(risks):
    *_, risk = (risk for risk in risks if risk["question"] == "idsa-severity")
    return risk["label"] or risk["status"]


@pytest.mark.parametrize(("decision", "expected"), [("wbc", "severe"), ("ignore", "non-severe")])
def test_on_the_stream_an_unmapped_code_withholds_until_the_site_decides(pipeline, decision, expected):
    worker = pipeline.worker()
    pipeline.send([MILD, UNMAPPED, oru(obx("718-7^Hemoglobin^LN", "12", "g/dL"))], partition=0)
    assert last_idsa(pipeline.drain()) == "abstained"
    assert worker.metric("cdrisk_unmapped_results_total") == 1
    listed = json_lines(pipeline.run("codes", "--passed-over", "--json").stdout)
    assert [(row["code"], row["count"], row["note"]) for row in listed] == [
        ("L|LEU", 1, "raises doubt"),
        ("718-7", 1, ""),
    ]
    worker.stop()
    pipeline.worker(codes=json.dumps({"L|LEU": decision}))
    pipeline.run("dead-letters", "resend")
    assert last_idsa(pipeline.drain()) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (UNMAPPED, "abstained"),
        (oru(obx(value="28", status="C"), order=obr(time="")), "abstained"),
        (oru(obx(value="28", status="Z")), "abstained"),
        (oru(order=obr(status="X")), "withdrawn"),
    ],
    ids=["unmapped", "undated", "unknown status", "cancelled order"],
)
def test_publish_carries_doubt_and_cancellations_to_the_workers(pipeline, tmp_path, change, expected):
    (path := tmp_path / "feed.hl7").write_bytes(MILD + change)
    pipeline.run("publish", path, check=False)
    pipeline.worker()
    from_file = json_lines(run_cdrisk("score", path, "--json", check=False).stdout)
    assert essence(pipeline.drain()) == essence(from_file)
    assert last_idsa(from_file) == expected
