import pytest

from tests.formats.messages import (
    CREATININE,
    NAAT,
    bundle,
    decoded,
    obr,
    observation,
    observations,
    obx,
    oru,
    reasons,
    spm,
    standing,
    values,
)


def in_every_format(material):
    table = f"MRN,Collected,Creatinine (mg/dL),Source\nA1,2026-03-01T08:00Z,2,{material}\n".encode()
    resource = observation(CREATININE, 2, specimen={"display": material})
    return table, oru(obx(CREATININE, "2"), spm(kind=f"X1^{material}^L")), resource


@pytest.mark.parametrize(
    "material",
    [
        *("Urine", "RANDOM_URINE", "Sammelurin", "Harn", "U-Kreatinin", "Liquor", "Cerebrospinal", "Ascitic"),
        *("Pleura", "Drainage", "Body fluids", "Wound swab", "Tissue", "Supernatant", "Faeces"),
        *("Harnsammlung", "FLUID1"),
    ],
)
def test_every_format_knows_the_same_words_for_what_is_not_blood(material):
    for record in in_every_format(material):
        outcome = decoded(record)
        assert (outcome.updates, outcome.refusals) == ([], [])
        assert any("not blood" in note for note in outcome.passed_over)


@pytest.mark.parametrize(
    "words",
    [
        "Serum",
        "Serum Harnstoff",
        "Serum Harnsäure",
        "Blood during dialysis",
        "Fluidigm",
        "U-E",
        "Tissue transglutaminase",
    ],
)
def test_a_word_that_only_looks_like_another_material_rules_nothing_out(words):
    assert [values(record) for record in in_every_format(words)] == [[2]] * 3


SITE = {"codes": {"CREA": "creatinine"}}


def of_specimens(kinds, code="CREA", title="Creatinine"):
    """Put one creatinine under an order, and under a report, with a specimen of each kind."""
    message = oru(obx(f"{code}^{title}", "20", "mg/dL"), *(spm(f"S{n}", kind) for n, kind in enumerate(kinds)))
    report = {
        "resourceType": "DiagnosticReport",
        "result": [{"reference": "Observation/o"}],
        "specimen": [{"reference": f"#{n}"} for n in range(len(kinds))],
        "contained": [
            {"resourceType": "Specimen", "id": str(n), "type": {"coding": [{"code": kind}]}}
            for n, kind in enumerate(kinds)
        ],
    }
    result = observation(CREATININE, 20, id="o") | {"code": {"coding": [{"code": code, "display": title}]}}
    return message, bundle(report, result)


@pytest.mark.parametrize("kinds", [("BLD", "UR"), ("UR", "BLD"), ("", "UR")])
def test_a_local_code_among_blood_and_urine_is_refused_and_charted_as_unusable(kinds):
    for record in of_specimens(kinds):
        assert (values(record, **SITE), reasons(record, **SITE)) == ([None], ["ambiguous"])


@pytest.mark.parametrize("kinds", [("BLD", "UR"), ("UR", "BLD")])
@pytest.mark.parametrize("test", [(CREATININE, ""), ("CREA", "Creatinine, serum")])
def test_a_test_that_says_it_is_of_blood_belongs_to_the_blood_specimen(kinds, test):
    message, report = of_specimens(kinds, *test)
    assert values(message, **SITE) == values(report, **SITE) == [20]
    assert observations(message, **SITE)[0].specimen == f"S{kinds.index('BLD')}"


@pytest.mark.parametrize(("kinds", "expected"), [(("SER", "BLD"), [20]), (("UR", "FLU"), [])])
def test_specimens_that_agree_leave_no_doubt(kinds, expected):
    for record in of_specimens(kinds):
        assert (values(record, **SITE), reasons(record, **SITE)) == (expected, [])


def test_a_result_that_may_be_of_urine_does_not_displace_the_bloods_own():
    serum = oru(obx(CREATININE, "2.4", "mg/dL"), spm("S1", "SER"))
    assert 2.4 in standing(serum, of_specimens(("UR", "SER"))[0], analyte="creatinine", **SITE)


def test_a_stool_test_keeps_the_first_specimen_of_its_order():
    [naat] = observations(oru(obx(NAAT, "Detected", kind="ST"), spm("S1", "STL"), spm("S2", "BLD")))
    assert (naat.value, naat.specimen) == ("positive", "S1")


def test_an_order_with_too_many_specimens_is_refused():
    assert [reasons(record, **SITE) for record in of_specimens(["BLD"] * 101)] == [["too_large"]] * 2


@pytest.mark.parametrize("code", ["RANDU", "DIA", "JP", "PCFL", "BLDCO", "BPU"])
def test_every_format_knows_the_codes_of_what_is_not_blood(code):
    specimen = {"resourceType": "Specimen", "id": "s", "type": {"coding": [{"code": code}]}}
    resource = observation(CREATININE, 2, specimen={"reference": "#s"}, contained=[specimen])
    table = f"MRN,Collected,Creatinine (mg/dL),Specimen type\nA1,2026-03-01T08:00Z,2,{code}\n".encode()
    for record in (oru(obx(CREATININE, "2"), spm(kind=f"{code}^^HL70487")), resource, table):
        assert (values(record), reasons(record)) == ([], [])


@pytest.mark.parametrize("kind", ["BLDV^^HL70487", "LNA^^HL70487", "USPEC^^HL70487", "GAS^^L", "PLC^Plasma, citrate^L"])
def test_blood_is_not_lost_to_a_code_that_says_nothing_or_is_a_labs_own(kind):
    assert values(oru(obx(CREATININE, "2"), spm(kind=kind))) == [2]


@pytest.mark.parametrize(
    ("name", "panel", "expected"),
    [
        ("Serum creatinine", "FENa serum and urine", [2]),
        ("Creatinine", "FENa serum and urine", [None]),
        ("Creatinine", "Bone marrow transplant profile", [2]),
        ("Creatinine", "Ur, Cr, Electrolytes", [2]),
    ],
)
def test_a_panels_name_does_not_hide_a_result_that_may_be_of_blood(name, panel, expected):
    record = oru(obx(f"CREA^{name}^L", "2", "mg/dL"), order=obr().replace("PANEL", f"P^{panel}"))
    assert values(record, **SITE) == expected
