"""Names raise doubt, in every format. Only codes give values."""

import json

import pytest

from tests.formats.messages import CREATININE, NAAT, decoded, obr, observation, obx, oru, reasons, risks, spm
from tests.support import json_lines, run_cdrisk

MILD = oru(obx(NAAT, "Detected", kind="ST"), obx(value="8"), obx(CREATININE, "1"))


def in_every_format(name, value, unit=""):
    said = {"valueQuantity": {"value": float(value), "unit": unit}} if unit else {"valueString": value}
    code = {"coding": [{"code": "X1", "display": name}]}
    row = f'MRN,Collected,Code,Test,Result,Unit\nA,2026-03-01T08:00Z,X1,"{name}","{value}",{unit}\n'
    result = {"analyte": "X1", "name": name, "value": value, "unit": unit}
    return (
        oru(obx(f"X1^{name}", value, unit, kind="NM" if unit else "ST")),
        observation(value=0, valueQuantity=None) | {"code": code, **said},
        row.encode(),
        {"event_id": "1", "patient_id": "A", "collected_at": "2026-03-01T08:00Z", "results": [result]},
    )


@pytest.mark.parametrize(
    "result",
    [
        ("C. difficile PCR", "Detected"),
        ("CDIFF TOXIN AB", "Invalid"),
        ("Clostridium difficile GDH/toxin", "GDH positive, toxin negative"),
        ("Toxin B", "Positive"),
        ("Organism identified", "Heavy growth of Clostridioides difficile"),
        ("CDIFF AB", "Positive"),
        ("Cl. diff toxin, EIA method", "Positive"),
        ("C diff PCR (Infection Control)", "GDH neg, toxin +"),
        ("C. diff final diagnosis", "Toxin EIA negative; toxigenic C. difficile by PCR"),
        ("Stool culture", "No Salmonella or Shigella isolated. Heavy Clostridioides difficile"),
        ("GI panel", "Detected: Clostridioides difficile. Not detected: " + "Norovirus and others, " * 9),
        ("WBC", "38", "K/uL"),
        ("W.B.C.", "38", "Th/cmm"),
        ("WBC", "38"),
        ("Créatinine, Jaffe method with eGFR", "2", "mg/dL"),
        ("Leukozyten", "38000", "/uL"),
        ("White cell count", "9", "x10*9/L"),
        ("S-Kreatinin", "190", "UMOLL"),
        ("Creatinine POC", "2.1", "mg/dL"),
    ],
    ids=lambda result: result[0],
)
def test_what_may_matter_is_refused_by_its_code_until_it_is_ignored(result):
    for record in in_every_format(*result):
        outcome = decoded(record)
        [refusal], [update] = outcome.refusals, outcome.updates
        assert (refusal.reason, "X1" in refusal.message) == ("unmapped_code", True)
        assert [(one.value, one.doubt) for one in update.observations] == [(None, "unmapped")]
        ignored = decoded(record, codes={"X1": "ignore"})
        assert (ignored.refusals, ignored.updates, len(ignored.passed_over)) == ([], [], 1)


@pytest.mark.parametrize(
    "result",
    [
        ("C. difficile PCR", "Not detected"),
        ("C. difficile PCR", "Negative for toxigenic C. difficile by amplification. (Reference range: negative)"),
        ("C. difficile PCR", "Test not performed"),
        ("C. difficile GDH antigen", "Positive"),
        ("C. difficile toxin B IgG", "Positive"),
        ("C. difficile comment", "Positive results are phoned"),
        ("Clinical history", "C. difficile in 2019"),
        ("Stool culture", "No C. difficile isolated"),
        ("Stool culture", "No evidence of C. difficile infection"),
        ("Clinical details", "diarrhoea ?C diff"),
        ("C diff specimen", "Stool"),
        ("C diff toxin Ab", "Positive"),
        ("C diff PCR", "Pending"),
        ("C diff PCR", "Cancelled: duplicate within 7 days"),
        ("UA WBC", "40", "/uL"),
        ("U Creatinine", "30", "mg/dL"),
        ("CBC diff", "Done"),
        ("Shiga toxin", "Detected"),
        ("Urine WBC", "40", "/uL"),
        ("WBC", "40", "/HPF"),
        ("Neutrophils/100 leukocytes", "70", "%"),
        ("Creatinine clearance", "70", "mL/min"),
        ("Creatine kinase", "70", "U/L"),
        ("Urine creatinine", "30", "mg/dL"),
    ],
    ids=lambda result: " ".join(result[:2]),
)
def test_what_cannot_matter_raises_nothing(result):
    for record in in_every_format(*result):
        outcome = decoded(record)
        assert (outcome.refusals, outcome.updates) == ([], [])


def test_a_local_name_on_another_specimen_raises_nothing():
    assert reasons(oru(obx("W^WBC^L", "40", "/uL"), spm(kind="CSF"))) == []
    assert reasons(oru(obx("W^WBC^L", "40", "/uL"), order=obr().replace("PANEL", "UA^Urinalysis"))) == []
    assert reasons(oru(obx("C^Creatinine^L", "40", "mg/dL"), order=obr().replace("PANEL", "A^Microalbumin"))) == []


def test_any_of_a_tests_names_may_raise_the_doubt():
    assert reasons(oru(obx("123^CDTP^L^999^C. difficile toxin PCR^99X", "Detected", kind="ST"))) == ["unmapped_code"]


def test_a_positive_may_name_the_organism_only_in_its_panel_or_its_loinc_code():
    panel = obr().replace("PANEL", "CD^C. difficile screen")
    assert reasons(oru(obx("R^PCR result^L", "Detected", kind="ST"), order=panel)) == ["unmapped_code"]
    assert reasons(oru(obx("R^Report^L", "Positive, ward told", kind="ST"), order=panel)) == ["unmapped_code"]
    assert reasons(oru(obx("R^Result^L", "Positive", kind="ST"), order=panel.replace("screen", "GDH"))) == []
    assert reasons(oru(obx("R^GDH result^L", "Detected", kind="ST"), order=panel)) == []
    assert reasons(oru(obx("101557-7", "Detected", kind="ST"))) == ["unmapped_code"]


def test_an_unmapped_column_of_a_wide_table_raises_doubt():
    table = b"MRN,Collected,CRP (mg/L),WBC manual (K/uL),C diff screen\nA,2026-03-01T08:00Z,5,38,Detected\n"
    assert reasons(table) == ["unmapped_code"] * 2
    assert reasons(table, codes={"WBC manual": "wbc", "C diff screen": "ignore"}) == []


def test_an_unmapped_positive_beside_a_mapped_one_withholds_nothing():
    [risk] = risks(MILD, oru(obx("I^C. difficile interpretation^L", "Positive", kind="ST")))
    assert risk.label == "non-severe"


@pytest.mark.parametrize(("value", "status"), [("Not detected", "C"), ("", "W")])
def test_a_change_to_an_unmapped_result_ends_its_doubt_and_touches_no_other(value, status):
    first, change = (oru(obx("L^C diff PCR^L", *one, kind="ST")) for one in (("Detected",), (value, "", status)))
    assert ([risk.status for risk in risks(first)], risks(first, change)) == (["abstained"], [])
    assert [risk.label for risk in risks(MILD, first, change)] == ["non-severe"]


def test_either_toxin_makes_a_positive_and_a_correction_of_one_leaves_the_other():
    site = {"codes": {"TA": "cdiff_toxin", "TB": "cdiff_toxin"}}
    both = oru(obx("TA^^L", "Negative", kind="ST"), obx("TB^^L", "Positive", kind="ST"), obx())
    [risk] = risks(both, oru(obx("TA^^L", "Negative", status="C", kind="ST")), **site)
    assert (risk.label, risk.in_doubt) == ("severe", False)


def test_a_manual_count_beside_an_automated_one_is_no_conflict():
    assert [risk.label for risk in risks(MILD, oru(obx("804-5", "8.4", "K/uL")))] == ["non-severe"]


@pytest.mark.slow
def test_the_known_codes_can_be_listed():
    listed = json_lines(run_cdrisk("codes", "--json", env={"CDRISK_CODES": json.dumps({"LEU": "wbc"})}).stdout)
    analytes = {row["code"]: row["analyte"] for row in listed}
    assert [analytes[code] for code in ("82197-5", "LEU", "562-9")] == ["cdiff_naat", "wbc", ""]
