import random
from datetime import UTC, date, datetime

import pytest

from tests.formats.messages import bundle, decoded, observation, patient, reasons, values
from tests.formats.said import contexts, messages, moves, stated

UPDATED = {"lastUpdated": "2026-03-09T12:00:00Z"}
REPLACES_EARLIER = ("cancelled admission", "09 11:59", "")


def day(number):
    return f"2026-03-{number:02}T08:00:00Z"


def period(start=None, end=None):
    return {name: day(number) for name, number in (("start", start), ("end", end)) if number}


def concept(code):
    return {"coding": [{"code": code}]}


def place(name, start=None, end=None, kind=None, **fields):
    typed = {"physicalType": concept(kind)} if kind else {}
    return {"location": {"display": name}, "period": period(start, end), **typed, **fields}


def encounter(*places, status="in-progress", end=None, **fields):
    return {
        "resourceType": "Encounter",
        "id": "e1",
        "status": status,
        "class": {"code": "IMP"},
        "subject": {"reference": "Patient/7"},
        "period": period(1, end),
        "location": list(places),
        **fields,
    }


def condition(code="N18.6", **fields):
    return {"resourceType": "Condition", "code": concept(code), "subject": {"reference": "Patient/7"}, **fields}


def test_a_death_is_an_event_apart_from_birth_and_sex_and_ends_its_day():
    record = patient(gender="female", deceasedDateTime="2026-03-05", meta=UPDATED)
    person, death = contexts(decoded(record, timezone="Europe/Madrid"))
    assert (person.birth_date, person.context.sex, person.context.died) == (date(1950, 4, 12), "female", None)
    assert (death.birth_date, death.context.died_at) == (None, datetime(2026, 3, 5, 22, 59, 59, tzinfo=UTC))
    assert person.reported_at == death.reported_at == datetime(2026, 3, 9, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("fields", "died"),
    [
        ({}, []),
        ({"deceasedBoolean": False}, [False]),
        ({"deceasedBoolean": True}, [True]),
        ({"deceasedDateTime": "2025"}, [True]),
    ],
)
def test_only_a_denial_takes_a_death_back(fields, died):
    assert stated(decoded(patient(**fields)), "died") == died


@pytest.mark.parametrize("time", ["soon", "2999-01-01T00:00:00Z"])
def test_a_bad_death_is_refused_and_costs_nothing_else(time):
    record = bundle(patient(gender="male", deceasedDateTime=time), observation())
    assert (reasons(record), values(record), stated(decoded(record), "sex")) == (["bad_time"], [18.2], ["male"])


@pytest.mark.parametrize(
    "fields",
    [
        {"gender": "F"},
        {"birthDate": "long ago"},
        {"meta": {"lastUpdated": "2026-03-01T08:00:00"}},
        {"meta": {"lastUpdated": "2999-03-01T08:00:00Z"}},
        {"identifier": []},
        {"link": [{"type": "seealso", "other": {"reference": "Patient/8"}}]},
    ],
)
def test_a_patient_beside_results_brings_no_refusal(fields):
    record = bundle(patient(**fields), observation(), timestamp="1970-01-01T00:00:00Z")
    assert (reasons(record), values(record)) == ([], [18.2])
    assert len({update.patient for update in decoded(record).updates}) == 1
    assert not any(update.merge for update in decoded(record).updates)


def merges(record, **site):
    found = (update.merge for update in decoded(record, **site).updates)
    return [(one.retired.patient_id, one.survivor.patient_id) for one in found if one]


def linked(mrn, own_id, kind, other, **fields):
    return patient(mrn, id=own_id, link=[{"type": kind, "other": other}], **{"meta": UPDATED} | fields)


def test_a_link_is_a_merge_from_either_side():
    old = linked("OLD", "6", "replaced-by", {"reference": "Patient/7"}, birthDate="2020-01-01")
    old["identifier"][1]["use"] = "old"
    new = linked("NEW", "7", "replaces", {"reference": "Patient/6"})
    assert merges(bundle(old, new)) == [("OLD", "NEW")] * 2
    assert [one.birth_date for one in contexts(decoded(bundle(old, new)))] == [date(1950, 4, 12)]
    by_number = {"identifier": {"system": "urn:oid:1.2.3", "value": "NEW"}}
    assert merges(linked("OLD", "6", "replaced-by", by_number)) == [("OLD", "NEW")]


def test_a_merge_that_cannot_be_made_is_refused():
    bare = linked("OLD", "6", "replaced-by", {"reference": "Patient/7"})
    assert (merges(bare), reasons(bare)) == ([], ["no_patient"])
    assert merges(bare, preferred_authorities=["fhir"]) == [("6", "7")]
    replaces = linked("NEW", "7", "replaces", {"reference": "Patient/6"})
    assert reasons(replaces, preferred_authorities=["1.2.3"]) == ["no_patient"]
    assert "meta.lastUpdated" in messages(decoded(bare | {"meta": {}}, preferred_authorities=["fhir"]))[0]


def test_an_encounter_is_an_admission_its_transfers_and_its_discharge():
    places = [place("ICU", 3, 6), place("4W", 1, 3), place("Rehab", 6, status="planned")]
    doctor = {"type": [concept("ATND")], "individual": {"reference": "Practitioner/d1", "display": "Dr Madeup"}}
    numbers = [{"value": "x"}, {"type": concept("VN"), "value": "V1"}]
    fields = {"participant": [doctor], "identifier": numbers, "meta": UPDATED}
    fields["hospitalization"] = {"dischargeDisposition": concept("exp")}
    found = decoded(encounter(*places, status="finished", end=6, **fields))
    expected = [("admission", "01 08:00", "4W"), ("transfer", "03 08:00", "ICU"), ("discharge", "06 08:00", "")]
    assert moves(found) == [*expected, REPLACES_EARLIER]
    visit = contexts(found)[0].context.visit
    assert (visit.visit_id, visit.patient_class, visit.attending) == ("V1", "inpatient", "d1")
    assert stated(found, "died_at") == [datetime(2026, 3, 6, 8, tzinfo=UTC)]
    assert len(found.updates) == 1
    assert "Madeup" not in repr(found.updates)


def test_a_version_cancels_only_what_was_reported_before_it():
    admission, cancellation = contexts(decoded(encounter(place("4W"), meta=UPDATED)))
    assert cancellation.reported_at < admission.reported_at
    assert cancellation.context.visit.visit_id == admission.context.visit.visit_id == "Encounter/e1"


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([place("A", kind="bd"), place("412", kind="ro"), place("4W", kind="wa")], ["4W 412 A"]),
        ([place("4W"), place("A", 1, 2, "bd"), place("B", 2, kind="bd")], ["4W A", "4W B"]),
        ([place("4W", 1), place("A", 1, kind="bd"), place("C", 2, kind="bd"), place("ICU", 2)], ["4W A", "ICU C"]),
        ([place("ICU", status="active"), place("4W", status="completed")], ["ICU"]),
        ([place("ICU"), place("4W", 1, 2)], ["4W", "ICU"]),
        ([place("4W", 1), place("Theatre", 2, 3)], ["4W", "Theatre", "4W"]),
        ([place("Home", kind="ho"), place("ICU", status="reserved")], [""]),
    ],
)
def test_locations_make_one_place_at_each_time(places, expected):
    assert [where for *_, where in moves(decoded(encounter(*places)))] == expected


def test_a_bed_is_part_of_its_room_and_ward():
    def location(name, kind, parent):
        fields = {"id": kind, "name": name, "physicalType": concept(kind), "partOf": {"reference": parent}}
        return {"resourceType": "Location", **fields}

    locations = (
        location("A", "bd", "Location/ro"),
        location("412", "ro", "Location/wa"),
        location("4W", "wa", "Location/bd"),
    )
    record = bundle(encounter({"location": {"reference": "Location/bd"}}), *locations)
    assert moves(decoded(record)) == [("admission", "01 08:00", "4W 412 A")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": "planned"}, []),
        ({"status": "planned", "meta": UPDATED}, [REPLACES_EARLIER]),
        ({"status": "cancelled"}, [("cancelled admission", "01 08:00", "")]),
        ({"status": "entered-in-error", "meta": UPDATED}, [("cancelled admission", "09 12:00", "")]),
        ({"end": 5}, [("admission", "01 08:00", "4W")]),
        ({"period": {}, "meta": UPDATED}, [("update", "09 12:00", "4W"), REPLACES_EARLIER]),
        ({"period": {}}, []),
        ({"status": "finished", "period": {"start": "1961-01-01T08:00:00Z", "end": "1961-01-02T08:00:00Z"}}, []),
        ({"status": "finished", "period": {"end": "2026-03-05"}}, [("discharge", "05 23:59", "")]),
    ],
)
def test_an_encounters_status_says_what_has_happened(fields, expected):
    found = decoded(encounter(place("4W"), **fields), timezone="UTC")
    assert (moves(found), found.refusals) == (expected, [])


def test_a_part_of_a_visit_does_not_end_the_whole():
    fields = {"identifier": [{"value": "V1"}], "partOf": {"reference": "Encounter/whole"}}
    found = decoded(encounter(place("4W"), status="finished", end=2, **fields))
    assert [one.context.visit.visit_id for one in contexts(found)] == ["Encounter/e1"] * 2


@pytest.mark.parametrize(
    "fields",
    [{"status": "done"}, {"period": period(5, 2)}, {"period": {"start": "March"}}, {"modifierExtension": [{"a": 1}]}],
)
def test_a_bad_encounter_is_refused_and_costs_no_result(fields):
    record = bundle(encounter(**fields), observation())
    assert (len(reasons(record)), moves(decoded(record)), values(record)) == (1, [], [18.2])


def test_the_last_movement_is_to_the_last_place_in_any_order_of_locations():
    for seed in range(50):
        dice = random.Random(seed)
        days = [1, *sorted(dice.sample(range(2, 9), dice.randint(0, 5)))]
        ends = [*(end if dice.random() < 0.5 else None for end in days[1:]), None]
        places = [place(f"W{start}", start, end) for start, end in zip(days, ends, strict=True)]
        dice.shuffle(places)
        assert [where for *_, where in moves(decoded(encounter(*places)))] == [f"W{start}" for start in days]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [True]),
        ({"code": "Z992", "clinicalStatus": concept("active")}, [True]),
        ({"code": "N18.5"}, []),
        ({"verificationStatus": concept("provisional")}, []),
        ({"abatementDateTime": day(2)}, [False]),
        *(({"clinicalStatus": concept(code)}, [False]) for code in ("resolved", "inactive")),
        *(({"verificationStatus": concept(code)}, [False]) for code in ("refuted", "entered-in-error")),
    ],
)
def test_a_condition_says_whether_a_patient_is_on_dialysis(fields, expected):
    assert stated(decoded(condition(**fields)), "dialysis") == expected


def test_an_ended_condition_does_not_overrule_one_that_holds():
    record = bundle(condition(), condition("Z99.2", clinicalStatus=concept("resolved")), timestamp=day(3))
    assert stated(decoded(record), "dialysis") == [True]


def test_context_that_is_labelled_as_a_test_is_passed_over():
    label = {"security": [{"code": "HTEST"}]}
    assert decoded(bundle(patient(meta=label), encounter(meta=label), condition(meta=label))).updates == []
    assert decoded(bundle(patient(), observation(meta=label))).updates == []


def test_vital_signs_are_read_from_their_panel_whatever_the_specimen():
    def part(*codes, value, unit):
        coding = [{"system": "http://loinc.org", "code": code} for code in codes]
        return {"code": {"coding": coding}, "valueQuantity": {"value": value, "code": unit}}

    parts = [part("8480-6", value=88, unit="mm[Hg]"), part("8462-4", value=50, unit="mm[Hg]")]
    assert values(observation("85354-9", None, component=parts)) == [88]
    bladder = observation(specimen={"display": "Urine"}) | part("8334-5", value=101.3, unit="[degF]")
    assert values(bladder) == [38.5]
    assert values(observation() | part("8310-5", "60833-1", value=30, unit="Cel")) == []
