import base64
import csv
import json
import random
import time

import httpx

from cdrisk.contracts import limits
from tests.feeds import final, yesterday
from tests.services import Process
from tests.stream.support import idsa
from tests.support import event, json_lines, run_cdrisk, timeless, wait_for, write_events


def michigan_events(folder):
    """The cohort has no dates, so these are made up."""

    def rows(name, delimiter):
        with (folder / name).open() as file:
            return list(csv.DictReader(file, delimiter=delimiter))

    lineages = {row["OTU"]: row["Taxonomy"] for row in rows("stool.cons.taxonomy", "\t")}
    counts = {row["Group"]: row for row in rows("stool.shared", "\t")}
    for number, row in enumerate(rows("samples.csv", ",")):
        patient, day, abundances = row["sample_id"], number % 50, {}
        for otu, lineage in lineages.items():
            abundances[lineage] = abundances.get(lineage, 0) + int(counts[patient][otu])
        yield event(patient, day, cdiff_naat="positive", cdiff_toxin=row["cdiff_toxin"] or "negative")
        yield event(patient, day, profile={"method": "16s", "abundances": abundances})
        for lab in ("wbc", "creatinine"):
            if row[lab]:
                yield event(patient, day + float(row[f"{lab}_day"]), **{lab: float(row[lab])})


def test_real_patients_get_the_same_risks_from_kafka_files_and_http(cohorts, pipeline, tmp_path):
    events = list(michigan_events(cohorts / "michigan-severity"))
    random.Random(1).shuffle(events)
    assert len({sent.partition for sent in pipeline.send(events)}) == 6
    pipeline.worker("--stage", "intake")
    pipeline.worker("--stage", "score")
    from_files = json_lines(run_cdrisk("score", write_events(tmp_path / "events.jsonl", events), "--json").stdout)
    with Process(tmp_path, "serve") as server:
        from_http = httpx.post(f"{server.url}/v1/score", json={"events": events}, timeout=120).json()["risks"]
    assert timeless(from_http) == timeless(from_files)
    assert final(pipeline.drain()) == final(from_files)
    severity = [risk for risk in from_files if risk["question"] == "cdi-severity"]
    scored = [risk for risk in severity if risk["status"] == "scored"]
    assert len(severity) == 1257
    assert len(scored) > 1200
    assert all(risk["basis"] and risk["contributions"] for risk in scored)


def test_every_record_ends_somewhere_and_the_counts_add_up(pipeline):
    bad = {
        None: "empty",
        b"": "empty",
        b"\xff\xfe\x00": "not_utf8",
        b"{nope": "not_json",
        b"hello": "unknown_format",
        b"[" * 9000: "too_deep",
        b"{" + b" " * limits.RECORD_BYTES + b"}": "too_large",
        json.dumps(event(results=[{"analyte": "wbc", "value": 9, "unit": "ells"}])).encode(): "unknown_unit",
        json.dumps(event(wbc=9, collected_at="2047-01-01T00:00:00Z")).encode(): "bad_time",
        b"{}": "malformed",
    }
    good = [event(f"G{n}", cdiff_naat="positive", wbc=20) for n in range(80)]
    ignored = [event(results=[{"analyte": "sodium", "value": 140}]) for _ in range(10)]
    sent = pipeline.send([*good[:40], *bad, *ignored, *good[40:]], partition=0)
    worker = pipeline.worker()
    assert len(idsa(pipeline.drain())) == 80
    letters = sorted(pipeline.read("dead_letters"), key=lambda letter: letter["offset"])
    assert [(letter["offset"], letter["reason"]) for letter in letters] == [
        (record.offset, reason) for record, reason in zip(sent[40:50], bad.values(), strict=True)
    ]
    assert [base64.urlsafe_b64decode(letter["payload"]) for letter in letters] == [value or b"" for value in bad]
    outcomes = [worker.metric("cdrisk_inputs_total", stage="intake", outcome=o) for o in ("used", "ignored", "refused")]
    assert outcomes == [80, 10, 10]
    assert worker.metric("cdrisk_refusals_total", reason="empty") == 2


def test_a_null_header_and_one_whose_key_is_not_utf8_stop_nothing(pipeline):
    from confluent_kafka import Producer  # kafka-python will not send the first.

    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    producer = Producer({"bootstrap.servers": pipeline.settings.kafka_bootstrap})
    value = json.dumps(event(cdiff_naat="positive", wbc=20))
    producer.produce(pipeline.settings.input_topics, value, headers={"a": None})
    producer.flush(30)
    pipeline.send([event("P2", cdiff_naat="positive", wbc=20)], headers=[(Latin1("clé"), b"1")])
    pipeline.worker()
    assert sorted(idsa(pipeline.drain())) == [("P1", "severe", False), ("P2", "severe", False)]


def test_a_spectrum_of_100000_points_goes_through_with_default_topics(pipeline, tmp_path):
    rng = random.Random(1)
    spectrum = {
        "mz": [2000 + n * 0.18 + rng.random() / 10 for n in range(100_000)],
        "intensity": [rng.random() * 1e4 for _ in range(100_000)],
    }
    file = write_events(tmp_path / "spectrum.jsonl", [event(spectrum=spectrum)])
    pipeline.run("publish", file)
    pipeline.worker()
    pipeline.drain()
    streamed = json_lines(pipeline.run("tail", "--no-follow", "--json").stdout)
    assert [risk["question"] for risk in streamed] == ["ribotype"]
    assert final(streamed) == final(json_lines(run_cdrisk("score", file, "--json").stdout))


def test_a_restart_resumes_with_the_chart_and_the_alert_and_repeats_nothing(pipeline):
    day = yesterday()
    pipeline.send([event(day=day, cdiff_naat="positive", wbc=20)])
    first = pipeline.worker()
    assert idsa(pipeline.drain()) == [("P1", "severe", True)]
    assert first.stop() == 0
    second = pipeline.worker().ready()  # Its replay ends on a commit marker.
    pipeline.send([event(day=day + 1, wbc=25)])
    assert idsa(pipeline.drain()) == [("P1", "severe", True), ("P1", "severe", False)]
    wait_for(lambda: second.metric("cdrisk_lag") == 0)


def test_an_idle_worker_keeps_its_place_and_rests(pipeline):
    worker = pipeline.worker(kafka_timeout_seconds=4).ready()
    pipeline.send([event("A", cdiff_naat="positive", wbc=20)])
    pipeline.drain()
    cpu = worker.metric("process_cpu_seconds_total")
    time.sleep(9)
    assert worker.metric("process_cpu_seconds_total") - cpu < 3
    pipeline.send([event("B", cdiff_naat="positive", wbc=20)])
    assert sorted(idsa(pipeline.drain())) == [("A", "severe", False), ("B", "severe", False)]
    assert len(worker.logged("replayed")) == 1


def test_a_merge_crosses_partitions_and_outlives_a_restart_and_retention(pipeline):
    pipeline.send([event("A", cdiff_naat="positive", wbc=8), event("B", cdiff_naat="positive", creatinine=2)])
    worker = pipeline.worker()
    pipeline.drain()
    assert len({record.partition for record in pipeline.records("observations")}) == 2
    pipeline.send([event("B", merged_into={"patient_id": "A"})])
    risks = idsa(pipeline.drain())
    assert [label for patient, label, _ in risks if patient == "A"] == ["abstained", "severe"]
    assert [label for patient, label, _ in risks if patient == "B"] == ["severe", "withdrawn"]

    worker.stop()
    [retired] = {
        record.partition
        for record in pipeline.records("observations")
        if b'"patient":{"patient_id":"B"' in record.value
    }
    ends = pipeline.bus.ends(pipeline.settings.observations_topic)
    with pipeline.bus.admin() as admin:
        admin.delete_records({part: end for part, end in ends.items() if part.partition == retired})
    pipeline.worker()
    pipeline.send([event("B", creatinine=1, status="corrected")])
    later = idsa(pipeline.drain())
    assert len(later) == 5
    assert [label for patient, label, _ in later if patient == "A"][-1] == "non-severe"


def test_the_risks_topic_can_speak_fhir_while_tail_still_reads_it(pipeline):
    pipeline.send([event(cdiff_naat="positive", wbc=20)])
    pipeline.worker("--format", "fhir")
    assert {risk["resourceType"] for risk in pipeline.drain()} == {"RiskAssessment"}
    assert "severe" in pipeline.run("tail", "--no-follow").stdout
