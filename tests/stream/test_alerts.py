"""Alerts on Apache Kafka: the stories that replays are tested on, takeovers, backfills and silent mode."""

import json
from collections import defaultdict

from jsonschema import Draft202012Validator

from cdrisk.models.registry import Registry
from tests.feeds import by_patient, fold_topic, serving
from tests.hospital import STORIES, Patient, story
from tests.stream.support import cut, scored, stops_saying
from tests.support import json_lines
from tools import schemas

DAY_MS = 86_400_000


def stories(pipeline):
    found = defaultdict(list)
    for alert in sorted(pipeline.read("alerts"), key=lambda one: one["issued_at"]):
        found[alert["patient_id"].removesuffix("-real")].append(alert)
    return {name: story(alerts) for name, alerts in found.items()}


def test_every_story_comes_out_as_in_a_replay_though_the_worker_is_killed_on_the_way(pipeline):
    feeds = [make(Patient(name)) for name, (make, _) in STORIES.items()]
    worker = pipeline.worker(kafka_timeout_seconds=6)
    for turn in range(max(map(len, feeds))):
        pipeline.send([feed[turn] for feed in feeds if turn < len(feed)])
        pipeline.drain()
        if turn == 2:
            worker.process.kill()
            worker = pipeline.worker()
    assert stories(pipeline) == {name: expected for name, (_, expected) in STORIES.items() if expected}
    alerts = pipeline.read("alerts")
    assert {one for alert in alerts for one in alert["risk_ids"]} <= {
        risk["risk_id"] for risk in pipeline.read("risks")
    }
    assert by_patient(alerts) == by_patient(
        fold_topic(pipeline.records("observations"), serving(Registry()), alerts=True)
    )
    validator = Draft202012Validator(json.loads(schemas.documents()["alert.schema.json"]))
    for alert in alerts:
        validator.validate(alert)
    assert worker.metric("cdrisk_alert_changes_total", change="escalated", page="true") == 2
    assert json_lines(pipeline.run("tail", "--alerts", "--no-follow", "--json").stdout) == pipeline.read("alerts")
    assert "retracted PAGE" in pipeline.run("tail", "--alerts", "--no-follow").stdout


def test_a_backfill_gives_final_risks_and_no_page_and_a_live_result_then_pages(pipeline, tmp_path):
    p, old, kidneys = Patient("P"), Patient("OLD"), Patient("K")
    history = [p.stool(0), *(p.bloods(hour, 16 + hour, 1) for hour in range(1, 30)), p.adt("A01", -5, "4W")]
    history += [old.stool(-8000), old.bloods(-7999, 30, 1), kidneys.bloods(-900, 7, 8)]
    (path := tmp_path / "history.hl7").write_bytes(b"".join(history))
    worker = pipeline.worker()
    pipeline.run("publish", path, "--backfill")
    risks = pipeline.drain()
    assert sorted(
        (risk["patient_id"], risk["alert"], risk["notify"]) for risk in risks if risk["question"] == "idsa-severity"
    ) == [
        ("OLD", True, False),
        ("P", True, False),
    ]
    assert (len(risks), stories(pipeline)) == (4, {"P": ["raised backfill"], "OLD": ["raised expired"]})
    assert worker.metric("cdrisk_quiet_alerts_total", reason="backfill") == 1

    pipeline.run("topics", "reread")
    pipeline.send([kidneys.stool(0)])
    pipeline.drain()
    assert not any(alert["page"] for alert in pipeline.read("alerts"))
    pipeline.send([p.bloods(40, 46, 1), kidneys.bloods(1, 7, 8)])
    pipeline.drain()
    assert (stories(pipeline)["P"][1:], stories(pipeline)["K"]) == (["escalated!"], ["raised stable-creatinine"])


def test_silent_mode_pages_nobody_and_a_rebuild_without_the_ledger_pages_nobody_twice(pipeline):
    p = Patient()
    risks = scored(pipeline, [p.stool(0) + p.bloods(1, 20, 1)], silent=True)
    assert (stories(pipeline), any(risk["notify"] for risk in risks)) == ({"P": ["raised silent"]}, False)
    scored(pipeline, [p.bloods(3, 21, 1)])
    assert stories(pipeline) == {"P": ["raised silent", "escalated!"]}

    pipeline.configure("ledger", {"cleanup.policy": "delete"})
    cut(pipeline, pipeline.settings.ledger_topic)
    pipeline.configure("ledger", {"cleanup.policy": "compact"})
    pipeline.run("topics", "rebuild")
    scored(pipeline, [p.correction(3, 6, 8) + p.correction(1, 7, 8)])
    told = stories(pipeline)["P"][2:]
    assert (set(told[:-1]), told[-1]) == ({"updated"}, "retracted!")
    assert len({alert["alert_id"] for alert in pipeline.read("alerts")}) == 1


def test_once_promoted_the_escmid_rule_pages_for_a_creatinine_that_triples(pipeline, tmp_path):
    p, registry = Patient(), tmp_path / "registry"
    pipeline.run("models", "init", registry)
    pipeline.run("models", "promote", "escmid-severity", settings={"registry": registry})
    risks = scored(pipeline, [p.bloods(-70, 7, 0.5) + p.stool(0) + p.bloods(1, 12, 1.45)], registry=registry)
    labels = {risk["question"]: risk["label"] for risk in risks}
    assert (labels["idsa-severity"], labels["escmid-severity"]) == ("non-severe", "severe")
    [alert] = pipeline.read("alerts")
    assert (alert["page"], alert["summary"].endswith("creatinine 2.9 times its baseline")) == (True, True)


def test_creating_the_topics_lengthens_the_retention_of_an_existing_site(pipeline):
    pipeline.configure("observations", {"retention.ms": str(90 * DAY_MS)})
    stops_saying(pipeline.worker(), "Run `cdrisk topics create`")
    assert "now kept for 130 days" in pipeline.run("topics", "create").stdout
    assert pipeline.worker().ready()
