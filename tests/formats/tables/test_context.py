import random
from datetime import UTC, date, datetime

import polars as pl
import pytest

from cdrisk.formats.tables.frames import frame_source
from tests.formats.said import contexts, messages, moves, stated
from tests.formats.tables.reading import decoded, observations, parquet, workbook

PATIENTS = "MRN,DOB,Gender,Date of death,Dialysis,Name\nA,1950-04-12,F,2026-03-05,no,Ada Madeup\nB,,U,,Y,\n"
TRANSFERS = "patient_id,visit_id,event_type,unit,bed,in_time,out_time\n"
RESULTS = "patient_id,collected_at,analyte,value,unit,ward,sex\n"


def transfers(*rows):
    def line(visit, kind, unit, *days):
        return ",".join(["A", visit, kind, unit, "", *(f"2026-03-{day:02} 08:00" if day else "" for day in days)])

    return TRANSFERS + "\n".join(line(*row) for row in rows)


def result(day, ward, sex="F"):
    return f"A,2026-03-{day:02} 08:00,wbc,9,K/uL,{ward},{sex}\n"


def test_a_table_of_patients_gives_each_fact_and_no_name():
    found = decoded(PATIENTS)
    assert [one.birth_date for one in contexts(found) if one.birth_date] == [date(1950, 4, 12)]
    assert (stated(found, "sex"), stated(found, "dialysis"), found.refusals) == (["female"], [False, True], [])
    [death] = (one for one in contexts(found) if one.context.died is not None)
    assert (death.context.died_at, death.context.sex) == (datetime(2026, 3, 5, 23, 59, 59, tzinfo=UTC), None)
    assert "Madeup" not in repr(found)


def test_a_bad_cell_is_refused_and_costs_no_other():
    found = decoded("patient_id,sex,dod,dialysis\nA,2,2026-03-05,yes\nB,M,someday,perhaps\n,F,,\n")
    assert [(one.where, one.reason) for one in found.refusals] == [
        *(("line 2", "bad_value"), ("line 3", "bad_value"), ("line 3", "bad_time"), ("line 4", "no_patient"))
    ]
    assert (stated(found, "sex"), stated(found, "died"), stated(found, "dialysis")) == (["male"], [True], [True])


def test_a_bad_class_or_end_does_not_cost_the_admission():
    found = decoded("patient_id,class,ward,admitted,discharged\nA,day case,4\xa0W,2026-03-01,soon\n")
    assert (moves(found), len(found.refusals)) == ([("admission", "01 00:00", "4 W")], 2)


def test_a_second_table_is_not_read_under_the_first_header():
    found = decoded("patient_id,dod,sex\nA,,F\npatient_id,dod,sex\nB,,M\npatient_id,admitted\nC,2026-03-01\n")
    assert (stated(found, "sex"), stated(found, "died"), len(found.refusals)) == (["female", "male"], [], 1)


def test_only_a_table_of_patients_can_deny_a_death():
    assert stated(decoded("patient_id,deceased\nA,no\nB,\n"), "died") == [False]
    visits = "patient_id,admitted,discharged,deceased\nA,2026-03-01,2026-03-02,0\nB,2026-03-01,2026-03-02 10:00,1\n"
    assert stated(decoded(visits), "died_at") == [datetime(2026, 3, 2, 10, tzinfo=UTC)]
    assert stated(decoded(visits), "died") == [True]


def test_an_admission_has_its_ward_class_and_times_in_two_columns():
    header = "MRN;Visit number;Class;Ward;Admit date;Admit time;Discharge date\n"
    found = decoded(header + "A;V1;E;4W;01/03/2026;0830;14/03/2026\n")
    assert moves(found) == [("admission", "01 08:30", "4W"), ("discharge", "14 23:59", "")]
    assert {(visit.visit_id, visit.patient_class) for visit in stated(found, "visit")} == {("V1", "emergency")}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("V", "", "4W", 1, 2), ("V", "", "ICU", 2, None)], []),
        ([("V", "", "4W", 1, 2), ("V", "", "ICU", 3, 4)], ["04 07:59"]),
        ([("", "", "4W", 1, 2), ("", "", "ICU", 3, 4)], ["02 07:59", "04 07:59"]),
        ([("V", "", "4W", 1, 5), ("V", "", "Theatre", 2, 3)], ["05 07:59"]),
        ([("V", "admit", "4W", 1, 2), ("V", "discharge", "", 2, None)], ["02 08:00"]),
    ],
)
def test_a_time_out_that_no_row_follows_is_a_discharge(rows, expected):
    for ordered in (rows, rows[::-1]):
        found = decoded(transfers(*ordered))
        assert ([at for kind, at, _ in moves(found) if kind == "discharge"], found.refusals) == (expected, [])


def test_event_types_are_read_or_refused():
    rows = [("V", kind, "4W", 1, None) for kind in ("ED", "Cancel transfer", "Transfer Out", "Leave")]
    found = decoded(transfers(*rows, ("V", "", "4W", 3, 2), ("V", "", "4W", None, None)))
    assert moves(found) == [("admission", "01 08:00", "4W"), ("cancelled transfer", "01 08:00", "4W")]
    assert [refusal.reason for refusal in found.refusals] == ["bad_value", "bad_time", "bad_time"]


@pytest.mark.parametrize(
    "table",
    [
        "sample_id,patient_id,collected_at,sex\nS1,A,2026-03-01,F\n",
        "patient_id,date,ward,Stool test\nA,2026-03-01,4W,positive\n",
    ],
)
def test_a_sample_sheet_or_unknown_tests_are_not_taken_for_context(table):
    assert "no results" in messages(decoded(table))[0]


def test_workbooks_parquet_and_frames_give_the_same_context():
    rows = [
        ["patient_id", "sex", "admitted", "dod"],
        ["A", "F", datetime.fromisoformat("2026-03-01 08:00"), date(2026, 3, 5)],
    ]
    expected = decoded("patient_id,sex,admitted,dod\nA,F,2026-03-01 08:00,2026-03-05\n").updates
    frame = pl.DataFrame(rows[1:], rows[0], orient="row")
    assert len(expected) == 3
    for table in (workbook(visits=rows), parquet(frame), frame_source(frame, "")):
        assert decoded(table).updates == expected


def test_context_beside_results_comes_first_and_once():
    rows = [result(day, ward) for day, ward in ((1, "4W"), (1, "4W"), (2, "4W"), (3, "ICU"), (4, "ICU"), (12, "ICU"))]
    found = decoded(RESULTS + "".join(rows))
    assert moves(found) == [("seen", "01 08:00", "4W"), ("seen", "03 08:00", "ICU"), ("seen", "12 08:00", "ICU")]
    assert stated(found, "sex") == ["female"]
    assert [one.analyte for _, one in observations(found)].index("wbc") == 2


def test_each_result_has_its_ward_in_any_order_of_rows():
    for seed in range(30):
        dice = random.Random(seed)
        wards = {day: dice.choice("AAB") for day in dice.sample(range(1, 29), 12)}
        seen = moves(decoded(RESULTS + "".join(result(*pair) for pair in wards.items())))
        assert {day: max(one for one in seen if int(one[1][:2]) <= day)[2] for day in wards} == wards


def test_context_beside_results_changes_no_result_and_no_refusal():
    rows = result(1, "4W", sex="2") + result(2, "4W") + "A,never,wbc,9,K/uL,ICU,F\n"
    found, plain = decoded(RESULTS + rows), decoded(RESULTS.replace("ward,sex", "x,y") + rows)
    assert [update for update in found.updates if not update.observations[0].context] == plain.updates
    assert found.refusals == plain.refusals
    assert contexts(decoded("patient_id,date,WBC (K/uL),unit\nA,2026-03-01,9,4W\n")) == []


def test_a_sample_sheet_gives_a_sex_and_a_ward():
    sheet = "sample_id,patient_id,collected_at,sex,unit,bed\nS1,A,2026-03-01 08:00,M,4W,B\n"
    results = "sample_id,analyte,value,unit\nS1,il6,9,pg/mL\nS1,il8,9,pg/mL\n"
    for table in (results, "sample_id,Bacteroides,Blautia\nS1,5,7\n"):
        found = decoded(table, sheet=sheet)
        assert (moves(found), stated(found, "sex")) == ([("seen", "01 08:00", "4W B")], ["male"])
    assert moves(decoded(results, sheet=sheet.replace("4W,B", "ng/µl,"))) == []
    plain = decoded(results, sheet=sheet.replace("sex,unit,bed", "x,y,z"))
    assert decoded(results, sheet=sheet).updates[2:] == plain.updates


def test_vital_signs_are_read_with_their_units_beside_any_specimen():
    table = "patient_id,date,specimen_type,Temp (°F),SBP,temp_c\nA,2026-03-01,urine,101.3,88 mmHg,38.5 °C\n"
    assert [one.value for _, one in observations(decoded(table))] == [88, 38.5, 38.5]


def test_a_real_hospitals_tables_give_each_positive_its_unit(samples):
    folder = samples.parent / "cohorts" / "mimic4-demo"
    tables = [decoded(folder / name) for name in ("patients.csv", "admissions.csv", "transfers.csv.gz")]
    assert [found.refusals for found in tables] == [[], [], []]
    assert len(stated(tables[0], "sex")) == 100
    said = sorted((pair for found in tables for pair in observations(found)), key=lambda pair: pair[1].collected_at)
    for row in pl.read_csv(folder / "expected.csv", infer_schema=False).iter_rows(named=True):
        at, unit = datetime.fromisoformat(row["charttime"] + "Z"), None
        for who, one in said:
            if who == row["subject_id"] and one.context.visit and one.collected_at <= at:
                unit = None if one.context.movement == "discharge" else one.context.visit.unit or unit
        assert unit == row["careunit"]
