"""A creatinine over its baseline: the lowest of the last 7 days or the median of days 8 to 60, whichever is lower."""

import pytest

from cdrisk.contracts.inputs import LabInput
from tests.inputs.patients import MINUTE, SOON, lab, values_of

RATIO = LabInput(analyte="creatinine", unit="mg/dL", pick="peak", ratio_to_baseline=True)
NEEDS_BASELINE = "needs a baseline creatinine taken between 31 Dec and 27 Feb"

# Each has the earlier results by days before the opening test, and the ratio of a creatinine of 2.4.
BASELINES = {
    "the lowest of the week": ({3: 1.2, 5: 0.8, 7: 1.0}, 3),
    "the median of the older": ({10: 0.6, 20: 1.2, 30: 2.0}, 2),
    "the mean of the middle two": ({10: 0.5, 20: 1.0, 30: 1.4, 40: 3.0}, 2),
    "the median where it is lower": ({3: 1.2, 10: 0.6, 20: 0.8, 30: 2.0}, 3),
    "the week's lowest where it is lower": ({3: 0.6, 10: 1.0, 20: 1.2, 30: 2.0}, 4),
    "48 hours before is the episode's": ({2: 0.6, 5: 1.2}, 2),
    "a minute earlier is not": ({2 + MINUTE: 0.6, 5: 1.2}, 4),
    "a minute under 8 days is of the week": ({8 - MINUTE: 0.6, 20: 1.2, 30: 1.6}, 4),
    "8 days is of the older": ({8: 0.6, 20: 1.2, 30: 1.6}, 2),
    "60 days counts": ({60: 0.6, 5: 1.2}, 4),
    "a minute more does not": ({60 + MINUTE: 0.6, 5: 1.2}, 2),
}


def creatinines(now, earlier):
    return [lab("creatinine", now), *(lab("creatinine", value, -days) for days, value in earlier.items())]


@pytest.mark.parametrize(("earlier", "ratio"), BASELINES.values(), ids=BASELINES)
def test_the_baseline_follows_the_nhs_rule(toy, earlier, ratio):
    assert values_of(toy({RATIO: 0.1})(*creatinines(2.4, earlier))) == {"creatinine_ratio": ratio}


def test_a_ratio_is_exact_whatever_the_floats_and_the_units(toy):
    score = toy({RATIO: 0.1})
    assert 1.05 / 0.7 != 1.5
    assert values_of(score(*creatinines(1.05, {5: 0.7}))) == {"creatinine_ratio": 1.5}
    in_si = lab("creatinine", 93, unit="umol/L"), lab("creatinine", 62, -5, unit="umol/L")
    assert values_of(score(*in_si))["creatinine_ratio"] == 1.5


def test_the_basis_shows_the_result_and_its_baseline(toy):
    risk = toy({RATIO: 0.1})(*creatinines(2.4, {3: 1.2, 5: 0.8}))
    assert [one.value for one in risk.basis if one.analyte == "creatinine"] == [2.4, 0.8]
    assert "the baseline is from the creatinine of 0.8 mg/dL on 24 Feb" in risk.caveats


def test_a_high_baseline_is_not_taken_for_a_raised_creatinine(toy):
    risk = toy({RATIO: 0.1}, caveat_rules=["creatinine-alone"])(*creatinines(1.0, {5: 2.0}))
    assert (values_of(risk), any("creatinine alone" in one for one in risk.caveats)) == (
        {"creatinine_ratio": 0.5},
        False,
    )


def test_an_abstention_asks_for_whichever_of_the_two_is_lacking(toy):
    score, needs_result = toy({RATIO: 0.1}), "needs a creatinine taken between 27 Feb and 3 Mar"
    assert score(*creatinines(1.0, {1: 0.9, 61: 0.9})).reason == NEEDS_BASELINE
    assert score(lab("creatinine", 0.9, -5), known_at=SOON).reason == needs_result
    assert score(known_at=SOON).reason == f"{NEEDS_BASELINE}; {needs_result}"


def test_a_baseline_that_is_a_bound_gives_only_the_least_that_the_ratio_is(toy):
    score = toy({RATIO: 0.25}, monotone=True)
    open_ended, high = (score(*creatinines(now, {5: "<0.2"})) for now in (0.3, 0.4))
    assert open_ended.reason == "needs an exact value for the creatinine of <0.2 mg/dL on 24 Feb"
    assert (high.label, high.score) == ("high", 0.5)


def test_a_baseline_in_doubt_withholds_reassurance(toy):
    risk = toy({RATIO: 0.1})(*creatinines(1.0, {5: 1.0}), lab("creatinine", 0.4, -4, unit="furlongs"))
    assert (risk.status, risk.reason) == ("abstained", "the creatinine of 25 Feb has no unit that can be read")
