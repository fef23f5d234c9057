import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.formats.hl7v2.writer import write_risk
from tests.formats.messages import (
    CREATININE,
    NAAT,
    PID,
    TIME,
    decoded,
    message,
    obr,
    observations,
    obx,
    oru,
    reasons,
    risks,
    segment,
    spm,
    standing,
    values,
)

SITE = {"codes": {"CREA": "creatinine"}}
LOCAL = obx("CREA^Creatinine^L", "2", "mg/dL")
BLOOD, URINE = spm("B", "BLD"), spm("U", "UR")


@pytest.mark.parametrize(
    ("kind", "segments"),
    [
        ("OUL^R22", [BLOOD, obr(), "ORC|SC", LOCAL, obr("F2"), obx(), URINE, obr("F3"), LOCAL]),
        ("OUL^R22", [URINE, obr("F3"), LOCAL, BLOOD, obr(), LOCAL, obr("F2"), obx()]),
        ("OUL^R23", [URINE, "SAC|1", obr("F3"), LOCAL, BLOOD, "SAC|2", obr(), LOCAL, "SAC|3", obr("F2"), obx()]),
        ("OUL^R24", [obr("F3"), URINE, LOCAL, obr(), "ORC|SC", BLOOD, LOCAL, obr("F2"), BLOOD, obx()]),
    ],
)
def test_each_result_of_an_oul_has_its_own_specimen(kind, segments):
    record = message(PID, *segments, kind=kind)
    assert [(one.value, one.specimen) for one in observations(record, **SITE)] == [(2, "B"), (18.2, "B")]
    assert reasons(record, **SITE) == []


@pytest.mark.parametrize(
    ("kind", "segments"),
    [
        ("OUL^R21", ["ORC|RE||F1", obr(""), obx(), "ORC|RE||F2", obr(""), obx(value="9")]),
        ("OUL^R22", [spm(""), obr(""), "ORC|SC||F1", obx(), obr(""), "ORC|SC||F2", obx(value="9")]),
        ("OUL^R24", [obr(""), "ORC|SC||F1", obx(), obr(""), "ORC|SC||F2", obx(value="9")]),
    ],
)
def test_an_orc_comes_before_or_after_its_obr_as_the_message_type_says(kind, segments):
    assert [one.specimen for one in observations(message(PID, *segments, kind=kind))] == ["F1", "F2"]


def test_the_container_of_an_r21_says_what_its_specimen_is():
    for source, expected in (("UR&Urine", []), ("SER", [2])):
        assert values(message(PID, segment("SAC", {6: source}), obr(), LOCAL, kind="OUL^R21"), **SITE) == expected


def test_a_specimen_never_passes_to_the_next_patient():
    record = message(PID, BLOOD, obr(), obx(), "PID|2||B9", obr(), obx(value="9"), kind="OUL^R22")
    assert (values(record), reasons(record)) == ([], ["malformed"])


def test_an_r22_whose_specimen_comes_last_is_refused():
    assert reasons(message(PID, obr(), LOCAL, URINE, kind="OUL^R22"), **SITE) == ["malformed"]


@pytest.mark.parametrize("patient", [[], [PID]])
def test_an_analysers_control_is_no_patients_result(patient):
    outcome = decoded(message(*patient, segment("SPM", {4: "BLD", 11: "Q"}), obr(), obx(), kind="OUL^R22"))
    assert (outcome.updates, outcome.refusals, [one.code for one in outcome.passed_over]) == ([], [], ["control"])


@pytest.mark.parametrize("kind", ["OUL", "OUL^R99", "OPU^R25", "ORF^R04"])
def test_results_in_a_layout_that_is_not_read_are_refused_if_they_matter(kind):
    assert reasons(oru(obx(), kind=kind)) == ["unknown_format"]
    assert reasons(oru(obx("718-7"), kind=kind)) == []


def order(test="PANEL", status="X", **fields):
    numbered = {int(name[1:]): value for name, value in fields.items()}
    return segment("OBR", {3: "F1", 4: test, 7: TIME, 25: status} | numbered)


@pytest.mark.parametrize(
    "segments",
    [
        [order()],
        [order(f7="")],
        *([f"ORC|{code}", order(status="")] for code in ("CA", "OC", "CR")),
        ["ORC|SC||||CA", order(status="")],
        [order(), obx("NOTE^Comment^L", "Clotted", kind="TX", status="X")],
        [order(), obx(value="", status="I")],
    ],
)
def test_a_cancelled_order_withdraws_its_results_without_listing_them(segments):
    result, cancellation = oru(obx(), obx(CREATININE, "2"), spm()), message(PID, *segments, spm())
    assert standing(result, cancellation) == standing(result, cancellation, analyte="creatinine") == ["cancelled"]
    assert reasons(cancellation) == []


@pytest.mark.parametrize(
    "segments",
    [
        [order(f3="F2")],
        [order(f3="F2"), obx(value="", status="X")],
        [order("LIP^Lipid panel")],
        [order(f2="P2")],
        [order(f2="F1", f3="F2")],
        ["ORC|DC", order(status="")],
        [order(status="I")],
    ],
    ids=["duplicate", "listed duplicate", "other panel", "other placer", "placer's digits", "stopped", "pending"],
)
def test_a_cancellation_withdraws_no_other_orders_results(segments):
    result, cancellation = oru(obx(), spm(), order=order(status="F", f2="P1")), message(PID, *segments, spm())
    assert (standing(result, cancellation), reasons(cancellation)) == ([18.2], [])


def test_an_order_is_found_by_its_placers_number():
    result = oru(obx(), order=order(status="F", f2="P1"))
    assert standing(result, message(PID, "ORC|CA|P1")) == ["cancelled"]


DAY_1, DAY_2, DAY_3 = (f"2026030{day}0800+0000" for day in (1, 2, 3))


def draw(time, value, status="F"):
    return oru(obx(value=value, status=status), order=order(status=status, f7=time))


@pytest.mark.parametrize(
    ("change", "stands"),
    [
        (message(PID, order(f7=DAY_2)), [24, "cancelled"]),
        (message(PID, order(f7="202603020730+0000")), [24, "cancelled"]),
        (message(PID, order(f7=DAY_3)), [24, 12]),
        (message(PID, order(f7="")), ["24.0?", "12.0?"]),
        (draw(DAY_1, "9", "C"), [9, 12]),
        (draw(DAY_3, "9", "C"), ["24.0?", "12.0?", "9.0?"]),
    ],
)
def test_a_change_to_a_standing_order_reaches_the_draw_that_it_names(change, stands):
    assert standing(draw(DAY_1, "24"), draw(DAY_2, "12"), change) == stands


def test_a_change_at_another_time_than_an_orders_only_draw():
    assert standing(draw(DAY_1, "24"), draw(DAY_2, "9", "C")) == [9]
    # This may be of the next draw of a standing order, so it turns no alert off.
    assert standing(draw(DAY_1, "24"), message(PID, order(f7=DAY_2))) == ["24.0?"]


def test_an_orders_draws_are_counted_over_all_its_tests():
    first = oru(obx(), obx(CREATININE, "2"), order=order(status="F", f7=DAY_1))
    assert standing(first, draw(DAY_2, "9"), message(PID, order(f7=DAY_2)), analyte="creatinine") == [2]


@pytest.mark.parametrize("status", ["D", "W", "X"])
def test_one_result_of_an_order_can_be_cancelled_alone(status):
    records = oru(obx(), obx(CREATININE, "2"), spm()), oru(obx(value="", status=status), spm(), order=obr(status="C"))
    assert (standing(*records), standing(*records, analyte="creatinine")) == (["cancelled"], [2])


def test_a_request_to_cancel_does_not_remove_a_final_result():
    assert standing(message(PID, "ORC|CA", order(status="F"), obx(status=""), spm())) == [18.2]


def test_a_message_of_too_many_cancellations_is_refused_whole():
    assert reasons(message(PID, *["ORC|CA"] * 1001)) == ["too_large"]


def test_a_local_code_for_a_specimens_role_makes_no_control():
    assert values(oru(obx(), segment("SPM", {4: "BLD", 11: "F^Fasting^L"}))) == [18.2]


def test_a_cancellation_without_a_number_is_refused_and_costs_no_other_result_of_its_message():
    record = message(PID, order(f3=""), obr("F2"), obx())
    assert (values(record), [one.where for one in decoded(record).refusals]) == ([18.2], ["message 1, segment 3"])


def test_an_abstention_that_comes_back_on_the_feed_is_no_cancellation_of_ours():
    [risk] = risks(oru(obx(NAAT, "Detected", kind="ST")))
    assert (risk.status, reasons(write_risk(risk))) == ("abstained", [])


@given(
    st.sampled_from(["ORU^R01", "OUL^R21", "OUL^R22", "OUL^R24"]),
    st.lists(
        st.sampled_from([PID, "ORC|RE", "ORC|CA", "SAC|1", obr(), order(), order("CBC"), BLOOD, URINE]), max_size=8
    ),
    st.integers(0, 8),
)
def test_in_any_order_of_segments_a_result_is_accounted_for(was_read, kind, segments, place):
    timed = obx("CREA^Creatinine^L", "2", "mg/dL", time=TIME)
    outcome = decoded(message(PID, *segments[:place], timed, *segments[place:], kind=kind), **SITE)
    charted = [one.analyte for update in outcome.updates for one in update.observations]
    was_read.append("creatinine" in charted and not outcome.refusals)
    assert "creatinine" in charted or outcome.refusals or "not blood" in [one.code for one in outcome.passed_over]


@pytest.mark.parametrize("joint", [b"", b" ", b"\\r"])
def test_a_message_that_has_lost_its_line_ends_is_refused(joint):
    [refusal] = decoded(joint.join(oru(obx(), spm()).splitlines())).refusals
    assert "line ends" in refusal.message
