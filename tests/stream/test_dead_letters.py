import json

from cdrisk.stream.dead_letters import GROUP_LETTERS
from tests.feeds import yesterday
from tests.formats.messages import NAAT, obr, obx, oru
from tests.stream.support import idsa, scored, standing
from tests.support import event, json_lines

ZONELESS = {"cdiff_naat": "positive", "wbc": 20, "collected_at": "2026-03-01T08:00"}


def open_letters(pipeline, *options):
    return json_lines(pipeline.run("dead-letters", "list", "--json", *options).stdout)


def test_letters_are_shown_selected_and_dismissed(pipeline):
    scored(
        pipeline,
        [
            event("A", results=[{"analyte": "wbc", "value": 9, "unit": "ells"}]),
            oru(obx("2160-0", "see note")),
            b'{"patient_id": "C", nope',
        ],
    )

    def selected(*options):
        return sorted(letter["reason"] for letter in open_letters(pipeline, *options))

    assert "see note" not in pipeline.run("dead-letters", "list").stdout
    details = {letter["reason"]: letter for letter in open_letters(pipeline, "--details")}
    assert (details["unknown_unit"]["patients"], details["unknown_unit"]["found"]) == (["A"], ["ells"])
    assert "see note" in pipeline.run("dead-letters", "list", "--details", "--patient", "A123").stdout
    assert selected("--patient", "A") == selected("--code", "wbc") == ["unknown_unit"]
    assert selected("--code", "2160-0") == ["bad_value"]
    assert selected("--patient", "C") == ["not_json"]
    assert selected("--until", "2026-01-01") == selected("--since", "2099-01-01T00:00Z") == []

    assert "--all" in pipeline.run("dead-letters", "dismiss", check=False).stderr
    assert "Dismissed 1 " in pipeline.run("dead-letters", "dismiss", "--patient", "A").stderr
    assert selected("--since", "2026-01-01") == ["bad_value", "not_json"]
    assert "Sent 2 " in pipeline.run("dead-letters", "resend").stderr


def test_one_record_that_the_broker_refuses_does_not_fail_the_rest(pipeline):
    events = [event(f"P{n}", **ZONELESS) for n in range(5)]
    events[2] = json.dumps(events[2]).encode() + b" " * 50_000
    scored(pipeline, events)
    pipeline.configure("labs", {"max.message.bytes": "20000"})
    done = pipeline.run("dead-letters", "resend", check=False)
    assert (done.returncode, done.stderr.count("stays open"), "Sent 4 " in done.stderr) == (1, 1, True)
    assert sorted(patient for patient, _, _ in idsa(scored(pipeline, timezone="UTC"))) == ["P0", "P1", "P3", "P4"]
    assert len(open_letters(pipeline)) == 1


def test_rereading_after_a_code_is_mapped_charts_its_results_and_doubles_no_letter(pipeline):
    records = [
        oru(obx(NAAT, "Detected", kind="ST"), obx(value="8")),
        oru(obx("KREA^Creatinine^99LAB", "2.4", "mg/dL"), order=obr("F2")),
        oru(obx("X17^^99LAB", "40", "mg/L"), order=obr("F3")),
        event("B", yesterday(), cdiff_naat="positive", wbc=20),
        event("B", yesterday(), results=[{"analyte": "crp", "value": 9, "unit": "ells"}]),
    ]
    before = scored(pipeline, records)
    assert sorted(letter["reason"] for letter in open_letters(pipeline)) == ["unknown_unit", "unmapped_code"]
    mapped = {"codes": '{"99LAB|KREA": "creatinine", "99LAB|X17": "crp"}'}
    pipeline.worker(**mapped)

    def reread():
        said = pipeline.run("topics", "reread", settings=mapped).stderr
        return said, pipeline.drain()

    said, risks = reread()
    assert "Closed 1 dead letters, and opened 0" in said
    assert standing(risks) == [("GENHOSP|A123", "severe"), ("TEST|B", "severe")]
    assert [one for one in idsa(risks) if one[0] == "B"] == [one for one in idsa(before) if one[0] == "B"]
    assert any(
        one["analyte"] == "crp" and one.get("value") == 40 for u in pipeline.updates() for one in u["observations"]
    )
    said, again = reread()
    assert ("Closed 0 dead letters, and opened 0" in said, again) == (True, risks)
    assert [letter["reason"] for letter in open_letters(pipeline)] == ["unknown_unit"]


def test_a_dead_letter_too_large_for_its_topic_points_to_its_record_and_can_be_sent_again(pipeline):
    pipeline.configure("dead_letters", {"max.message.bytes": "1048576"})
    points = [2000.123456 + n for n in range(35_000)]
    zoneless = event(
        cdiff_naat="positive", wbc=20, collected_at="2026-03-01T08:00", spectrum={"mz": points, "intensity": points}
    )
    small = event("P2", cdiff_naat="positive", wbc=20, collected_at="2026-03-01T08:00")
    assert 850_000 < len(json.dumps(zoneless)) < 1_000_000
    pipeline.send([zoneless, small, b"{nope"], partition=3)
    worker = pipeline.worker()
    assert pipeline.drain() == []
    letters = sorted(json_lines(pipeline.run("dead-letters", "list", "--json").stdout), key=lambda one: one["offset"])
    assert [(letter["partition"], letter["payload"] is None) for letter in letters] == [
        (3, True),
        (3, False),
        (3, False),
    ]
    assert "CDRISK_TIMEZONE" in pipeline.run("dead-letters", "list").stdout

    assert worker.stop() == 0
    pipeline.worker(timezone="UTC")
    assert "Sent 2 " in pipeline.run("dead-letters", "resend", "--reason", "bad_time").stderr
    assert sorted(idsa(pipeline.drain())) == [("P1", "severe", False), ("P2", "severe", False)]
    assert [one["reason"] for one in json_lines(pipeline.run("dead-letters", "list", "--json").stdout)] == ["not_json"]


def test_a_result_that_is_sent_again_once_its_unit_is_mapped_replaces_its_unusable_twin(pipeline):
    results = [{"analyte": "cdiff_naat", "value": "positive"}, {"analyte": "wbc", "value": 20, "unit": "ells"}]
    pipeline.send([event(results=results)])
    worker = pipeline.worker()
    pipeline.drain()
    worker.stop()
    pipeline.worker(units='{"ells": "10*9/L"}')
    pipeline.run("dead-letters", "resend")
    assert idsa(pipeline.drain()) == [("P1", "abstained", False), ("P1", "severe", False)]


def test_more_letters_than_one_transaction_takes_are_each_sent_again_once(pipeline):
    count = GROUP_LETTERS + 3
    pipeline.send([event(f"P{n}", **ZONELESS) for n in range(count)])
    worker = pipeline.worker()
    pipeline.drain()
    worker.stop()
    worker = pipeline.worker(timezone="UTC")
    assert f"Sent {count} " in pipeline.run("dead-letters", "resend").stderr
    assert "Sent 0 " in pipeline.run("dead-letters", "resend").stderr
    assert len(set(idsa(pipeline.drain()))) == count
    # Each left a doubt the first time, and its result the second.
    assert len(pipeline.updates()) == 2 * count


def test_a_record_that_was_sent_again_has_one_letter_after_a_rereading(pipeline):
    scored(pipeline, [oru(obx("KREA^Creatinine^99LAB", "2.4", "mg/dL"), obx(unit="ells"))])
    pipeline.run("dead-letters", "resend")
    scored(pipeline)
    pipeline.run("topics", "reread", settings={"codes": '{"99LAB|KREA": "creatinine"}'})
    assert [[one["reason"] for one in letter["refusals"]] for letter in open_letters(pipeline)] == [["unknown_unit"]]
