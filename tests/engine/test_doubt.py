"""Doubt never clears an alert, and never leaves reassurance standing."""

import re
from datetime import timedelta

import pytest

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.contracts.settings import Settings
from cdrisk.engine.follow import Follower
from cdrisk.models.registry import Registry
from tests.feeds import fold, serving
from tests.support import DAY_0, event
from tests.toy_models import CREATININE, WBC, publish_toy

MILD, GRAVE = {"wbc": 8, "creatinine": 0.9}, {"wbc": 30, "creatinine": 3}
CALM_STOOL = {"method": "16s", "abundances": {"Bacteroides": 900, "Enterococcus": 100}}


def positive(day=0, **fields):
    return event(day=day, cdiff_naat="positive", **fields)


def result(analyte, value, unit=None, day=1, name=None, **fields):
    return event(day=day, results=[{"analyte": analyte, "value": value, "unit": unit, "name": name}], **fields)


def outcomes(risks):
    return [risk["label"] or risk["status"] for risk in risks]


DOUBTS = {
    "unreadable": result("wbc", "see note", "10*9/L"),
    "late and unreadable": result("creatinine", "see note", "mg/dL", day=9),
    "unknown unit": result("wbc", 9, "ells"),
    "slip of unit": result("creatinine", 2.4, "umol/L"),
    "no time": event(wbc=9, collected_at=None),
    "future time": event(day=9000, wbc=9),
    "misspelt field": event(day=1, wbc=9, staus="final"),
    "unknown status": event(day=1, wbc=9, status="done"),
    "unreadable correction": event(specimen_id="B", wbc="?", status="corrected"),
    "correction with a bad time": event(specimen_id="B", wbc=9, status="corrected", collected_at="noon"),
    "correction with no id or time": event(wbc=9, status="corrected", collected_at="noon"),
    "cancellation with no id or time": event(wbc=None, status="cancelled", collected_at="noon"),
    "conflict": event(specimen_id="B", wbc=9),
    "unmapped": result("LEU", 9, "K/uL", name="Leucocytes"),
    "unreadable correction of the test": event(specimen_id="S", cdiff_naat="?", status="corrected"),
}


@pytest.mark.parametrize("doubt", DOUBTS.values(), ids=DOUBTS)
def test_every_kind_of_doubt_withholds_reassurance_and_keeps_an_alert(score, doubt):
    mild, grave = (
        score(positive(specimen_id="S"), event(specimen_id="B", **labs), doubt, question=None) for labs in (MILD, GRAVE)
    )
    assert (outcomes(mild), outcomes(grave)) == (["abstained"] * 2, ["severe", "high"])
    assert all(risk["in_doubt"] for risk in mild + grave)
    assert all("the alert stands" in risk["caveats"][0] for risk in grave)
    jargon = {*Settings.model_fields, "wbc", "cdiff_naat", "fused", "labs"} - {"analytes", "answers", "units", "codes"}
    assert not any(jargon.intersection(re.findall(r"\w+", risk["reason"])) for risk in mild)


def test_every_doubt_has_words(score, questions):
    for doubt in set(Doubt) - {Doubt.INCOMPLETE, Doubt.CHART_FULL, Doubt.UNREADABLE}:
        [risk] = score(positive(**MILD), event(day=1, results=[{"analyte": "wbc", "doubt": doubt}]))
        assert risk["reason"].startswith("the WBC of 2 Mar ")
        assert not risk["reason"].endswith("Mar cannot be read")


def test_a_value_that_was_refused_for_its_time_is_no_doubt_once_it_has_come_with_one(score):
    for ids in ({}, {"specimen_id": "B2"}):
        undated = event(wbc=9, collected_at="2026-03-02T08:00", **ids)
        assert outcomes(score(positive(**MILD), undated)) == ["abstained"]
        assert outcomes(score(positive(**MILD), undated, event(day=1, wbc=9, **ids))) == ["non-severe"]


@pytest.mark.parametrize(
    "words", ["TNP", "QNS", "Hemolyzed", "Specimen haemolysed, recollect", "clotted", "Rejected", "not done", "KEIN"]
)
def test_a_test_that_was_not_performed_is_no_result(score, words):
    site = {"not_performed": ["kein"], "question": None}
    assert outcomes(score(positive(**MILD), event(day=1, creatinine=words), **site)) == ["non-severe", "low"]
    assert score(event(cdiff_naat=words, **GRAVE), **site) == []


@pytest.mark.parametrize("words", ["2.4 hemolyzed", "Positive, toxin not performed"])
def test_a_value_beside_such_a_word_is_a_doubt(score, words):
    assert outcomes(score(positive(**MILD), event(day=1, creatinine=words))) == ["abstained"]


def test_a_test_that_was_not_performed_ends_its_preliminary_value(score):
    early, final = event(specimen_id="B", wbc=8, status="preliminary"), event(specimen_id="B", wbc="clotted")
    assert outcomes(score(positive(creatinine=1), early, final, use_preliminary=True)) == ["abstained"]


@pytest.mark.parametrize(
    ("analyte", "value", "unit", "likely"),
    [
        ("creatinine", 2.4, "umol/L", "mg/dL"),
        ("creatinine", 190, "mg/dL", "µmol/L"),
        ("creatinine", 0.08, "mg/dL", "mmol/L"),
        ("wbc", 18.2, "/uL", "×10⁹/L"),
        ("wbc", 18200, "10*9/L", "/µL"),
    ],
)
def test_a_slip_of_unit_suggests_the_likely_one(score, analyte, value, unit, likely):
    assert f"(it may be in {likely})" in score(positive(**MILD), result(analyte, value, unit))[0]["reason"]


@pytest.mark.parametrize("real", [("wbc", 0.02, "K/uL"), ("wbc", 100, "/uL"), ("creatinine", "<5", "umol/L")])
def test_the_lowest_real_values_are_no_slips(score, real):
    assert outcomes(score(positive(**MILD), result(*real))) == ["non-severe"]


def test_a_full_chart_gives_no_reassurance_on_any_route(score, updates, questions, monkeypatch):
    for limit in ("RESULTS_PER_CHART", "VERSIONS_PER_RESULT"):
        monkeypatch.setattr(limits, limit, 3)
    events = positive(**MILD), event(day=1, wbc=30)
    assert "too many" in score(*events)[0]["reason"]
    risks = fold([(update, 0) for update in updates(events)], questions)
    assert outcomes(risk for risk in risks if risk["question"] == "idsa-severity") == ["non-severe", "abstained"]


def test_results_count_until_14_days_after_the_last_positive_or_the_next_episode(score):
    first = positive(**MILD)
    assert outcomes(score(first, positive(13), event(day=27, wbc=30))) == ["severe"]
    assert outcomes(score(first, positive(13), event(day=27.1, wbc=30))) == ["non-severe"]
    assert outcomes(score(first, positive(13), positive(20), event(day=20, wbc=30))) == ["non-severe", "severe"]
    assert outcomes(score(first, positive(13), positive(20), event(day=19, wbc=30))) == ["severe", "severe"]


def test_a_lengthened_episode_is_forgotten_as_a_whole(updates, questions):
    days = {0: positive(**MILD), 13: positive(13), 26: event(day=26, wbc=9), 50: event(day=26.5, wbc=30)}
    log = [(*updates([one]), (DAY_0 + timedelta(days=day)).timestamp()) for day, one in days.items()]
    assert "severe" in outcomes(fold(log, questions))


def test_a_result_does_not_outlive_its_cancellation(updates, questions):
    cancellation, late = event(order_id="O", status="cancelled"), event(order_id="O", wbc=30)
    log = [(*updates([one]), day * 86400) for day, one in {0: cancellation, 5: late, 32: positive()}.items()]
    assert "severe" not in outcomes(fold(log, questions, Follower()))


def test_the_basis_shows_every_test_of_the_episode(score):
    tests = positive(cdiff_toxin="negative"), event(day=9, cdiff_toxin="positive", cdiff_gdh="positive")
    [risk] = score(*tests, event(day=-3, cdiff_naat="negative"), event(wbc=30))
    assert [item["value"] for item in risk["basis"]] == ["positive", "negative", "positive", "positive", 30]


@pytest.mark.parametrize(
    ("first", "repeat", "expected"),
    [
        ("Invalid", event(day=1, cdiff_naat="negative"), []),
        ("Indeterminate", positive(1, wbc=30), ["severe"]),
        ("Invalid", event(day=15, cdiff_naat="negative"), ["abstained"]),
        ("Invalid", event(cdiff_toxin="negative"), ["abstained"]),
        ("Invalid", event(day=1, cdiff_naat="TNP"), ["abstained"]),
        ("POZ", event(day=1, cdiff_naat="negative"), ["abstained"]),
    ],
)
def test_only_a_valid_repeat_closes_the_question_of_an_invalid_test(score, first, repeat, expected):
    assert outcomes(score(event(cdiff_naat=first), repeat)) == expected


def test_an_unreadable_test_that_may_have_lengthened_an_episode_matters_only_with_worse_results(score):
    events = positive(**MILD), event(day=13, cdiff_naat="?")
    assert outcomes(score(*events)) == ["non-severe"]
    [risk] = score(*events, event(day=20, wbc=30))
    assert "the WBC of 30 ×10⁹/L on 21 Mar" in risk["reason"]


def test_a_worse_result_that_the_model_left_out_is_named_and_may_withhold(score):
    [late] = score(positive(**MILD), event(day=3, wbc=42), question="toy")
    assert late["status"] == "abstained"
    assert late["reason"].startswith("the WBC of 42 ×10⁹/L on 4 Mar is in the severe range")
    [holds] = score(positive(**MILD), event(day=3, wbc=16), question="toy")
    assert (holds["label"], holds["score"]) == ("low", 0.25)
    assert "the WBC of 16 ×10⁹/L on 4 Mar" in holds["caveats"][0]


def test_a_model_that_takes_only_a_profile_does_not_reassure_beside_a_high_count(score):
    assert outcomes(score(positive(wbc=14, profile=CALM_STOOL), question="toy")) == ["low"]
    [risk] = score(positive(wbc=15, profile=CALM_STOOL), question="toy")
    assert "WBC of 15" in risk["reason"]
    assert "needs a creatinine" in risk["reason"]


def test_a_missing_lab_never_reassures_even_where_it_could_not_change_the_label(score, tmp_path):
    registry = Registry(tmp_path)
    publish_toy(registry, "toy", [WBC, CREATININE], [0.02, 0], monotone=True)
    query = {"question": "toy", "questions": serving(registry)}
    assert [outcomes(score(positive(wbc=wbc), **query)) for wbc in (5, 30)] == [["abstained"], ["high"]]


def test_a_bound_beyond_the_range_that_a_model_holds_is_scored_as_a_value(score):
    query = {"question": "cdi-severity", "questions": serving(Registry())}
    bound, value = (score(positive(wbc=12, creatinine=one), **query)[0] for one in (">15", 20))
    assert bound["probability"] == value["probability"] > 0.1


def test_a_low_count_anywhere_in_the_episode_is_named_even_without_a_label(score):
    for labs in (MILD, {"wbc": 11}):
        for risk in score(positive(**labs), event(day=2, wbc=0.8), question=None):
            assert "the WBC of 0.8 ×10⁹/L on 3 Mar is below 4" in risk["caveats"][0]


def test_an_answer_says_which_peaks_it_used_and_which_markers_nobody_did(score):
    [risk] = score(positive(**MILD), event(day=1, crp=90), result("il6", 50, "pg/mL"), event(day=-5, crp=1))
    assert "uses the peak WBC and creatinine between 27 Feb and 15 Mar, not the latest" in risk["caveats"]
    assert "charted, but used by no active model: CRP and IL-6" in risk["caveats"]


@pytest.mark.parametrize(("unresolved", "expected"), [(0, "low"), (100, "low"), (600, "abstained")])
def test_a_model_abstains_where_an_unresolved_family_would_change_its_label(score, tmp_path, unresolved, expected):
    registry = Registry(tmp_path)
    publish_toy(registry, "toy", [ProfileInput(taxa=("Bacteroides", "Clostridioides"), min_coverage=0.1)], [0, 1])
    abundances = {"Bacteroides": 500, "f__Peptostreptococcaceae": unresolved}
    stool = positive(profile={"method": "16s", "abundances": abundances})
    assert outcomes(score(stool, question="toy", questions=serving(registry))) == [expected]


@pytest.mark.parametrize(
    ("taxa", "sent"),
    [
        (("Bacteroides", "Peptostreptococcaceae_unclassified"), "Clostridioides"),
        (("Bacteroides", "Enterococcus_H"), "g__Enterococcus_H_360604"),
    ],
    ids=["from an older database", "from before names were pooled"],
)
def test_a_model_finds_a_taxon_under_the_name_that_it_learnt(score, tmp_path, taxa, sent):
    registry = Registry(tmp_path)
    publish_toy(registry, "toy", [ProfileInput(taxa=taxa)], [0, 1])
    stool = positive(profile={"method": "16s", "abundances": {"Bacteroides": 400, sent: 600}})
    assert score(stool, question="toy", questions=serving(registry))[0]["score"] == 0.6
