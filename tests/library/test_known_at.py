"""Answers as known at a moment, and replays."""

import random
from datetime import datetime, timedelta

import pytest

import cdrisk
from tests.feeds import final, reported_feed
from tests.support import DAY_0, as_json, event, json_lines, run_cdrisk, write_events

ORU = (
    "MSH|^~\\&|LAB|H|CDRISK|H|{sent}||ORU^R01|{sent}|P|2.5.1\r"
    "PID|1||P1^^^TEST^MR\r"
    "OBR|1||O1|CBC|||20260301080000+0000\r"
    "OBX|1|NM|6690-2^WBC^LN||{wbc}|10*9/L|||||{status}\r"
)


def at(day):
    return (DAY_0 + timedelta(days=day)).isoformat()


def mild():
    return event(cdiff_naat="positive"), event(specimen_id="S", wbc=8, creatinine=1, reported_at=at(0.1))


def labels(results):
    return [risk.label or risk.status for risk in results.risks if risk.question == "idsa-severity"]


def known(day, *events):
    return labels(cdrisk.score(*events, known_at=at(day)))


@pytest.mark.parametrize("seed", range(3))
def test_known_at_equals_scoring_only_what_had_been_reported(seed):
    events = reported_feed(400, seed)
    times = sorted(datetime.fromisoformat(one["reported_at"]) for one in events if "merged_into" not in one)
    seen = set()
    for moment in (*random.Random(seed).sample(times[200:330], 2), times[330]):
        # A merge is known when it takes effect.
        then = [e for e in events if datetime.fromisoformat(e.get("reported_at") or e["collected_at"]) <= moment]
        found, expected = cdrisk.score(events, known_at=moment), cdrisk.score(then, known_at=moment)
        assert found.risks == expected.risks
        clockless = [(r.patient_id, r.question, r.status, r.label, r.score, r.basis) for r in cdrisk.score(then).risks]
        assert [(r.patient_id, r.question, r.status, r.label, r.score, r.basis) for r in found.risks] == clockless
        assert 0 < len(then) < len(events)
        seen |= set(labels(found))
    assert {"severe", "non-severe"} <= seen


def test_a_result_is_known_when_it_is_reported_and_never_before_it_is_collected():
    late = event(day=1, wbc=30, reported_at=at(3))
    assert [known(day, *mild(), late) for day in (-1, 0, 2.9, 3)] == [[], ["abstained"], ["non-severe"], ["severe"]]
    dated_by_day = event(day=1, wbc=30, reported_at=at(0.7))
    assert [known(day, *mild(), dated_by_day) for day in (0.9, 1)] == [["non-severe"], ["severe"]]


def test_a_correction_counts_from_its_own_time_or_is_left_out_and_counted():
    correction = event(specimen_id="S", status="corrected", wbc=30)
    assert [known(day, *mild(), correction | {"reported_at": at(2)}) for day in (1, 2)] == [["non-severe"], ["severe"]]
    for results in (cdrisk.score(*mild(), correction, known_at=at(9)), cdrisk.replay(*mild(), correction)):
        assert labels(results)[-1] == "non-severe"
        assert {note.code: count for note, count in results.passed_over.items()} == {"no report time": 1}


def test_a_message_lends_its_time_to_results_that_have_none():
    first = ORU.format(sent="20260301100000+0000", wbc=8, status="F").encode()
    second = ORU.format(sent="20260303080000+0000", wbc=30, status="C").encode()
    given = event(cdiff_naat="positive", creatinine=1), first, second
    assert [known(day, *given) for day in (0.05, 1.9, 2)] == [["abstained"], ["non-severe"], ["severe"]]


def test_a_message_time_without_an_offset_is_the_sites_or_else_unknown():
    given = event(cdiff_naat="positive", creatinine=1), ORU.format(sent="20260302170000", wbc=30, status="F").encode()
    for zone, expected in (("Asia/Tokyo", at(1)), (None, at(0))):
        assert cdrisk.replay(given, timezone=zone).risks[-1].issued_at.isoformat() == expected


def test_a_correction_that_repeats_the_first_reports_time_is_known_when_it_is_sent():
    def message(sent, wbc, status):
        text = ORU.format(sent=sent, wbc=wbc, status=status)
        return text.replace("20260301080000+0000", "20260301080000+0000" + "|" * 15 + "20260301090000+0000").encode()

    given = message("20260301090000+0000", 30, "F"), message("20260303080000+0000", 8, "C")
    assert [known(day, event(cdiff_naat="positive", creatinine=1), given) for day in (1, 2)] == [
        ["severe"],
        ["non-severe"],
    ]


def test_versions_under_one_event_id_are_known_each_at_its_own_time():
    first = event(specimen_id="S", wbc=30, reported_at=at(0.5))
    later = event(specimen_id="S", wbc=8, reported_at=at(2), status="corrected", event_id=first["event_id"])
    given = [event(cdiff_naat="positive", creatinine=1), first, later]
    assert labels(cdrisk.replay({"events": given})) == ["abstained", "severe", "non-severe"]


@pytest.mark.parametrize("field", ["collected_at", "reported_at"])
def test_a_refused_correction_withholds_reassurance_though_it_has_no_time(field):
    given = *mild(), event(specimen_id="S", status="corrected", wbc=30) | {field: "last night"}
    assert known(9, *given) == labels(cdrisk.replay(given))[-1:] == ["abstained"]


def test_a_result_with_no_time_at_all_still_withholds_reassurance():
    undated = event(wbc=30, collected_at=None)
    assert known(1, *mild(), event("OTHER", 100, wbc=5), undated) == ["abstained"]
    assert labels(cdrisk.replay(undated, *mild()))[-1] == labels(cdrisk.replay(*mild(), undated))[-1] == "abstained"


def test_a_merge_joins_charts_only_from_its_time():
    given = *mild(), event("OLD", wbc=30), event("OLD", 2, merged_into={"patient_id": "P1"})
    assert [known(day, *given) for day in (1, 2)] == [["non-severe"], ["severe"]]
    assert labels(cdrisk.replay(given)) == ["abstained", "non-severe", "severe"]
    assert known(3, *given[:-1], given[-1] | {"reported_at": at(4)}) == ["non-severe"]


def test_the_clock_stops_at_the_moment_so_an_old_alert_notifies():
    severe = event(cdiff_naat="positive", wbc=30, creatinine=1)
    assert [cdrisk.score(severe, known_at=time).risks[-1].notify for time in (at(1), None)] == [True, False]


def test_a_replay_follows_the_order_of_reports_and_notifies_once():
    events = [*mild(), event(day=2, wbc=31, reported_at=at(2.5)), event(day=1, wbc=30, reported_at=at(1.5))]
    found = [risk for risk in cdrisk.replay(events[::-1]).risks if risk.question == "idsa-severity"]
    assert [(risk.issued_at.isoformat(), risk.label, risk.notify) for risk in found] == [
        (at(0), None, False),
        (at(0.1), "non-severe", False),
        (at(1.5), "severe", True),
        (at(2.5), "severe", False),
    ]


def test_a_replay_of_incomplete_input_gives_no_reassurance():
    page = {"resourceType": "Bundle", "type": "searchset", "link": [{"relation": "next", "url": "http://h/2"}]}
    assert set(labels(cdrisk.replay(*mild(), page))) == {"abstained"}


def test_a_replay_ends_where_scoring_does():
    events = reported_feed(600, 7)
    last = cdrisk.replay(events).risks
    ends = [final(map(as_json, risks)) for risks in (last, cdrisk.score(events).risks)]
    replayed, scored = ({key: (r["label"], r["score"]) for key, r in end.items() if r["label"]} for end in ends)
    assert replayed == scored
    assert len(scored) > 80
    assert [risk.issued_at for risk in last] == sorted(risk.issued_at for risk in last)


@pytest.mark.parametrize(
    ("time", "zone", "expected"),
    [("2026-03-02", None, "severe"), ("2026-03-01 09:30", "Asia/Tokyo", None), ("2026-03-01T09:30", "UTC", "severe")],
)
def test_a_time_without_an_offset_is_the_sites(time, zone, expected):
    found = cdrisk.score(event(cdiff_naat="positive", wbc=30), known_at=time, timezone=zone)
    assert labels(found) == ([expected] if expected else [])


@pytest.mark.parametrize(("time", "words"), [("2026-03-01T09:30", "no zone"), ("yesterday", "cannot be read")])
def test_an_unclear_time_is_an_error(time, words):
    with pytest.raises(cdrisk.CdriskError, match=words):
        cdrisk.score(mild(), known_at=time)


@pytest.mark.slow
def test_the_commands_give_what_python_does(tmp_path):
    events = [*mild(), event(day=1, wbc=30, reported_at=at(3)), event(specimen_id="S", status="cancelled")]
    file = write_events(tmp_path / "events.jsonl", events)
    scored, replayed = run_cdrisk("score", file, "--known-at", at(2), "--json"), run_cdrisk("replay", file, "--json")
    assert json_lines(scored.stdout) == as_json(cdrisk.score(file, known_at=at(2)).risks)
    assert json_lines(replayed.stdout) == as_json(cdrisk.replay(file).risks)
    assert all("when they were reported: 1." in done.stderr for done in (scored, replayed))
    assert "2026-03-04 08:00Z  P1           idsa-severity      severe" in run_cdrisk("replay", file).stdout
    assert "had been reported by 2020-01-01" in run_cdrisk("score", file, "--known-at", "2020-01-01").stderr
