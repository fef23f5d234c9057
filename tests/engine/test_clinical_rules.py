import pytest

from cdrisk.contracts import limits
from tests.feeds import fold
from tests.support import event


def positive(day=0, **fields):
    return event(day=day, cdiff_naat="positive", **fields)


def lab(analyte, value, unit, **fields):
    return event(results=[{"analyte": analyte, "value": value, "unit": unit}], **fields)


def outcome(risks):
    [risk] = risks
    return risk["label"] or risk["status"]


def has_caveat(risks, words):
    return any(words in caveat for caveat in risks[0]["caveats"])


@pytest.mark.parametrize(
    ("labs", "expected"),
    [
        ({"wbc": 15, "creatinine": 1}, "severe"),
        ({"wbc": 14.999999999, "creatinine": 1.5}, "non-severe"),
        ({"wbc": 5, "creatinine": 1.500000001}, "severe"),
        ({"wbc": 20}, "severe"),
        ({"creatinine": 2}, "severe"),
        ({"wbc": 8}, "abstained"),
        ({}, "abstained"),
        ({"wbc": 20, "creatinine": "haemolysed"}, "severe"),
        ({"wbc": 8, "creatinine": "haemolysed"}, "abstained"),
        ({"wbc": 8, "creatinine": ">1.5"}, "severe"),
        ({"wbc": 8, "creatinine": ">=1.5"}, "abstained"),
        ({"wbc": "<15", "creatinine": "<0.2"}, "non-severe"),
        ({"wbc": "<=15", "creatinine": 1}, "abstained"),
        ({"wbc": ">10", "creatinine": 1}, "abstained"),
    ],
)
def test_idsa_is_either_criterion_and_abstains_where_the_rest_does_not_decide(score, labs, expected):
    assert outcome(score(positive(**labs))) == expected


@pytest.mark.parametrize(
    ("analyte", "value", "unit", "expected"),
    [
        ("wbc", 15000, "/uL", "severe"),
        ("wbc", 14999, "{cells}/uL", "non-severe"),
        ("creatinine", 132.6, "umol/L", "non-severe"),
        ("creatinine", "132.7", "µmol/l", "severe"),
        ("creatinine", 0.1326, "mmol/L", "non-severe"),
    ],
)
def test_thresholds_are_exact_in_every_unit(score, analyte, value, unit, expected):
    assert outcome(score(positive(wbc=5, creatinine=1), lab(analyte, value, unit, day=1))) == expected


@pytest.mark.parametrize(
    ("day", "expected"), [(-2.01, "non-severe"), (-2, "severe"), (14, "severe"), (14.01, "non-severe")]
)
def test_idsa_takes_the_worst_value_from_2_days_before_to_14_after(score, day, expected):
    assert outcome(score(positive(wbc=5, creatinine=1), event(day=day, wbc=20))) == expected


def test_an_unusable_value_does_not_leave_an_older_one_standing(score):
    [risk] = score(positive(wbc=5, creatinine=1), lab("wbc", 30, "bushels", day=1))
    assert (risk["status"], risk["label"], risk["score"], risk["alert"]) == ("abstained", None, None, False)
    assert risk["reason"] == "the WBC of 2 Mar has no unit that can be read"


def test_only_a_dead_letter_that_is_sent_again_replaces_its_unusable_twin(updates, questions):
    strange = lab("wbc", 9, "bushels")
    sent = updates([positive(creatinine=1), strange]) + updates([strange] * 2, units={"bushels": "10*9/L"})
    sent[-1].observations[0].resent_at = 1
    risks = fold([(update, 0) for update in sent], questions)
    assert [risk["label"] for risk in risks if risk["question"] == "idsa-severity"] == [None, None, None, "non-severe"]


@pytest.mark.parametrize("fault", [{"birth_date": ""}, {"reported_at": "2026-03-02T08:00"}, {"note": "redrawn"}])
def test_a_refused_correction_does_not_leave_what_it_corrects_standing(score, fault):
    first, correction = event(specimen_id="S1", wbc=8), event(specimen_id="S1", wbc=28, status="corrected", **fault)
    assert outcome(score(positive(creatinine=1), first, correction)) == "abstained"


def test_a_correction_without_a_birth_date_does_not_make_a_child_an_adult(score):
    first = positive(specimen_id="S1", birth_date="2020-01-01")
    assert outcome(score(first, positive(specimen_id="S1", status="corrected"), event(wbc=20))) == "abstained"


def test_every_unreadable_test_outside_an_episode_is_an_abstention(score):
    risks = score(event(cdiff_naat="?"), positive(5), event(day=16, cdiff_naat="?"), event(day=25, cdiff_naat="?"))
    assert sorted(risk["episode_id"][:10] for risk in risks) == ["2026-03-01", "2026-03-06", "2026-03-26"]


def test_an_overfull_chart_gives_a_small_risk_and_costs_no_other_patient(score, monkeypatch):
    monkeypatch.setattr(limits, "RESULTS_PER_CHART", 300)
    pile = [lab("wbc", 9, "ells", specimen_id=str(n)) for n in range(310)]
    crowded, other = score(positive(), *pile, event("P2", cdiff_naat="positive", wbc=20))
    assert (crowded["status"], len(crowded["basis"]), other["label"]) == ("abstained", 6, "severe")


def test_a_missing_value_is_not_shown_as_a_contribution(score):
    [risk] = score(positive(wbc=30))
    assert risk["contributions"] == [{"feature": "wbc", "value": 30, "effect": 1}]
    assert [item["analyte"] for item in risk["basis"]] == ["cdiff_naat", "wbc"]


def test_positives_within_14_days_of_the_opening_join_and_negatives_close_nothing(score):
    risks = score(positive(0), event(day=3, cdiff_naat="negative"), positive(14), positive(14.5), positive(20))
    assert [risk["episode_id"] for risk in risks] == ["2026-03-01T08:00:00Z", "2026-03-15T20:00:00Z"]


@pytest.mark.parametrize("test", [{"cdiff_gdh": "positive"}, {"cdiff_naat": "negative"}, {"cdiff_027": "positive"}, {}])
def test_only_a_positive_toxin_or_naat_opens_an_episode(score, test):
    assert score(event(wbc=30, **test), question=None) == []


def test_an_unreadable_stool_test_is_an_abstention_and_not_silence(score):
    assert outcome(score(event(wbc=30, cdiff_toxin="equivocal"))) == "abstained"


def test_naat_positive_with_toxin_negative_may_be_colonisation(score):
    assert has_caveat(score(positive(wbc=20, cdiff_toxin="negative")), "colonisation")
    assert not has_caveat(score(positive(wbc=20, cdiff_toxin="positive")), "colonisation")
    assert not has_caveat(score(positive(wbc=20), event(day=9, cdiff_toxin="negative")), "colonisation")


def test_caveats_name_kidney_disease_a_low_count_and_fulminant_disease(score):
    risks = score(positive(wbc=3.9, creatinine=2))
    assert all(has_caveat(risks, words) for words in ("kidney", "below 4", "fulminant"))
    risks = score(positive(wbc=15, creatinine=2))
    assert not any(has_caveat(risks, words) for words in ("kidney", "below 4"))


@pytest.mark.parametrize(("born", "expected"), [("2008-03-01", "severe"), ("2008-03-02", "abstained")])
def test_the_models_are_for_adults(score, born, expected):
    assert outcome(score(positive(wbc=20), event(day=-9, crp=1, birth_date=born))) == expected


FIRST, SECOND = "2026-03-01T10:00:00Z", "2026-03-01T12:00:00Z"


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([{"wbc": 20}, {"wbc": 8, "status": "corrected"}], "non-severe"),
        ([{"wbc": 20, "status": "corrected"}, {"wbc": 20, "status": "cancelled"}], "withdrawn"),
        ([{"wbc": 20}, {"wbc": 8}], "severe"),
        ([{"wbc": 9}, {"wbc": 8}], "abstained"),
        ([{"wbc": 8, "reported_at": SECOND}, {"wbc": 20, "status": "corrected", "reported_at": FIRST}], "severe"),
        ([{"wbc": 20}, {"wbc": "??", "status": "corrected"}], "severe"),
        ([{"wbc": 20}, {"wbc": "TNP", "status": "corrected"}], "withdrawn"),
        ([{"wbc": 8, "reported_at": FIRST}, {"wbc": "TNP", "reported_at": SECOND}], "non-severe"),
        ([{"wbc": 20}, {"wbc": 20}], "severe"),
        ([{"wbc": 20, "reported_at": SECOND}, {"wbc": None, "status": "cancelled", "reported_at": FIRST}], "severe"),
        ([{"wbc": 20, "reported_at": FIRST}, {"wbc": 8, "reported_at": SECOND}], "non-severe"),
        ([{"wbc": 20, "reported_at": SECOND}, {"wbc": None, "status": "cancelled"}], "withdrawn"),
        ([{"wbc": 20, "status": "preliminary"}], "abstained"),
        ([{"wbc": 8}, {"wbc": "??", "status": "corrected"}], "abstained"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_which_version_of_a_result_stands(score, versions, expected, step):
    events = [event(specimen_id="S1", **version) for version in versions]
    assert outcome(score(positive(creatinine=1), *events[::step])) == expected


def test_a_site_may_use_preliminary_results_but_never_over_a_final_one(score):
    early = event(specimen_id="S1", wbc=20, status="preliminary", reported_at=SECOND)
    risks = score(positive(creatinine=1), early, use_preliminary=True)
    assert outcome(risks) == "severe"
    assert has_caveat(risks, "preliminary")
    final = event(specimen_id="S1", wbc=8, reported_at=FIRST)
    assert outcome(score(positive(creatinine=1), early, final, use_preliminary=True)) == "non-severe"


@pytest.mark.parametrize(
    "change", [{"cdiff_naat": None, "status": "cancelled"}, {"cdiff_naat": "negative", "status": "corrected"}]
)
def test_a_risk_is_withdrawn_with_the_test_that_opened_its_episode(score, change):
    assert outcome(score(positive(specimen_id="S1"), event(wbc=20), event(specimen_id="S1", **change))) == "withdrawn"


def test_one_id_under_two_authorities_is_two_patients(score):
    assert outcome(score(positive(), event(wbc=20, authority="ELSEWHERE"))) == "abstained"
