import json

import pytest

from tests.formats.messages import (
    CREATININE,
    CRP,
    INSTANT,
    NAAT,
    bundle,
    decoded,
    observation,
    observations,
    obx,
    oru,
    patient,
    patients,
    reasons,
    standing,
    updates,
    values,
)
from tests.support import charted

UCUM = "http://unitsofmeasure.org"


def report(*references, **fields):
    results = [{"reference": reference} for reference in references]
    shared = {"subject": {"reference": "Patient/7"}, "effectiveDateTime": INSTANT}
    return {"resourceType": "DiagnosticReport", "id": "r1", "status": "final", "result": results, **shared, **fields}


def test_a_quantity_keeps_its_comparator_and_converts_its_unit():
    quantity = {"value": 0.5, "comparator": "<", "system": UCUM, "code": "mg/dL", "unit": "milligrams per dl"}
    [crp] = observations(observation(CRP, valueQuantity=quantity))
    assert (crp.comparator, crp.value, crp.unit) == ("<", 5, "mg/L")


@pytest.mark.parametrize(
    "fields",
    [
        {"valueQuantity": {"value": 23, "comparator": "<>", "unit": "mg/L"}},
        {"valueQuantity": {"value": True, "unit": "mg/L"}},
        {"valueQuantity": {"value": 23}},
        {"valueQuantity": {"value": 23, "unit": "mg/L", "code": "mg/dL"}},
        {"valueQuantity": None, "valueRange": {"low": {"value": 1}, "high": {"value": 5}}},
        {"dataAbsentReason": {"text": "haemolysed"}},
        {"modifierExtension": [{"url": "urn:example:donor", "valueBoolean": True}]},
        {"status": "unknown"},
    ],
)
def test_a_result_that_cannot_be_trusted_is_charted_as_unusable(fields):
    assert values(observation(CRP, **fields)) == [None]
    assert reasons(observation(CRP, **fields))


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ({"valueString": "Not detected"}, "negative"),
        ({"valueBoolean": True}, "positive"),
        ({"valueBoolean": False}, "negative"),
        ({"valueCodeableConcept": {"coding": [{"code": "10828004"}]}}, "positive"),
        ({"valueCodeableConcept": {"coding": [{"code": "10828004"}], "text": "Not detected on repeat"}}, None),
    ],
)
def test_coded_and_written_answers(fields, answer):
    assert values(observation(NAAT, None, **fields)) == [answer]


@pytest.mark.parametrize(
    ("later", "stands"),
    [
        ({"status": "amended"}, 9),
        ({"status": "corrected", "effectiveDateTime": "2026-03-01T07:00:00Z"}, 9),
        ({"meta": {"lastUpdated": "2026-03-01T10:00:00Z"}}, 9),
        ({"status": "entered-in-error"}, "cancelled"),
        ({"status": "cancelled", "effectiveDateTime": None, "valueQuantity": None}, "cancelled"),
        ({"status": "preliminary"}, 18.2),
        ({"status": "registered"}, 18.2),
    ],
)
def test_a_later_version_of_an_observation_replaces_it(later, stands):
    assert standing(observation(issued=INSTANT), observation(value=9, issued=INSTANT, **later)) == [stands]


def test_observations_without_a_specimen_do_not_collide():
    assert standing(observation(id="a"), observation(value=9, id="b")) == [18.2, 9]


def test_contained_observations_of_two_reports_do_not_collide():
    first, second = (report("#o", id=f"r{v}", contained=[observation(value=v, id="o")]) for v in (5, 6))
    assert standing(first, second) == [5, 6]


def test_a_correction_matches_without_the_specimen_that_came_with_the_original():
    specimen = {"resourceType": "Specimen", "id": "s", "accessionIdentifier": {"value": "ACC1"}}
    link = {"specimen": {"reference": "Specimen/s"}}
    assert standing(bundle(specimen, observation(**link)), observation(value=9, status="corrected", **link)) == [9]


def test_a_report_lends_its_patient_and_time_and_can_retract_its_results():
    bare = observation(id="o", subject=None, effectiveDateTime=None)
    assert patients(bundle(report("Observation/o"), bare)) == [("7", "fhir")]
    retraction = bundle(report("Observation/o", status="entered-in-error"), bare)
    assert standing(bundle(report("Observation/o"), bare), retraction) == ["cancelled"]


def test_a_retraction_by_reference_alone_does_not_pass_in_silence():
    deletion = {"resourceType": "Bundle", "entry": [{"request": {"method": "DELETE", "url": "Observation/o"}}]}
    nobodys = report("Observation/o", status="entered-in-error", subject={})
    assert reasons(deletion) == reasons(nobodys) == ["malformed"]


def test_a_retraction_finds_its_result_by_id_alone():
    original = observation(id="o", specimen={"reference": "Specimen/s"}, identifier=[{"value": "R1"}])
    retracted = {"id": "o", "status": "entered-in-error"}
    for retraction in (
        observation(value=None, **retracted),
        observation(**retracted) | {"code": None},
        report("Observation/o", status="entered-in-error"),
    ):
        assert (standing(original, observation(id="p", value=5), retraction), reasons(retraction)) == (
            [5, "cancelled"],
            [],
        )


def test_components_are_results_and_a_panels_heading_is_none():
    part = {"code": observation(NAAT)["code"], "valueString": "Detected"}
    assert values(observation(NAAT, None, component=[part])) == ["positive"]


def test_urine_creatinine_is_never_serum_creatinine():
    urine = {"resourceType": "Specimen", "id": "u", "type": {"coding": [{"code": "122575003"}]}}
    creatinine = observation(CREATININE, 20, id="o")
    for record in (
        creatinine | {"specimen": {"display": "Urine"}},
        creatinine | {"specimen": {"reference": "#u"}, "contained": [urine]},
        bundle(urine, creatinine | {"specimen": {"reference": "Specimen/u"}}),
        bundle(urine, creatinine, report("Observation/o", specimen=[{"reference": "Specimen/u"}])),
    ):
        assert (values(record), decoded(record).passed_over[0].code) == ([], "not blood")


def test_a_record_number_is_the_same_patient_as_in_hl7():
    expected = patients(oru(obx(), pid="PID|1||A123^^^&1.2.3&ISO^MR"))
    by_uuid = bundle(observation(subject={"reference": "urn:uuid:1"}))
    by_uuid["entry"].append({"fullUrl": "urn:uuid:1", "resource": patient(id=None)})
    for record in (
        by_uuid,
        bundle(patient(), observation()),
        observation(subject={"reference": "#7"}, contained=[patient()]),
        observation(subject={"identifier": {"system": "urn:oid:1.2.3", "value": "A123"}}),
        observation(subject={"reference": "Patient?identifier=urn:oid:1.2.3|A123"}),
    ):
        assert sorted({*patients(record)}) == expected == [("A123", "1.2.3")]


def test_a_resource_id_is_no_record_number_unless_the_site_says_so():
    assert patients(observation(), default_authority="GENHOSP") == [("7", "fhir")]
    assert patients(observation(), authorities={"fhir": "GENHOSP"}) == [("7", "GENHOSP")]
    assert {*patients(bundle(patient(), observation()), preferred_authorities=["fhir"])} == {("7", "fhir")}
    assert reasons(observation(), preferred_authorities=["GENHOSP"]) == ["no_patient"]
    remote = observation(subject={"reference": "https://ehr.example/r4/Patient/7/_history/2"})
    assert patients(remote) == [("7", "https://ehr.example/r4")]


def test_a_feed_that_sends_the_patient_only_sometimes_needs_a_setting_or_a_merge():
    records = bundle(patient(), observation()), observation(CREATININE, 2)

    def charts(*more, **site):
        return {chart.patient_id for chart in charted(updates(*records, *more, **site))}

    survivor = {"patient_id": "A123", "authority": "1.2.3"}
    merge = {"event_id": "m", "patient_id": "7", "authority": "fhir", "collected_at": INSTANT, "merged_into": survivor}
    assert charts() == {"A123", "7"}
    assert charts(preferred_authorities=["fhir"]) == {"7"}
    assert charts(merge) == {"A123"}


def test_a_refused_absolute_reference_is_taken_once_its_server_is_preferred():
    server = "https://ehr.example/r4"
    remote = observation(subject={"reference": f"{server}/Patient/7"})
    [refusal] = decoded(remote, preferred_authorities=["fhir"]).refusals
    assert "base URL" in refusal.message
    assert patients(remote, preferred_authorities=["fhir"], authorities={server: "fhir"}) == [("7", "fhir")]


@pytest.mark.parametrize("subject", [None, {"display": "Ada"}, {"reference": "Group/7"}, {"reference": "#gone"}])
def test_a_result_of_no_patient_is_refused(subject):
    assert reasons(observation(subject=subject)) == ["no_patient"]


def test_bundles_in_a_bundle_keep_their_own_patients():
    record = bundle(bundle(patient("A"), observation()), bundle(patient("B"), observation()))
    assert patients(record)[-2:] == [("A", "1.2.3"), ("B", "1.2.3")]


def test_bundles_nested_without_end_are_refused():
    record = observation()
    for _ in range(100):
        record = bundle(record)
    assert reasons(record) == ["too_deep"]


def test_ndjson_is_read_line_by_line():
    lines = "\n".join([json.dumps(observation()), '{"resourceType": ', json.dumps(observation(CRP, 7))]).encode()
    assert (values(lines), reasons(lines)) == ([18.2, 7], ["not_json"])


def test_test_traffic_is_passed_over_unless_accepted():
    label = {"meta": {"security": [{"code": "HTEST"}]}}
    for record in (bundle(observation(), **label), bundle(observation(**label))):
        assert (values(record), values(record, accept_test_traffic=True)) == ([], [18.2])


@pytest.mark.parametrize("time", ["2026-03", "2026-03-01T08:00:00", "2026-02-30", "yesterday", None])
def test_the_time_of_issue_never_stands_in_for_collection(time):
    assert reasons(observation(effectiveDateTime=time, issued=INSTANT)) == ["bad_time"]


def test_a_correction_matches_without_the_report_that_named_the_specimen():
    specimen = {"resourceType": "Specimen", "id": "s", "accessionIdentifier": {"value": "ACC1"}}
    original = bundle(specimen, observation(id="o"), report("Observation/o", specimen=[{"reference": "Specimen/s"}]))
    assert standing(original, observation(value=9, id="o", status="corrected")) == [9]


def test_outlandish_depth_and_repetition_are_refused():
    deep = b'{"resource": {"resourceType": "Patient", "id": "7", "x": %b}}' % (b"[" * 1010 + b"]" * 1010)
    assert reasons(b'{"resourceType": "Bundle", "entry": [%b, %b]}' % (deep, deep)) in (
        ["too_deep"],
        [],
    )  # It depends on the Python version.
    assert reasons(observation(component=[{}] * 1001)) == ["too_large"]


@pytest.mark.parametrize("query", ["urn:oid:1.2.3|A123", "urn%3Aoid%3A1.2.3%7CA123", "urn%3aoid%3a1.2.3%7cA123"])
def test_a_conditional_reference_names_one_patient_however_it_is_escaped(query):
    assert patients(observation(subject={"reference": f"Patient?identifier={query}"})) == [("A123", "1.2.3")]


def test_a_local_code_in_a_urine_report_is_not_blood():
    local = observation() | {"id": "o1", "code": {"coding": [{"code": "WBC"}]}}
    for title, expected in (("Urinalysis", []), ("Blood count", [18.2])):
        assert values(bundle(report("Observation/o1", code={"text": title}), local), codes={"WBC": "wbc"}) == expected


def test_a_refusal_gives_the_true_cause():
    [refusal] = decoded(observation(modifierExtension=[{"url": "https://ehr.example/x"}])).refusals
    assert "modifierExtension" in refusal.message


def test_a_result_that_is_absent_because_it_was_not_performed_is_none():
    absent = observation(valueQuantity=None, dataAbsentReason={"coding": [{"code": "not-performed"}]})
    assert (values(absent), reasons(absent)) == ([], [])


def test_a_result_about_someone_else_is_passed_over():
    assert values(observation(focus=[{"reference": "Patient/donor"}])) == []
    assert values(observation(focus=[{"reference": "Patient/7"}])) == [18.2]


def test_a_report_lends_its_time_through_its_panels():
    panel = observation("58410-2", None, id="p", hasMember=[{"reference": f"Observation/{name}"} for name in "op"])
    assert values(bundle(report("Observation/p"), panel, observation(id="o", effectiveDateTime=None))) == [18.2]


def test_a_final_result_that_is_saved_again_does_not_undo_its_correction():
    saved = observation(meta={"lastUpdated": "2026-03-02T10:00:00Z"})
    assert standing(saved, observation(value=9, status="corrected", issued=INSTANT)) == [9]


@pytest.mark.parametrize(("kinds", "chosen"), [(("AN", "PI"), "1"), (("SS", None), "1"), (("AN", "VN"), "7")])
def test_identifiers_are_ranked_as_in_hl7(kinds, chosen):
    identifiers = [{"value": str(n), "type": {"coding": [{"code": kind}]}} for n, kind in enumerate(kinds)]
    assert patients(bundle(patient(identifier=identifiers), observation()))[0][0] == chosen


@pytest.mark.parametrize("frame", [b"\0\0\0\0*", b"\1" + bytes(range(16))])
def test_json_is_read_inside_a_schema_registry_frame_and_avro_is_refused_by_name(frame):
    assert values(frame + json.dumps(observation()).encode()) == [18.2]
    [refusal] = decoded(frame + b"\x06abc\x08A123\x00\xf0\x8c").refusals
    assert "Avro" in refusal.message
