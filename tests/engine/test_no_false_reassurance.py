"""With the shipped models, bad news and doubt never make an answer milder."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.models.registry import Registry
from tests.feeds import made_up_profile, serving
from tests.support import event

pytestmark = pytest.mark.slow

QUESTIONS = ("idsa-severity", "cdi-severity")
ANALYTES = st.sampled_from(["wbc", "creatinine"])
DAYS = st.sampled_from([-2, -1, 0, 0, 0.5, 1, 2, 2.5, 6, 14])
VALUES = {
    "wbc": st.sampled_from([0.5, 3, 4, 6, 8, 11, 14.9, 15, 18, 25, 45, 120]),
    "creatinine": st.sampled_from([0.3, 0.6, 0.8, 1, 1.2, 1.5, 1.6, 2.2, 4, 9]),
}
LAB = ANALYTES.flatmap(lambda analyte: st.tuples(st.just(analyte), DAYS, VALUES[analyte]))
CHARTS = st.lists(LAB, min_size=1, max_size=5)
FACTORS = st.sampled_from([1.01, 1.2, 2, 4])
UNREADABLE = st.sampled_from(
    [{"value": "see note"}, {"unit": "bushels"}, {"unit": None}, {"value": 99999}, {"value": "1-3"}]
)
SEEDS = st.integers(0, 30)

pytestmark = pytest.mark.parametrize("has_profile", [False, True], ids=["labs", "labs and profile"])
many = settings(max_examples=200)


@pytest.fixture(scope="module")
def shipped():
    return serving(Registry())


def results(labs):
    return [event(day=day, specimen_id=f"S{n}", **{analyte: value}) for n, (analyte, day, value) in enumerate(labs)]


def spoilt(one, how):
    return one | {"event_id": event()["event_id"], "results": [one["results"][0] | how]}


@pytest.fixture
def never_milder(score, shipped, has_profile):
    def check(before, after, seed, was_missing=False):
        stool = event(cdiff_naat="positive", **({"profile": made_up_profile(Random(seed))} if has_profile else {}))
        old, new = (
            {risk["question"]: risk for risk in score(stool, *labs, question=None, questions=shipped)}
            for labs in (before, after)
        )
        # A lab that its window lacked brings in a better 30-day model, whose answer then holds.
        for question in QUESTIONS[:1] if was_missing else QUESTIONS:
            was, now = old[question], new[question]
            story = f"{question}: {was['model']['name']} {was['label']}, then {now['model']['name']} {now['label']}"
            assert now["alert"] or not was["alert"], story
            assert was["label"] or now["alert"] or not now["label"], story
        return [new[question] for question in QUESTIONS]

    return check


@many
@given(CHARTS, FACTORS, SEEDS)
def test_a_value_that_is_made_worse(never_milder, labs, factor, seed):
    analyte, day, value = labs[0]
    never_milder(results(labs), results([(analyte, day, value * factor), *labs[1:]]), seed)


@many
@given(CHARTS, DAYS, FACTORS, SEEDS)
def test_a_worse_value_that_is_added(never_milder, labs, day, factor, seed):
    analyte = labs[0][0]
    own = [(when, value) for name, when, value in labs if name == analyte]
    worse = (analyte, day, max(value for _, value in own) * factor)
    was_missing = day <= 2 and all(when > 2 for when, _ in own)
    never_milder(results(labs), results([*labs, worse]), seed, was_missing=was_missing)


@many
@given(CHARTS, DAYS, FACTORS, SEEDS)
def test_a_worse_bound_that_is_added(never_milder, labs, day, factor, seed):
    analyte = labs[0][0]
    own = [(when, value) for name, when, value in labs if name == analyte]
    worse = (analyte, day, f">{max(value for _, value in own) * factor:.2f}")
    was_missing = day <= 2 and all(when > 2 for when, _ in own)
    never_milder(results(labs), results([*labs, worse]), seed, was_missing=was_missing)


@many
@given(CHARTS, LAB, UNREADABLE, SEEDS)
def test_an_unreadable_value_that_is_added(never_milder, labs, lab, how, seed):
    *before, last = results([*labs, lab])
    risks = never_milder(before, [*before, spoilt(last, how)], seed)
    assert all(risk["alert"] or not risk["label"] for risk in risks)


@many
@given(CHARTS, UNREADABLE, SEEDS)
def test_an_unreadable_correction(never_milder, labs, how, seed):
    before = results(labs)
    risks = never_milder(before, [*before, spoilt(before[0], how) | {"status": "corrected"}], seed)
    assert all(risk["alert"] or not risk["label"] for risk in risks)


@many
@given(CHARTS, LAB, SEEDS)
def test_any_value_that_is_added_leaves_the_guidelines_alert(score, shipped, has_profile, labs, lab, seed):
    stool = event(cdiff_naat="positive", **({"profile": made_up_profile(Random(seed))} if has_profile else {}))
    [was], [now] = (score(stool, *results(some), questions=shipped) for some in (labs, [*labs, lab]))
    assert now["alert"] or not was["alert"]
