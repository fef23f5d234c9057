"""Facts about the patient, as a model's inputs."""

import pytest

from cdrisk.contracts.inputs import ContextInput
from tests.inputs.patients import MINUTE, SOON, lab, values_of
from tests.support import event
from tests.toy_models import WBC

AGE, MALE, DIALYSIS, RECURRENT = (ContextInput(fact=fact) for fact in ("age", "male", "dialysis", "recurrent"))
TOXIN = ContextInput(fact="toxin_positive", hours_before=0, hours_after=24)


@pytest.mark.parametrize(("born", "age"), [("1956-03-01", 70), ("1956-03-02", 69)])
def test_age_is_in_whole_years_at_the_opening_test(toy, born, age):
    assert values_of(toy({AGE: 0.001})(lab("wbc", 8, 5, birth_date=born))) == {"age": age}


@pytest.mark.parametrize("fields", [{}, {"birth_date": "1900-01-01"}])
def test_without_a_real_date_of_birth_a_model_asks_for_one(toy, fields):
    assert toy({AGE: 0.001})(lab("wbc", 8, **fields)).reason == "needs the patient's date of birth"


def test_sex_is_one_for_male_and_zero_for_female_and_is_never_guessed(toy):
    score = toy({MALE: 0.1})
    assert [values_of(score(event(sex=sex))) for sex in ("male", "female")] == [{"male": 1}, {"male": 0}]
    assert score().reason == score(event(sex="other")).reason == "needs the patient's sex, as female or male"


def test_dialysis_is_zero_unless_the_chart_shows_it(toy):
    score = toy({DIALYSIS: 0.1})
    assert values_of(score()) == values_of(score(event(dialysis=False))) == {"dialysis": 0}
    assert values_of(score(event(day=-3, dialysis=True))) == {"dialysis": 1}


@pytest.mark.parametrize(
    ("day", "answer", "recurrent"),
    [(-15, "positive", 1), (-56, "positive", 1), (-56 - MINUTE, "positive", 0), (-20, "negative", 0)],
)
def test_an_earlier_episode_counts_for_eight_weeks(toy, day, answer, recurrent):
    assert values_of(toy({RECURRENT: 0.1})(event(day=day, cdiff_toxin=answer))) == {"recurrent": recurrent}


@pytest.mark.parametrize(
    ("toxins", "value"),
    [({0.5: "negative"}, 0), ({0.5: "negative", 1: "positive"}, 1), ({0.5: "negative", 1 + MINUTE: "positive"}, 0)],
)
def test_one_positive_toxin_within_the_window_is_enough(toy, toxins, value):
    events = (event(day=day, cdiff_toxin=answer) for day, answer in toxins.items())
    assert values_of(toy({TOXIN: 0.1})(*events)) == {"toxin_positive": value}


def test_a_toxin_that_is_missing_or_in_doubt_is_not_taken_for_negative(toy):
    score = toy({TOXIN: 0.6})
    assert score(known_at=SOON).reason == "needs a toxin taken between 1 Mar and 2 Mar"
    risk = score(event(day=0.2, cdiff_toxin="negative"), event(day=0.5, cdiff_toxin="equivocal"))
    assert (risk.status, risk.in_doubt) == ("abstained", True)


def test_facts_hold_at_both_ends_of_a_lab_that_is_a_bound(toy):
    score = toy({AGE: 0.005, WBC: 0.01}, monotone=True)
    young, old = (score(lab("wbc", "<10", birth_date=born)) for born in ("1996-01-01", "1936-01-01"))
    assert (young.label, young.score) == ("low", 0.15)
    assert old.reason == "needs an exact value for the WBC of <10 ×10⁹/L on 1 Mar"
