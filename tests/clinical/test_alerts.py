"""The alert policy, through replays. tests/stream/test_alerts.py runs the same stories on Kafka."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

import cdrisk
from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.clinical.alerts.states import paged_states
from cdrisk.contracts import limits
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.observations import ChartUpdate, Identity, LedgerEntry
from cdrisk.engine.follow import Follower
from cdrisk.models.registry import Registry
from tests.conftest import data_folder
from tests.feeds import fold_all, made_up_profile, serving
from tests.hospital import STORIES, Patient, story
from tests.support import as_json, decode_bytes, event, json_lines, run_cdrisk

DAY = 24


def replay(messages, **site):
    return cdrisk.replay(b"".join(messages), **site)


def alerts_of(messages, **site):
    return as_json(replay(messages, **site).alerts)


@pytest.fixture
def p():
    return Patient()


@pytest.fixture(scope="module")
def shipped():
    return serving(Registry())


@pytest.mark.parametrize("name", STORIES)
def test_each_story_pages_as_it_should_and_notify_marks_those_pages(name, p):
    make, expected = STORIES[name]
    results = replay(make(p))
    alerts = as_json(results.alerts)
    assert story(alerts) == expected
    paged = {risk_id for one in alerts if one["page"] and one["change"] != "retracted" for risk_id in one["risk_ids"]}
    assert {risk.risk_id for risk in results.risks if risk.notify} == paged
    assert {risk_id for one in alerts for risk_id in one["risk_ids"]} <= {risk.risk_id for risk in results.risks}
    assert len({one["message_id"] for one in alerts}) == len(alerts)


@pytest.mark.parametrize("name", STORIES)
def test_silent_mode_gives_the_same_changes_and_no_page(name, p):
    make, expected = STORIES[name]
    results = replay(make(p), silent=True)
    assert [one.change for one in results.alerts] == [told.split()[0].rstrip("!") for told in expected]
    assert not any(one.page for one in results.alerts) and not any(risk.notify for risk in results.risks)


def test_a_page_says_who_where_and_why(p):
    [alert] = alerts_of([p.adt("A01", -9, "4W^412^A^MAIN"), p.stool(0), p.bloods(1, 17, 0.9)])
    assert {name: alert[name] for name in ("kind", "patient_id", "location", "facility", "attending", "summary")} == {
        "kind": "severity",
        "patient_id": "P",
        "location": {"unit": "4W", "room": "412", "bed": "A"},
        "facility": "MAIN",
        "attending": "4711",
        "summary": "Severe C. difficile infection by IDSA criteria: WBC 17 ×10⁹/L (limit 15)",
    }


def test_an_alert_follows_the_patient_and_a_risk_keeps_the_unit_of_the_test(p):
    results = replay(STORIES["a transfer and a discharge"][0](p))
    assert [one.location and one.location.unit for one in results.alerts] == ["4W", "ICU", None]
    assert {risk.unit for risk in results.risks} == {"4W"}


def test_an_alert_keeps_its_id_through_a_merge_and_a_moved_opening(p):
    merged = alerts_of(STORIES["a merge"][0](p))
    assert [one["patient_id"] for one in merged] == ["P", "P-real", "P-real"]
    moved = alerts_of(STORIES["an earlier positive that comes late"][0](p))
    assert moved[0]["episode_id"] > moved[1]["episode_id"]
    assert len({one["alert_id"] for one in merged}) == len({one["alert_id"] for one in moved}) == 1


def test_of_two_merged_alerts_the_first_to_page_goes_on(p):
    first, second, replaced, kept = alerts_of(STORIES["a merge of two who were paged"][0](p))
    assert (replaced["alert_id"], replaced["replaced_by"], replaced["questions"]) == (
        second["alert_id"],
        first["alert_id"],
        [],
    )
    assert (kept["alert_id"], kept["patient_id"], "WBC 21" in kept["summary"]) == (first["alert_id"], "P-real", True)


@pytest.mark.parametrize(("hour", "change"), [(24, "updated"), (26, "escalated!")])
def test_another_criterion_pages_only_over_a_day_after_the_last_page(p, hour, change):
    assert story(alerts_of([p.stool(0), p.bloods(1, 14, 1.6), p.bloods(hour, 15)])) == ["raised!", change]


def test_a_count_that_was_unknown_at_the_page_escalates_from_its_first_value(p):
    messages = [p.stool(0), p.bloods(1, creatinine=2), p.bloods(2, 16), p.bloods(3, 23), p.bloods(4, 24)]
    assert story(alerts_of(messages)) == ["raised!", "updated", "updated", "escalated!"]


def test_a_count_that_is_first_drawn_after_the_page_escalates_from_its_limit(p):
    def told(hour, wbc):
        return story(alerts_of([p.stool(0), p.bloods(1, creatinine=1.6), p.bloods(hour, wbc, reported=4, order="b")]))[
            1:
        ]

    assert (told(3, 48), told(3, 22), told(1, 48)) == (["escalated!"], ["updated"], ["updated"])


def test_a_limit_that_was_corrected_away_pages_when_it_holds_again(p):
    messages = [p.dialysis(-5), p.stool(0), p.bloods(1, 48, 8), p.correction(1, 4, 14), p.bloods(30, 16)]
    assert story(alerts_of(messages)) == ["raised!", "updated", "escalated!"]


def test_the_alerts_of_an_id_that_is_always_in_use_do_not_pile_up(p, shipped, monkeypatch):
    def kept():
        hours = range(-20_000, 0, 20 * DAY)
        log = log_of([one for hour in hours for one in (p.stool(hour), p.bloods(hour + 1, 20, 1))])
        alerts = fold_all(log, shipped, follower := Follower())[1]
        assert sum(one["page"] for one in alerts) == len(hours)
        return len(follower._alerts[Identity("P", "GENHOSP")])

    assert kept() == 4
    monkeypatch.setattr(limits, "ALERTS_PER_PATIENT", 3)
    assert kept() == 3


def test_the_summary_says_what_is_uncertain(p):
    held = alerts_of([p.stool(0), p.bloods(1, 18, 1), p.correction(1, 5, "8..2")])[-1]
    assert "Uncertain: the WBC of 18 ×10⁹/L on" in held["summary"]


@pytest.mark.parametrize("batch", [1, 512])
@pytest.mark.parametrize("has_died", [False, True])
def test_a_chart_with_a_profile_and_spectra_moves_as_one(monkeypatch, batch, has_died):
    monkeypatch.setattr("cdrisk.engine.replay.BATCH", batch)
    spectrum, gut = made_up_spectrum("RT027", 0), made_up_profile(random.Random(1))
    events = [
        event("Q", cdiff_naat="positive", wbc=7, creatinine=1),
        event("P", 0.1, cdiff_naat="positive", wbc=20, profile=gut, visit={"movement": "admission", "unit": "4W"}),
        event("P", 0.2, specimen_id="isolate", spectrum={"mz": spectrum.mz, "intensity": spectrum.intensity}),
        *([event("P", 0.3, died=True)] if has_died else []),
        event("P", 1, merged_into={"patient_id": "Q"}),
        event("Q", 2, merged_into={"patient_id": "R"}),
    ]
    told = [(one.patient_id, one.change, one.location and one.location.unit) for one in cdrisk.replay(events).alerts]
    after = [("P", "closed", "4W")] * 2 if has_died else [(who, "updated", "4W") for who in "QQRR"]
    assert told == [("P", "raised", "4W")] * 2 + after


@pytest.mark.parametrize("batch", [1, 512])
def test_an_alert_goes_with_a_chart_that_has_long_been_idle(monkeypatch, p, batch):
    monkeypatch.setattr("cdrisk.engine.replay.BATCH", batch)
    assert story(alerts_of([p.stool(-2000), p.bloods(-1999, 20, 1), p.adt("A31", 0, flag="Y")])) == ["raised!"]


def test_a_death_without_a_time_silences_no_backtest():
    dead = {"event_id": "d", "patient_id": "P1", "authority": "TEST", "died": True}
    results = cdrisk.replay([dead, event(cdiff_naat="positive", wbc=20)])
    assert ([one.page for one in results.alerts], [one.code for one in results.passed_over]) == (
        [True],
        ["no time of death"],
    )
    table = b"patient_id,authority,event_type,unit,time,died\nP1,TEST,discharge,,2026-03-09T05:00Z,yes\n"
    assert story(as_json(cdrisk.replay(table, [event(cdiff_naat="positive", wbc=20)]).alerts)) == ["raised!", "closed"]


def test_a_new_version_of_an_encounter_takes_back_its_death():
    def version(hour, **fields):
        subject = {"identifier": {"system": "TEST", "value": "P1"}}
        meta, period = {"lastUpdated": f"2026-03-01T{hour}:00:00Z"}, {"start": "2026-03-01T01:00:00Z"}
        return {"resourceType": "Encounter", "id": "V", "subject": subject, "meta": meta, "period": period} | fields

    death = {"dischargeDisposition": {"coding": [{"code": "exp"}]}}
    inputs = [event(cdiff_naat="positive", wbc=20), version(12, status="finished", hospitalization=death)]
    assert story(as_json(cdrisk.replay(inputs, version(14, status="in-progress")).alerts)) == [
        "raised!",
        "closed",
        "raised!",
    ]
    again = version(14, status="finished", hospitalization=death)
    assert story(as_json(cdrisk.replay(inputs, again).alerts)) == ["raised!", "closed"]


def test_a_count_that_was_corrected_down_escalates_from_the_corrected_value(p):
    messages = [p.stool(0), p.bloods(1, 40, 1), p.correction(1, 3, 16), p.bloods(4, 24)]
    assert story(alerts_of(messages)) == ["raised!", "updated", "escalated!"]


def test_the_site_sets_the_numbers(p):
    rising = [p.stool(0), p.bloods(1, 20, 1), p.bloods(3, 24, 1)]
    assert story(alerts_of(rising, escalation_ratio=1.2)) == ["raised!", "escalated!"]
    second = [p.stool(0), p.bloods(1, 14, 1.6), p.bloods(5, 15)]
    assert story(alerts_of(second, escalation_hours=2)) == ["raised!", "escalated!"]
    kidneys = [p.bloods(-100, 7, 5), p.stool(0), p.bloods(1, 7, 8)]
    assert story(alerts_of(kidneys, stable_days=4, stable_ratio=2)) == ["raised stable-creatinine"]


def test_a_site_can_keep_a_question_from_paging(p):
    only_idsa, both = [p.stool(0), p.bloods(1, 16, 0.8)], [p.stool(0), p.bloods(1, 40, 3)]
    assert story(alerts_of(only_idsa, quiet_questions=["idsa-severity"])) == ["raised question"]
    results = replay(both, quiet_questions=["idsa-severity"])
    assert (results.alerts[0].page, [one.question for one in results.risks if one.notify]) == (True, ["cdi-severity"])
    with pytest.raises(CdriskError, match="names idsa, which no model answers"):
        replay(both, quiet_questions=["idsa"])


def test_a_site_can_keep_toxin_negative_episodes_from_paging_until_a_toxin_is_found(p):
    messages = [p.stool(0, toxin="Not detected"), p.bloods(1, 20, 1), p.stool(5, toxin="Detected")]
    assert story(alerts_of(messages, page_toxin_negative=False)) == ["raised toxin-negative", "escalated!"]
    assert story(alerts_of(messages)) == ["raised!", "updated"]


def test_a_baseline_that_cannot_be_read_or_a_bound_keeps_nothing_quiet(p):
    old = [p.bloods(-900, 7, 8), p.stool(0)]
    assert story(alerts_of([*old, p.bloods(-300, 7, "0..9"), p.bloods(1, 7, 8)])) == ["raised!"]
    assert story(alerts_of([*old, p.bloods(1, 7, ">8")])) == ["raised!"]


def test_new_evidence_that_ends_the_risks_is_an_update_and_no_retraction():
    gut = {"Enterococcus": 9000, "Escherichia": 5200, "Lactobacillus": 900, "Staphylococcus": 600}
    events = [
        event(cdiff_naat="positive", profile={"method": "16s", "abundances": gut}),
        event(day=1, wbc=6, creatinine=0.6),
    ]
    raised, ended = cdrisk.replay(events).alerts
    assert (raised.questions, ended.change, ended.page, ended.questions) == (["cdi-severity"], "updated", False, [])
    assert ended.summary.startswith("No longer alerting, on new results")


def test_a_model_that_stops_answering_clears_no_alert(p):
    child = p.adt("A31", 5).replace(b"19500412", b"20200412")
    raised, held = alerts_of([p.stool(0), p.bloods(1, 17, 0.8), child])
    assert (held["change"], held["questions"]) == ("updated", raised["questions"])
    assert "Uncertain: the model is for adults" in held["summary"]


def test_a_rebuilt_chart_retracts_only_if_a_result_has_gone(p, shipped):
    log = log_of([p.stool(0), p.bloods(1, 20, 1)])
    results = [one for update, _ in log for one in update.observations]

    def after_rebuild(kept, questions):
        fold_all(log, shipped, follower := Follower())
        update = ChartUpdate("rebuild", log[0][0].patient, tuple(kept), replaces=True)
        return story(fold_all([(update, log[-1][1])], questions, follower)[1])

    assert after_rebuild([one for one in results if one.analyte != "wbc"], shipped) == ["retracted!"]
    assert after_rebuild(results, shipped) == ["updated"]


def test_final_risks_notify_by_the_same_policy(p):
    def notifies(name, **site):
        risks = cdrisk.score(b"".join(STORIES[name][0](p)), **site).risks
        assert any(risk.alert for risk in risks)
        return {risk.notify for risk in risks if risk.alert}

    assert notifies("one page for two questions") == notifies("dialysis, and then a high WBC") == {True}
    assert notifies("a stable creatinine") == notifies("a death, and results after it") == {False}
    assert notifies("one page for two questions", silent=True) == {False}


@pytest.mark.parametrize(("days", "recurrent"), [(15, True), (56, True), (57, False)])
def test_an_episode_within_8_weeks_of_a_positive_is_recurrent_though_that_has_left_the_chart(p, days, recurrent):
    messages = [p.stool(-days * DAY), p.bloods(-10 * DAY, 7, 1), p.stool(0), p.bloods(1, 20, 1)]
    results = replay(messages)
    assert (results.risks[0].recurrent, results.risks[-1].recurrent, results.alerts[-1].recurrent) == (
        False,
        *[recurrent] * 2,
    )
    assert [risk.recurrent for risk in cdrisk.score(b"".join(messages)).risks] == [False, recurrent] * 2


def test_what_has_left_the_chart_follows_a_merge_and_can_still_be_cancelled(p):
    other, old = Patient("Q", p.start), [p.stool(-50 * DAY), p.bloods(-50 * DAY, 7, 8)]
    now = [other.stool(0), other.bloods(1, 7, 8)]
    results = replay([*old, p.merged_into(other, -5), *now])
    assert (story(as_json(results.alerts))[-1], results.alerts[-1].recurrent) == ("raised stable-creatinine", True)
    assert len({risk.episode_id for risk in results.risks if risk.patient_id == "Q"}) == 1
    undone = [p.stool(-50 * DAY, status="W", reported=-8), p.correction(-50 * DAY, -7, creatinine=0.8)]
    last = alerts_of([*old, *undone, p.merged_into(other, -5), *now])[-1]
    assert (last["page"], last["recurrent"]) == (True, False)


def test_a_correction_that_is_dated_only_by_its_day_comes_after_what_it_corrects():
    events = [
        event(cdiff_naat="positive"),
        event(specimen_id="S", wbc=8, creatinine=1, status="corrected", reported_at="2026-03-01T00:00Z"),
        event(specimen_id="S", wbc=18, creatinine=1, reported_at="2026-03-01T11:00Z"),
    ]
    assert story(as_json(cdrisk.replay(events).alerts)) == ["raised!", "retracted!"]
    assert cdrisk.score(events, known_at="2026-03-01T12:00Z", model="idsa-severity").risks[0].label == "severe"


def test_a_birth_date_without_a_time_is_known_throughout_a_replay():
    born = {"event_id": "b", "patient_id": "P1", "authority": "TEST", "birth_date": "2020-01-01"}
    events = [event(day=day, cdiff_naat="positive", wbc=20) for day in (0, 200)]
    risks = cdrisk.replay([*events, born]).risks
    assert len(risks) == 4 and all("under 18" in risk.reason for risk in risks)


def log_of(messages):
    updates = [update for one in messages for update in decode_bytes(one, is_stream=True).updates]
    return [(update, update.sent_at) for update in updates]


def test_an_alert_that_stood_in_a_ledger_of_version_1_has_paged(p, shipped):
    first, later = log_of([p.stool(0), p.bloods(1, 20, 1)]), [p.bloods(40, 21, 1), p.bloods(41, 32, 1)]
    [alert] = fold_all(first, shipped)[1]
    patient = Identity("P", "GENHOSP")
    states = paged_states(patient, [(question, alert["episode_id"]) for question in alert["questions"]], first[-1][1])

    def after_upgrade(messages):
        follower = Follower([json.decode(json.encode(LedgerEntry(patient, alerts=tuple(states))), type=LedgerEntry)])
        for update, now in first:
            follower.restore(update, now)
        follower.end_restoring()
        return story(fold_all(log_of(messages), shipped, follower)[1])

    assert after_upgrade(later) == ["updated", "escalated!"]
    assert after_upgrade([p.correction(1, 5, 8)]) == ["retracted!"]


_STEPS = st.sampled_from(
    [
        lambda p, hour: p.stool(hour),
        lambda p, hour: p.bloods(hour, 9, 5),
        lambda p, hour: p.bloods(hour, 18, 1),
        lambda p, hour: p.bloods(hour, 45, 9),
        lambda p, hour: p.adt("A02", hour, f"W{hour % 3}"),
        lambda p, hour: p.adt("A03", hour, flag="Y"),
        lambda p, hour: p.adt("A13", hour, "4W"),
        lambda p, hour: p.dialysis(hour),
    ]
)


@settings(max_examples=40)
@given(st.lists(st.tuples(_STEPS, st.sampled_from([3, 30, 400, 1000])), min_size=4, max_size=14), st.data())
def test_a_takeover_from_a_log_that_retention_has_cut_neither_repeats_nor_loses_an_alert(shipped, steps, data):
    p, hour, messages = Patient(), -15_000, []
    for step, gap in steps:
        messages.append(step(p, hour := hour + gap))
    log, cut = log_of(messages), data.draw(st.integers(1, len(steps) - 1))
    first, ledger = Follower(), {}
    settle = first.settle
    first.settle = lambda now: ledger.update({entry.patient: json.encode(entry) for entry in settle(now)})
    before = fold_all(log[:cut], shipped, first)
    heir = Follower([json.decode(entry, type=LedgerEntry) for entry in ledger.values()])
    for update, now in log[:cut]:
        if now > log[cut][1] - 127 * 86_400:
            heir.restore(update, now)
    heir.end_restoring()
    after = fold_all(log[cut:], shipped, heir)
    assert (before[0] + after[0], before[1] + after[1]) == fold_all(log, shipped)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stable-high-creatinine", ["raised stable-creatinine", "updated"]),
        ("worse-while-alerting", ["raised!", "updated", "escalated!"]),
        ("merged", ["raised!", "updated"]),
        ("corrected-to-normal", ["raised!", "retracted!"]),
        ("died", ["raised!", "closed"]),
        ("recurrence", []),
    ],
)
def test_the_public_cases(name, expected):
    path = Path(data_folder("cases"), "alerts", f"{name}.hl7")
    assert story(json_lines(run_cdrisk("replay", path, "--alerts", "--json").stdout)) == expected
    assert any(risk.recurrent for risk in cdrisk.score(path).risks) == (name == "recurrence")
