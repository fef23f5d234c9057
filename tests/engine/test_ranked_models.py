import gc
import sys
from datetime import timedelta

import pytest

from cdrisk.contracts.site import Site
from cdrisk.engine.questions import Question, arrange
from cdrisk.models.registry import Registry
from tests.feeds import serving
from tests.support import DAY_0, event
from tests.toy_models import STOOL, WBC, publish_toy

POSITIVE, LABS = event(cdiff_toxin="positive"), event(wbc=10, creatinine=1)


def profile(day=0, method="16s", **abundances):
    return event(
        day=day, profile={"method": method, "abundances": abundances or {"Bacteroides": 250, "Enterococcus": 750}}
    )


@pytest.mark.parametrize(
    ("events", "model", "probability"),
    [([LABS, profile()], "fused", 0.45), ([LABS], "labs", 0.3), ([profile()], "stool", 0.7)],
)
def test_the_first_model_that_does_not_abstain_answers(score, events, model, probability):
    [risk] = score(POSITIVE, *events, question="toy")
    assert (risk["model"]["name"], risk["probability"]) == (model, pytest.approx(probability))
    assert sum(item["effect"] for item in risk["contributions"]) == pytest.approx(probability)


def test_a_site_can_change_the_ranks(score, toys):
    [risk] = score(POSITIVE, LABS, profile(), question="toy", questions=serving(toys, stool=0))
    assert risk["model"]["name"] == "stool"


def test_an_abstention_says_the_least_that_would_do_and_when_it_is_too_late(score):
    def reason(*events, day, **site):
        return score(POSITIVE, *events, question="toy", now=DAY_0 + timedelta(days=day), **site)[0]["reason"]

    assert reason(day=1) == "needs a WBC and a creatinine taken between 27 Feb and 3 Mar"
    assert reason(event(wbc=9), day=2) == "needs a creatinine taken between 27 Feb and 3 Mar"
    assert reason(event(wbc=9), day=2.1).endswith("3 Mar, and that window has closed")


def test_days_in_a_reason_are_the_sites_own(score, toys):
    questions = arrange(toys.serving(), {}, Site(timezone="Pacific/Honolulu"))
    assert "between 26 Feb and 2 Mar" in score(POSITIVE, question="toy", questions=questions)[0]["reason"]


def test_the_nearest_profile_within_two_days_is_taken(score):
    [risk] = score(POSITIVE, profile(-1.5, Enterococcus=900), profile(1, Bacteroides=900), question="toy")
    assert risk["score"] == pytest.approx(0.1)
    assert score(POSITIVE, profile(2.1), question="toy")[0]["status"] == "abstained"


def test_the_answer_is_provisional_until_the_labs_of_day_2(score):
    def is_provisional(*events):
        return "provisional: no labs from day 2 yet" in score(POSITIVE, LABS, *events, question="toy")[0]["caveats"]

    assert is_provisional(event(day=1, wbc=5, creatinine=1))
    assert not is_provisional(event(day=2, wbc=5, creatinine=1))


@pytest.mark.parametrize(
    "abundances",
    [
        {"Bacteroides": 2500, "Enterococcus": 7500},
        {"Bacteroides": 25, "Enterococcus": 75},
        {"K__BACTERIA;G__BACTEROIDES": 250, "bacteria;firmicutes;bacilli;lactobacillales;x;enterococcus": 750},
        {"Phocaeicola": 0.125, "bacteroides": 0.125, "Enterococcus faecium": 0.75},
        {"k__Bacteria": 100.0, "k__Bacteria|g__Bacteroides": 25.0, "k__Bacteria|g__Enterococcus": 75.0},
        {"Bacteroides": 250, "Enterococcus": 750, "Blautia": 300},
    ],
)
def test_a_profile_scores_alike_at_any_depth_and_in_any_spelling(score, abundances):
    assert score(POSITIVE, profile(**abundances), question="toy")[0]["score"] == pytest.approx(0.7, abs=1e-12)


@pytest.mark.parametrize(
    ("stool", "why"),
    [
        (profile(Bacteroides=0), "empty"),
        (profile(Bacteroides=300), "too few reads"),
        (profile(Bacteroides=300, Blautia=700), "too little of the profile is known"),
        (profile(Otu0001=900), "too little of the profile is known"),
        (profile(Bacteroides=-1), "cannot be read"),
        (profile(Bacteroides=1.7976931348623157e308, Blautia=9e291, Dorea=9e291), "cannot be read"),
        (profile(Bacteroides="many"), "empty"),
    ],
)
def test_an_unfit_profile_is_an_abstention(score, stool, why):
    [risk] = score(POSITIVE, stool, question="toy")
    assert risk["status"] == "abstained"
    assert why in risk["reason"]


def test_a_model_says_which_profile_it_takes(score, toys):
    stool = [Question([toys.load("stool", "1")], Site())]
    [risk] = score(POSITIVE, profile(method="shotgun"), question="toy", questions=stool)
    assert risk["reason"] == "needs a stool profile by 16S taken between 27 Feb and 3 Mar"


def test_a_bound_is_not_taken_for_a_value_unless_the_model_was_trained_so(score, tmp_path):
    registry = Registry(tmp_path)
    publish_toy(registry, "exact", [WBC], [0.01])
    [risk] = score(POSITIVE, event(wbc=">5"), question="toy", questions=serving(registry))
    assert "needs an exact value for the WBC of >5 ×10⁹/L on 1 Mar" in risk["reason"]
    publish_toy(registry, "limit", [WBC.model_copy(update={"censored": "limit"})], [0.01], rank=0)
    [risk] = score(POSITIVE, event(wbc=">50"), question="toy", questions=serving(registry))
    assert (risk["score"], risk["probability"], risk["basis"][1]["comparator"]) == (0.5, None, ">")


def test_a_model_that_throws_on_one_patient_still_answers_for_the_others(score, tmp_path):
    registry = Registry(tmp_path)
    publish_toy(registry, "fragile", [WBC], [0.01], throws_from=50)
    events = [event(f"P{wbc}", cdiff_naat="positive", wbc=wbc) for wbc in (10, 20, 60)]
    risks = score(*events, question="toy", questions=serving(registry))
    assert [risk["score"] for risk in risks] == [0.1, 0.2, None]
    assert risks[2]["reason"] == "the model failed on this input"


def test_a_profile_question_shows_the_test_beside_it_whatever_its_result(score, tmp_path):
    registry = Registry(tmp_path)
    publish_toy(registry, "diagnosis", [STOOL], [0.1, 0.9], applies="tested-profile")
    query = {"question": "toy", "questions": serving(registry)}
    assert score(profile(), event(day=3, cdiff_naat="negative"), **query) == []
    [risk] = score(profile(), event(day=1, cdiff_naat="negative"), **query)
    assert [(item["analyte"], item["value"]) for item in risk["basis"]] == [
        ("cdiff_naat", "negative"),
        ("profile", "16s"),
    ]


def test_a_model_asked_by_name_says_why_its_question_does_not_apply(score, toys):
    [risk] = score(LABS, question="toy", questions=[Question([toys.load("labs", "1")], Site(), insists=True)])
    assert (risk["status"], risk["reason"]) == ("abstained", "needs a positive C. difficile toxin or NAAT result")


def test_patients_who_share_a_batch_get_the_answers_that_each_gets_alone(score):
    kinds = [
        [LABS, profile()],
        [profile(Bacteroides=300)],
        [event(wbc=">10", creatinine=1), profile(Enterococcus=900)],
        [LABS | {"birth_date": "2020-01-01"}],
        [LABS, profile(Bacteroides=9)],
        [profile(Blautia=100, Bacteroides=800)],
        [],
    ]
    charts = [[one | {"patient_id": f"P{n}"} for one in (POSITIVE, *events)] for n, events in enumerate(kinds)]
    alone = [risk for chart in charts for risk in score(*chart, question="toy")]
    assert score(*(one for chart in charts for one in chart), question="toy") == alone
    assert {risk["model"]["name"] for risk in alone if risk["label"]} == {"fused", "labs", "stool"}


@pytest.mark.slow
def test_a_batch_in_which_a_model_throws_leaves_nothing_in_memory(score, tmp_path):
    """Asks and charts are hidden from the collector, so a cycle through one would last for ever."""
    registry = Registry(tmp_path)
    publish_toy(registry, "toy", [WBC], [0.02], throws_from=100, no_calls={"low": "no call"})
    questions = serving(registry)
    events = [event(f"P{n}", cdiff_naat="positive", wbc=5 if n else 200) for n in range(50)]
    blocks = []
    for _ in range(12):
        assert len({risk["reason"] for risk in score(*events, question="toy", questions=questions)}) == 2
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[-1] - blocks[1] < 2_000
