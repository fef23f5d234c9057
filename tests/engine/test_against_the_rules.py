"""The engine against a naive reading of the manual, on generated histories."""

import json
from collections import Counter
from datetime import datetime, timedelta
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine import naive_idsa
from tests.support import DAY_0, event

VALUES = {
    "wbc": [5, 7, 9, 14.9] * 5 + [15, 22, "<15", ">20", ">10", "??", "TNP", "QNS"],
    "creatinine": [0.6, 0.9, 1.2, 1.5] * 5 + [1.51, 3, "<0.2", ">1.5", ">=1.5", "??", "TNP", "haemolysed"],
    "cdiff_naat": ["positive"] * 6 + ["negative", "negative", "invalid", "invalid", "??", "TNP"],
}
VALUES["cdiff_toxin"] = VALUES["cdiff_naat"]
CHANGES = ["repeat", "resend", "preliminary", "correct", "correct", "move", "cancel", "cancel order"]
RULES = {
    "severe",
    "non-severe",
    "no label",
    "an open question",
    "a correction stands",
    "a correction moves the only draw",
    "a correction fits none of several draws",
    "the last report stands",
    "the last known value stands",
    "versions tie",
    "corrected to not performed",
    "a correction supplies a draw's first value",
    "a result is cancelled",
    "an order is cancelled",
    "a version outlives a cancellation",
    "a cancellation may be about another draw",
    "a valid repeat closes a question",
    "a later positive lengthens an episode",
    "the next episode ends one",
    "an alert stands in doubt",
    "a lab is missing",
    "a doubt withholds",
    "a bound leaves it open",
    "the opening test is in doubt",
    "an unclear test may have lengthened the episode",
}


def order(rng, number, analytes, days):
    """The draws of one order, and some of what a lab later says about them."""

    def version(day, status, names, valued=True):
        values = {name: rng.choice(VALUES[name]) if valued else None for name in names}
        made = event(day=day or 0, order_id=number, status=status, **values)
        if day is None:
            del made["collected_at"]
        if rng.random() < 0.7:
            made["reported_at"] = (DAY_0 + timedelta(days=45, hours=rng.randrange(4))).isoformat()
        return made

    events = [version(day, "final", analytes) for day in days]
    changes = [rng.choice(CHANGES) for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 3]))]
    for change in changes:
        day, names = rng.choice(days), [rng.choice(analytes)]
        if change == "resend":
            events.append(rng.choice(events) | {"event_id": event()["event_id"]})
        elif change == "move":
            events.append(version(days[0] + 0.5, "corrected", names))
        elif change == "cancel":
            events.append(version(rng.choice([day, day, None]), "cancelled", names, valued=False))
        elif change == "cancel order":
            events.append(version(rng.choice([day, day + 1 / 48, day - 0.25, None]), "cancelled", []))
        else:
            events.append(version(day, {"repeat": "final", "correct": "corrected"}.get(change, change), names))
    # The rules do not say which collection time stands where two corrections tie and differ only in that.
    fixes = [one for one in events if one["status"] == "corrected"]
    twins = [b for a in fixes for b in fixes if a["results"] == b["results"] and a["collected_at"] < b["collected_at"]]
    return [one for one in events if one not in twins]


def history(rng):
    days = [rng.randrange(40) for _ in range(rng.randint(1, 5))]
    days += [days[0] + rng.randint(1, 14)] * rng.randrange(2)
    events = [one for n, day in enumerate(days) for one in order(rng, f"S{n}", [rng.choice(naive_idsa.STOOL)], [day])]
    for n in range(rng.randint(1, 5)):
        first = rng.choice(days) + rng.choice([-3, -2, 0, 0, 1, 1, 7, 12, 13, 14, 15])
        analytes = rng.choice([["wbc", "creatinine"]] * 3 + [["wbc"], ["creatinine"]])
        events += order(rng, f"B{n}", analytes, range(first, first + rng.choice([1, 1, 2, 3])))
    return events


def disagreement(score, events, used):
    labels, questions = naive_idsa.answers(events, used)
    risks = {datetime.fromisoformat(risk["episode_id"]): risk for risk in score(*events)}
    found = {opened: risks[opened]["label"] if opened in risks else "silence" for opened in labels}
    others = {at: risk for at, risk in risks.items() if at not in labels and risk["status"] != "withdrawn"}
    if found != labels:
        return f"The rules give {labels}, and the engine {found}."
    # Unclear tests may share a question, as positives share an episode.
    pairs = [(at, test) for at in others for test in questions if at <= test <= at + timedelta(days=14)]
    asked = {at for at, _ in pairs if others[at]["status"] == "abstained"}
    if asked != set(others) or {test for _, test in pairs} != questions:
        return f"The rules leave open {questions}, and the engine {list(others)}."
    return None


def shortest(score, events):
    for n in range(len(events)):
        if disagreement(score, fewer := events[:n] + events[n + 1 :], set()):
            return shortest(score, fewer)
    return events


@pytest.mark.slow
def test_the_engine_agrees_with_the_rules_and_every_rule_is_reached(score):
    reached = Counter()

    @settings(max_examples=2000)
    @given(st.integers(0, 2**32))
    def agree(seed):
        rng, used = Random(seed), set()
        events = history(rng)
        rng.shuffle(events)
        if disagreement(score, events, used):
            events = shortest(score, events)
            raise AssertionError("\n".join([disagreement(score, events, set()), *map(json.dumps, events)]))
        reached.update(used)

    agree()
    assert {rule for rule in RULES if not reached[rule]} == set()


@pytest.mark.parametrize("first", [{"wbc": "TNP"}, {"wbc": 8, "status": "preliminary"}])
def test_a_correction_of_a_draw_that_had_no_final_value_leaves_the_other_draw_alone(score, first):
    today = [event(day=1, order_id="B", **first), event(day=1, order_id="B", wbc=9, status="corrected")]
    [risk] = score(event(cdiff_naat="positive", creatinine=1), event(order_id="B", wbc=30), *today)
    assert risk["label"] == "severe"


@pytest.mark.parametrize("text", ["Critical value phoned, redraw requested", "Hemolyzed: interpret with caution"])
def test_a_remark_sent_as_a_correction_clears_no_alert(score, text):
    versions = event(order_id="B", creatinine=4), event(order_id="B", creatinine=text, status="corrected")
    [risk] = score(event(day=-1, cdiff_naat="positive", wbc=7, creatinine=1), *versions)
    assert risk["label"] == "severe"


def test_an_invalid_test_that_asks_for_a_new_stool_still_raises_a_question(score):
    assert [risk["status"] for risk in score(event(cdiff_naat="Invalid, please recollect"))] == ["abstained"]
