"""A busy chart is followed by shortcuts, and a file's merges are resolved at once. Neither may change an answer."""

import random
import time

import pytest

from cdrisk.clinical.charts.patients import Patients
from cdrisk.clinical.charts.standing import FEW
from tests.feeds import final, fold, made_up_profile
from tests.support import charted, event


def busy_feed(rng):
    def content():
        kind = rng.choices(["wbc", "creatinine", "profile", "test"], [10, 5, 2, 1])[0]
        if kind == "profile":
            return {"profile": made_up_profile(rng)}
        if kind == "test":
            return {"cdiff_naat": rng.choice(["positive", "negative"])}
        scale = 1 if kind == "wbc" else 0.1
        return {kind: rng.choices([round(rng.uniform(3, 15.3) * scale, 2), "<4", "?"], [60, 1, 1])[0]}

    events = [event(cdiff_naat="positive")]
    for number in range(4 * FEW):
        events.append(event(day=round(rng.uniform(-3, 20), 1), specimen_id=f"S{number}", **content()))
    for sent in rng.sample(events[1:], FEW):
        names = {name: sent[name] for name in ("specimen_id", "collected_at")}
        change = {"status": "corrected", "wbc": rng.choice([5, 22])}
        events.append(
            event(**names, **change) if rng.random() < 0.5 else sent | {"status": "cancelled", "event_id": "x"}
        )
    rng.shuffle(events)
    return events


@pytest.mark.parametrize("seed", range(25))
def test_a_busy_chart_on_the_stream_has_the_answers_of_a_file(score, questions, updates, seed):
    events = busy_feed(random.Random(seed))
    for known in (events[: 2 * FEW], events):
        streamed = fold([(update, time.time()) for update in updates(known)], questions)
        assert final(streamed) == final(score(*known, question=None))


@pytest.mark.parametrize("seed", range(100))
def test_merges_in_a_file_give_the_survivors_that_forwarding_gives(updates, seed):
    rng, ids = random.Random(seed), "ABCDEF"
    merges = [
        event(retired, day, merged_into={"patient_id": rng.choice(ids.replace(retired, ""))})
        for day, retired in enumerate(rng.sample(ids, rng.randint(1, len(ids))))
    ]
    events = [*(event(patient, day=n, wbc=n + 1) for n, patient in enumerate(ids)), *merges]
    rng.shuffle(events)
    patients, pending = Patients(), updates(events)
    for update in pending:
        pending += patients.apply(update, time.time())

    def held(charts):
        return {patient: sorted(one.value for one in chart.history()) for patient, chart in charts.items()}

    assert held(charted(updates(events))) == held(patients)
