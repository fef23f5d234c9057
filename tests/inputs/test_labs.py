"""Each lab input has its own window and pick."""

import pytest
from pydantic import ValidationError

from cdrisk.contracts.inputs import ContextInput, LabInput
from tests.inputs.patients import MINUTE, SOON, lab, values_of
from tests.toy_models import WBC

LOWEST = LabInput(analyte="wbc", unit="10*9/L", pick="lowest")
PRESSURE = LabInput(analyte="systolic_bp", unit="mm[Hg]", pick="lowest", hours_before=6, hours_after=24)


def test_one_analyte_gives_its_peak_its_lowest_and_its_nearest_each_in_its_own_window(toy):
    early = LabInput(analyte="wbc", unit="10*9/L", name="wbc_early", hours_before=120, hours_after=0)
    score = toy({WBC: 0.02, LOWEST: -0.01, early: 0.001})
    risk = score(*(lab("wbc", value, day) for value, day in ((1, -4), (9, -1), (30, 1), (3, 2), (50, 3))))
    assert values_of(risk) == {"wbc": 30, "wbc_lowest": 3, "wbc_early": 9}
    assert risk.score == pytest.approx(0.6 - 0.03 + 0.009)


@pytest.mark.parametrize("order", [1, -1])
def test_a_high_count_that_one_of_two_inputs_took_is_not_left_out(toy, order):
    early = LabInput(analyte="wbc", unit="10*9/L", name="wbc_early", hours_after=0)
    risk = toy(dict([(WBC, 0.001), (early, 0.001)][::order]))(lab("wbc", 9, -1), lab("wbc", 30, 1))
    assert values_of(risk) == {"wbc": 30, "wbc_early": 9}
    assert not any("leaves that out" in caveat for caveat in risk.caveats)


@pytest.mark.parametrize(("day", "lowest"), [(-0.25 - MINUTE, 120), (-0.25, 80), (1, 80), (1 + MINUTE, 120)])
def test_a_window_includes_both_of_its_ends(toy, day, lowest):
    risk = toy({PRESSURE: 0.001})(lab("systolic_bp", 120), lab("systolic_bp", 80, day))
    assert values_of(risk) == {"systolic_bp_lowest": lowest}


def test_a_cancelled_result_is_not_the_lowest(toy):
    wrong = {"day": 1, "specimen_id": "S1"}
    events = lab("wbc", 8), lab("wbc", 2, **wrong), lab("wbc", 2, status="cancelled", **wrong)
    assert values_of(toy({LOWEST: 0.01})(*events)) == {"wbc_lowest": 8}


@pytest.mark.parametrize("bound", ["<0.2", "<10"])
def test_a_bound_that_may_be_the_lowest_needs_an_exact_value(toy, bound):
    risk = toy({LOWEST: -0.01})(lab("wbc", 8), lab("wbc", bound, 1))
    assert (risk.status, risk.reason) == ("abstained", f"needs an exact value for the WBC of {bound} ×10⁹/L on 2 Mar")


def test_a_bound_that_cannot_be_the_lowest_is_passed_over(toy):
    risk = toy({PRESSURE: 0.001})(lab("systolic_bp", 90), lab("systolic_bp", ">250", 1))
    assert values_of(risk) == {"systolic_bp_lowest": 90}


@pytest.mark.parametrize("option", [{"censored": "limit"}, {"held_within": (0.5, 40)}])
def test_a_low_bound_is_taken_at_its_limit_by_a_model_that_allows_it(toy, option):
    risk = toy({LOWEST.model_copy(update=option): 0.01})(lab("wbc", 8), lab("wbc", "<0.2", 1))
    assert values_of(risk) == {"wbc_lowest": 0.2}


def test_a_monotone_model_answers_on_a_low_bound_only_where_both_ends_agree(toy):
    score = toy({LOWEST: 0.1}, monotone=True)
    assert (score(lab("wbc", "<0.2")).label, score(lab("wbc", "<10")).status) == ("low", "abstained")


def test_a_result_in_doubt_withholds_reassurance_and_leaves_an_alert(toy):
    score, unreadable = toy({PRESSURE: 0.005}), lab("systolic_bp", 70, 0.5, unit="furlongs")
    calm, alerting = score(lab("systolic_bp", 90), unreadable), score(lab("systolic_bp", 110), unreadable)
    assert (calm.status, calm.reason) == ("abstained", "the systolic pressure of 1 Mar has no unit that can be read")
    assert (alerting.label, alerting.in_doubt) == ("high", True)


def test_an_abstention_asks_once_for_each_analyte_and_window(toy):
    assert toy({WBC: 0.01, LOWEST: 0.01, PRESSURE: 0.001})(known_at=SOON).reason == (
        "needs a WBC taken between 27 Feb and 3 Mar; needs a systolic pressure taken between 1 Mar and 2 Mar"
    )


@pytest.mark.parametrize(
    ("inputs", "name"),
    [
        ([WBC, LabInput(analyte="wbc", unit="10*9/L")], "wbc"),
        ([ContextInput(fact="age"), LabInput(analyte="wbc", unit="10*9/L", name="age")], "age"),
    ],
)
def test_a_manifest_with_two_features_of_one_name_is_refused(toy, inputs, name):
    with pytest.raises(ValidationError, match=f"two features are named {name}"):
        toy(dict.fromkeys(inputs, 1))
