import time
from collections import deque
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.clinical.charts.patients import Patients
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.observations import Identity
from cdrisk.engine.follow import Follower
from tests.feeds import final, fold
from tests.support import DAY_0, assessed, charted, event


def at(day):
    return (DAY_0 + timedelta(days=day)).timestamp()


@pytest.fixture(scope="session")
def follow(questions, updates):
    """The IDSA risks of events that reach the log on `day`."""

    def run(*events, day=0, follower=None):
        risks = fold([(update, at(day)) for update in updates(events)], questions, follower)
        return [risk for risk in risks if risk["question"] == "idsa-severity"]

    return run


def story(risks):
    return [(risk["label"] or risk["status"]) + "!" * risk["notify"] for risk in risks]


def with_a_takeover(log, cut, questions, first_kept=0):
    first, ledger = Follower(), {}
    settle = first.settle
    first.settle = lambda now: ledger.update({entry.patient: entry for entry in settle(now)})
    before = fold(log[:cut], questions, first)
    heir = Follower(list(ledger.values()))
    for update, now in log[first_kept:cut]:
        heir.restore(update, now)
    heir.end_restoring()
    return before + fold(log[cut:], questions, heir)


contents = st.one_of(
    st.fixed_dictionaries({"cdiff_naat": st.sampled_from(["positive", "positive", "negative", "?"])}),
    st.fixed_dictionaries({"cdiff_toxin": st.sampled_from(["positive", "negative"])}),
    st.fixed_dictionaries(
        {"wbc": st.sampled_from([3, 15, 22, "<15", ">9", "?"]), "creatinine": st.sampled_from([1, 2])}
    ),
    st.builds(
        lambda n: {"profile": {"method": "16s", "abundances": {"Bacteroides": n, "Enterococcus": 400}}},
        st.sampled_from([5, 600, 900]),
    ),
)
headers = st.fixed_dictionaries(
    {
        "patient": st.sampled_from("AAB"),
        "day": st.sampled_from([-2, 0, 0, 1, 2, 14, 15]),
        "event_id": st.sampled_from("abcdef"),
    },
    optional={
        "specimen_id": st.sampled_from(["S1", "S2"]),
        "status": st.sampled_from(["final", "corrected", "cancelled", "preliminary"]),
        "reported_at": st.sampled_from(["2026-03-20T00:00:00Z", "2026-03-21T00:00:00Z"]),
        "birth_date": st.sampled_from(["1950-01-01", "1950-01-01", "2015-01-01"]),
    },
)
feeds = st.lists(
    st.builds(lambda header, content: event(**header, **content), headers, contents), min_size=3, max_size=14
)


@settings(max_examples=300)
@given(feeds, st.randoms(use_true_random=False))
def test_any_order_or_repetition_of_the_same_events_gives_the_same_final_risks(score, questions, updates, events, rng):
    again = events + rng.choices(events, k=4)
    rng.shuffle(again)
    expected = score(*events, question=None)
    assert score(*again, question=None) == expected
    assert final(fold([(update, time.time()) for update in updates(again)], questions)) == final(expected)


@given(feeds, st.lists(st.sampled_from([0, 0, 1, 20, 31]), min_size=14, max_size=14), st.integers(0, 14))
def test_a_replay_and_the_ledger_give_the_risks_of_an_unbroken_run(questions, updates, events, gaps, cut):
    log = [(update, at(sum(gaps[: n + 1]))) for n, update in enumerate(updates(events))]
    assert with_a_takeover(log, cut, questions) == fold(log, questions)


def log_with_merges(updates, rng):
    """Two ids merged both ways, with what is forwarded put back on the log at random later places."""
    results = [event("A", cdiff_naat="positive", wbc=20), event("B", creatinine=1), event("A", day=1, wbc=25)]
    events = [*results, merge("A", "B", 0), merge("B", "A", 1)]
    rng.shuffle(events)
    patients, pending, log = Patients(), updates([*events, *events[:2]]), []
    while pending:
        log.append((pending.pop(0), at(len(log) / 100)))
        for forward in patients.apply(*log[-1]):
            pending.insert(rng.randint(0, len(pending)), forward)
    return log


@given(st.randoms(use_true_random=False))
def test_a_takeover_at_any_moment_of_a_merge_gives_the_risks_of_an_unbroken_run(questions, updates, rng):
    log = log_with_merges(updates, rng)
    unbroken = fold(log, questions)
    for cut in range(len(log)):
        assert with_a_takeover(log, cut, questions) == unbroken


def test_a_reversed_merge_that_is_sent_again_costs_no_chart_once_the_first_has_left_the_log(questions, updates):
    first = merge("A", "B")
    patients, log = Patients(), []
    for update in (pending := updates([first, merge("B", "A", 1)])):
        pending += patients.apply(update, at(0))
        log.append((update, at(0)))
    later = [
        (update, at(60)) for update in updates([event("A", 60, cdiff_naat="positive"), first, event("A", 60, wbc=20)])
    ]
    risks = with_a_takeover(log + later, len(log) + 2, questions, first_kept=len(log))
    assert risks == fold(log + later, questions)
    assert "severe" in [risk["label"] for risk in risks]


def test_a_risk_is_emitted_for_each_record_that_changes_its_inputs(follow):
    high = event(day=1, wbc=20)
    risks = follow(
        event(wbc=8),
        event(cdiff_naat="positive"),
        event(creatinine=1),
        event(day=0.5, wbc=7),
        event(day=-3, crp=50),
        high,
        high,
        high | {"event_id": "later"},
        event(day=2, wbc=25),
        event(day=2, wbc=None, status="cancelled"),
    )
    assert story(risks) == ["abstained", "non-severe", "severe!", "severe", "severe"]
    assert len({risk["risk_id"] for risk in risks}) == len(risks)


def test_an_alert_notifies_again_only_after_it_was_off(follow):
    opened = event(cdiff_naat="positive", creatinine=1)
    risks = follow(opened, event(wbc=20), event(wbc=20, status="cancelled"), event(day=1, wbc=18))
    assert story(risks) == ["abstained", "severe!", "withdrawn", "severe!"]


def test_a_result_that_is_out_of_date_on_arrival_does_not_notify(follow):
    [risk] = follow(event(cdiff_naat="positive", wbc=20), day=15)
    assert (risk["alert"], risk["notify"]) == (True, False)


def test_an_earlier_positive_moves_the_episode_without_a_second_notification(follow):
    risks = follow(event(day=1, cdiff_naat="positive", wbc=20), event(cdiff_toxin="positive"))
    assert story(risks) == ["severe!", "withdrawn", "severe"]
    assert risks[0]["episode_id"] == risks[1]["episode_id"] != risks[2]["episode_id"]


def test_a_timely_result_announces_an_alert_that_a_stale_one_turned_on(follow):
    assert story(follow(event(cdiff_naat="positive", wbc=20), event(day=13, wbc=30), day=15)) == ["severe", "severe!"]


def test_a_corrected_collection_time_does_not_notify_again(follow):
    test = {"specimen_id": "S1", "cdiff_naat": "positive"}
    risks = follow(event(wbc=20), event(**test), event(day=0.1, status="corrected", **test))
    assert sorted(story(risks)) == ["severe", "severe!", "withdrawn"]


def test_an_episode_is_forgotten_whole_30_days_after_its_last_record(follow):
    follower = Follower()
    follow(event(cdiff_naat="positive", wbc=8), follower=follower)
    follow(event(day=13, crp=9), day=13, follower=follower)
    assert story(follow(event(day=3, creatinine=1), day=42.9, follower=follower)) == ["non-severe"]
    follow(event(day=60, crp=9), day=60, follower=follower)
    assert follow(event(day=4, wbc=30), day=73, follower=follower) == []
    assert follower.patients[Identity("P1", "TEST")].size == 2


def test_what_is_kept_does_not_grow_over_many_windows(follow):
    follower, sizes = Follower(), []
    for day in range(0, 280, 2):
        follow(
            event(f"P{day}", day, cdiff_naat="positive", wbc=20),
            event("chronic", day, wbc=9),
            day=day,
            follower=follower,
        )
        sizes.append(
            sum(chart.size for chart in follower.patients.values()) + len(follower._alerts) + len(follower._cases)
        )
    assert max(sizes[40:]) == min(sizes[40:])


def test_a_chart_past_its_limit_refuses_more(updates, monkeypatch):
    for limit in ("RESULTS_PER_CHART", "VERSIONS_PER_RESULT"):
        monkeypatch.setattr(limits, limit, 2)
    patients = Patients()
    *fitting, last = updates([event(day=day, wbc=5) for day in range(3)])
    for update in fitting:
        patients.apply(update, 0)
    with pytest.raises(Refused, match="one person"):
        patients.apply(last, 0)


def merge(retired, survivor, day=0):
    return event(retired, day, merged_into={"patient_id": survivor})


def test_a_merge_joins_the_charts_and_later_results_follow(score):
    [risk] = score(event("A", cdiff_naat="positive"), event("B", wbc=8), merge("B", "A"), event("B", creatinine=1))
    assert (risk["patient_id"], risk["label"]) == ("A", "non-severe")


def test_a_self_merge_and_a_reversed_merge_make_no_loop(score):
    merges = merge("A", "A"), merge("B", "A", 1), merge("A", "B", 2)
    [risk] = score(event("A", cdiff_naat="positive", creatinine=1), *merges, event("B", wbc=8))
    assert (risk["patient_id"], risk["label"], len(risk["basis"])) == ("B", "non-severe", 3)


def test_a_reversed_merge_moves_nothing_when_it_is_sent_again(updates):
    first = merge("A", "B")
    patients = charted(updates([event("A", wbc=20), first, merge("B", "A", 1)]))
    assert (patients.apply(*updates([first]), 0), list(patients)) == ([], [Identity("A", "TEST")])


def test_a_second_merge_of_one_id_is_refused_and_does_not_split_its_chart(updates):
    events = event("A", cdiff_naat="positive"), merge("A", "B"), merge("A", "C", 1), event("A", wbc=30)
    found = assessed(updates(events))
    assert ([chart.size for chart in found.patients.values()], found.refusals[0].reason) == ([2], "ambiguous")


@given(st.permutations("ABCD"), st.integers(2, 4), st.booleans(), st.randoms(use_true_random=False))
def test_chains_and_loops_of_merges_end_in_one_chart_however_the_partitions_interleave(updates, ids, size, loop, rng):
    ids = ids[:size]
    links = list(zip(ids, ids[1:] + ids[:1] * loop, strict=False))
    events = [merge(*link, rng.randint(0, 1)) for link in links] + [event(id, n, wbc=5) for n, id in enumerate(ids * 2)]
    rng.shuffle(events)
    patients, queues = Patients(), {id: deque(updates(e for e in events if e["patient_id"] == id)) for id in ids}
    for _ in range(500):
        if waiting := [queue for queue in queues.values() if queue]:
            for forward in patients.apply(rng.choice(waiting).popleft(), 0):
                queues[forward.patient.patient_id].append(forward)
    assert not waiting
    assert [chart.size for chart in patients.values()] == [2 * size]
