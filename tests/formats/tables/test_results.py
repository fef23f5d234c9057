import csv
import gzip
import io
from datetime import UTC, datetime

import pytest

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.tables.risk_csv import as_text
from tests.formats.tables.reading import decoded, observations, refusal, values, workbook
from tests.support import decode_bytes, event, json_lines, run_cdrisk, timeless, write_events

LONG = "patient_id,collected_at,analyte,value,unit\n"
CLEAN = LONG + "0042,2026-03-01 08:30,wbc,18.2,10*9/L\nB7,2026-03-14 09:00,crp,<5,mg/L\n"
SHEET = "sample_id,patient_id,collected_at\nS1,P1,2026-03-01 08:30\nS2,P2,2026-03-02 08:30\n"
AT = datetime(2026, 3, 1, 8, 30, tzinfo=UTC)

SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and old Mac line ends": CLEAN.replace(",", "\t").replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "a BOM and spaces": "\ufeff" + CLEAN.replace(",", " , "),
    "titles and empty rows": "Report, March,,,\nPatient:,all\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "other names": CLEAN.replace(LONG, 'MRN,"Collection\nDate",TEST NAME,Result,Units\n'),
    "a separator after each row": LONG + CLEAN.removeprefix(LONG).replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,18.2,\n",
    "day first": CLEAN.replace("2026-03-01", "01/03/2026").replace("2026-03-14", "14/03/2026"),
    "month first": CLEAN.replace("2026-03-01", "3/1/2026").replace("2026-03-14", "3/14/2026"),
    "gzip": gzip.compress(CLEAN.encode()),
    "a workbook": workbook(Notes=[["Read me"]], Data=[[], *([None, *r] for r in csv.reader(io.StringIO(CLEAN)))]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way):
    assert values(SAVED[way]) == [("0042", "wbc", None, 18.2), ("B7", "crp", "<", 5)]
    saved, clean = decoded(SAVED[way]), decoded(CLEAN)
    for _, one in observations(saved) + observations(clean):
        one.sent_value = None  # A decimal comma stays in the value as it was sent.
    assert saved.updates == clean.updates


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("IL-6 (pg/mL)", "12.5", ("il6", None, 12.5)),
        ("Hu TNF-α (36) [ng/mL]", "*0.5", ("tnf_alpha", None, 500)),
        ("IL-8/CXCL8 pg/ml", "> 10000", ("il8", ">", 10000)),
        ("Serum creatinine (µmol/L)", "132.6", ("creatinine", None, 1.5)),
        ("creatinine_mg_dl", "1.6 H", ("creatinine", None, 1.6)),
        ("White blood cell count (x10^9/L)", "15", ("wbc", None, 15)),
        ("WBC", "15 200 /uL", ("wbc", None, 15.2)),
        ("WBC", "15 10*9/L", ("wbc", None, 15)),
        ("Clostridioides difficile PCR", "Not detected", ("cdiff_naat", None, "negative")),
    ],
)
def test_a_wide_table_names_analytes_as_labs_do(header, cell, expected):
    assert values(f"Sample,{header}\nS1,{cell}\n", sheet=SHEET) == [("P1", *expected)]


@pytest.mark.parametrize(
    "header", ["Urine creatinine (mg/dL)", "Creatinine (urine)", "Creatinine urine mg/dL", "IL-2R (pg/mL)", "WBC (%)"]
)
def test_a_look_alike_column_is_passed_over(header):
    assert values(f"Sample,CRP (mg/L),{header}\nS1,7,30\n") == [("S1", "crp", None, 7)]


@pytest.mark.parametrize(
    ("column", "urine", "serum"),
    [("Specimen", "Urine", "Serum"), ("Specimen type", "24h urine", "EDTA plasma"), ("LOINC", "2161-8", "2160-0")],
)
def test_urine_creatinine_is_never_serum_creatinine(column, urine, serum):
    rows = f"A,2026-03-01,{urine},Creatinine,30,mg/dL\nA,2026-03-01,{serum},Creatinine,0.9,mg/dL\n"
    assert values(f"MRN,Date,{column},Test,Result,Unit\n{rows}") == [("A", "creatinine", None, 0.9)]


def test_a_comparator_in_words_is_kept_or_refused():
    table = "patient_id,collected_at,analyte,comparator,value,unit\nA,2026-03-01 08:30,crp,{},5,mg/L\n"
    assert values(table.format("LT")) == [("A", "crp", "<", 5)]
    assert refusal(table.format("about")).reason == Reason.BAD_VALUE


def test_a_local_code_needs_the_sites_map():
    table = "MRN,Date,Test code,Test name,Result,Unit\nA,2026-03-01,L17,Creatinine,0.9,mg/dL\n"
    assert decoded(table).passed_over == [("L17", "Creatinine", "mg/dL", True)]
    assert values(table, codes={"L17": "creatinine"}) == [("A", "creatinine", None, 0.9)]


@pytest.mark.parametrize("table", ["Sample,WBC\n,/uL\nS1,9000\n", "Sample,WBC,WBC unit\nS1,9000,/uL\n"])
def test_a_unit_may_stand_below_or_beside_its_analyte(table):
    assert values(table) == [("S1", "wbc", None, 9)]


@pytest.mark.parametrize("table", ["Sample;WBC (/uL)\nS1;15.200\n", 'Sample,WBC (/uL)\nS1,"15,200"\n'])
def test_a_number_that_could_be_two_is_refused_and_charted_as_unusable(table):
    found = decoded(table)
    assert (found.refusals[0].reason, found.refusals[0].where) == (Reason.AMBIGUOUS, "line 2")
    assert observations(found)[0][1].doubt


def test_the_other_numbers_of_a_table_settle_its_decimal_mark():
    assert values("Sample;WBC (/uL);CRP (mg/L)\nS1;15.200;0,5\n")[1] == ("S1", "wbc", None, 15.2)


def test_an_unquoted_decimal_comma_costs_its_row_alone():
    found = decoded(CLEAN.replace("18.2", "18,2"))
    assert [(r.where, r.reason) for r in found.refusals] == [("line 2", Reason.MALFORMED)]
    assert [who for who, one in observations(found) if not one.doubt] == ["B7"]


def test_an_out_of_range_mark_needs_a_limit():
    assert "limit" in refusal("Sample,IL-6 (pg/mL)\nS1,OOR <\n").message
    table = "Sample,Analyte,Conc (pg/mL),LLOQ,ULOQ\nS1,IL-6,OOR <,3.2,9000\nS2,IL-6,>ULOQ,3.2,9000\n"
    assert values(table) == [("S1", "il6", "<", 3.2), ("S2", "il6", ">", 9000)]


@pytest.mark.parametrize(
    "spelling",
    ["2026/03/01 08:30", "1 Mar 2026 8:30 AM", '"March 1, 2026 08:30"', "202603010830", "2026-03-01 09:30 +0100"],
)
def test_a_time_may_be_spelt_in_many_ways(spelling):
    assert observations(decoded(f"{LONG}A,{spelling},wbc,9,10*9/L"))[0][1].collected_at == AT


def test_a_date_and_a_time_may_have_a_column_each():
    table = "MRN,Collection date,Collection time,CRP (mg/L)\nA,2026-03-01,8:30,4\n"
    assert observations(decoded(table))[0][1].collected_at == AT


@pytest.mark.parametrize("spelling", ["01/03/2026 08:30", "01.03.26 08:30"])
def test_a_date_that_could_be_two_needs_the_sites_order(spelling):
    table = f"{LONG}A,{spelling},wbc,9,10*9/L"
    assert "--date-order" in refusal(table).message
    assert observations(decoded(table, date_order="dmy"))[0][1].collected_at == AT


def test_a_workbook_keeps_its_numbers_and_dates_and_every_sheet_is_read():
    header = ["MRN", "Collected", "Creatinine (mg/dL)"]
    book = workbook(A=[header, [7, AT.replace(tzinfo=None), 1.125]], B=[header, [8, "2026-03-01", 2]])
    assert values(book) == [("7", "creatinine", None, 1.125), ("8", "creatinine", None, 2)]


def test_a_status_is_honoured_and_an_unknown_one_is_not_final():
    rows = "".join(f"{status},2026-03-01,9,{status}\n" for status in ("F", "Amended", "Prelim", "Canceled", "Held"))
    found = decoded("MRN,Date,CRP (mg/L),Status\n" + rows)
    assert [(who, one.status, one.value) for who, one in observations(found)] == [
        ("F", "final", 9),
        ("Amended", "corrected", 9),
        ("Canceled", "cancelled", None),
        ("Held", "final", None),
    ]


def test_event_ids_differ_wherever_rows_do():
    row = "A,2026-03-01,wbc,9,10*9/L"
    rows = [row, row.replace("A,", "B,"), row.replace("-01", "-02"), row.replace(",9,", ",8,")]
    assert len({decoded(LONG + row).updates[0].event_id for row in rows}) == 4


XPONENT = """"Program","xPONENT","","MAGPIX"
"Date","3/9/2026","5:42 PM"

"DataType:","Median"
"Location","Sample","IL-6","Total Events"
"3(1,C1)","S1","7777","300"

"DataType:","Result"
"Location","Sample","IL-6","Total Events"
"1(1,A1)","Standard1","10000","300"
"3(1,C1)","S1","10","300"
"4(1,D1)","S1","14","300"
"5(1,E1)","S2","< 3.2","300"

"DataType:","Avg Result"
"Sample","IL-6"
"S1","12"

"DataType:","Units"
"Analyte:","IL-6"
"BeadID:","57"
"Units:","pg/mL"

-- CRC --
"""


def test_a_luminex_export_gives_concentrations_and_never_fluorescence():
    assert values(XPONENT, sheet=SHEET) == [("P1", "il6", None, 12), ("P2", "il6", "<", 3.2)]
    assert "no concentrations" in refusal(XPONENT.replace("Result", "Count")).message


def test_a_sample_that_the_sheet_lacks_or_contradicts_is_refused():
    assert refusal("Sample,CRP (mg/L)\nS9,4\n", sheet=SHEET).reason == Reason.NO_PATIENT
    assert refusal("Sample,MRN,CRP (mg/L)\nS1,P2,4\n", sheet=SHEET).reason == Reason.AMBIGUOUS


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (SHEET + "S1,P3,2026-03-01\n", "line 4: a sample has two rows"),
        (SHEET + "S3,P3,\n", "line 4: a sample has no collection time"),
        ("sample_id,collected_at\nS1,2026-03-01\n", "no column patient_id"),
    ],
)
def test_a_faulty_sample_sheet_is_refused_with_its_cause(sheet, cause):
    with pytest.raises(Refused, match=cause):
        decoded(CLEAN, sheet=sheet)


@pytest.mark.slow
def test_a_patient_gets_the_same_risks_from_csv_as_from_json(tmp_path):
    events = write_events(tmp_path / "a.jsonl", [event(event_id="e1", wbc=18.2, creatinine=1.1, cdiff_naat="positive")])
    table = tmp_path / "a.csv"
    table.write_text(
        "event_id,patient_id,authority,collected_at,WBC (/uL),Creatinine (mg/dL),cdiff_naat\n"
        "e1,P1,TEST,2026-03-01T08:00Z,18200,1.1,Detected\n"
    )
    from_json, from_csv = (json_lines(run_cdrisk("score", path, "--json").stdout) for path in (events, table))
    assert "severe" in [risk["label"] for risk in from_json]
    sent = [[(one.pop("sent_value"), one.pop("sent_unit")) for one in risk["basis"]] for risk in from_csv + from_json]
    assert (sent[0][1], sent[-1][1]) == (("18200", "/uL"), (18.2, "10*9/L"))
    assert timeless(from_csv) == timeless(from_json)


@pytest.mark.slow
def test_a_formula_in_exported_csv_stays_text(tmp_path):
    events = write_events(tmp_path / "a.jsonl", [event('=HYPERLINK("x")', wbc=18.2, cdiff_naat="positive")])
    output = run_cdrisk("score", events, "--model", "idsa-severity", "--format", "csv").stdout
    [row] = csv.DictReader(io.StringIO(output))
    assert (row["patient_id"], row["label"]) == ('\'=HYPERLINK("x")', "severe")
    assert list(map(as_text, ["@a", "-1+1", " +1", "a;=1", "A-1"])) == ["'@a", "'-1+1", "' +1", "a;'=1", "A-1"]
    assert list(map(as_text, ["a\t=1", 'a\n "@b', ";;+1", "a; b"])) == ["a\t'=1", "a\n' \"@b", ";;'+1", "a; b"]


@pytest.mark.parametrize(
    "table",
    [
        "MRN,Date,Test,Component,Result,Unit\nA,2026-03-01,Urinalysis,WBC,30,/uL\nA,2026-03-01,CBC,WBC,9000,/uL\n",
        "MRN,Date,Code,Test,Result,Unit\nA,2026-03-01,WBC,WBC urine,30,/uL\nA,2026-03-01,WBC,WBC,9000,/uL\n",
        ",,Urine,Blood\nMRN,Date,WBC (/uL),WBC (/uL)\nA,2026-03-01,30,9000\n",
    ],
)
def test_white_cells_in_urine_are_told_by_their_test_or_group(table):
    assert values(table) == [("A", "wbc", None, 9)]


def test_a_patient_id_that_a_spreadsheet_rounded_is_refused():
    assert "as text" in refusal(CLEAN.replace("0042", "1.23457E+11")).message


def test_a_long_table_may_have_columns_of_analytes_too():
    table = "MRN,Date,Test,Result,CRP (mg/L)\nA,2026-03-01,C diff toxin,pos,7\n"
    assert values(table) == [("A", "cdiff_toxin", None, "positive"), ("A", "crp", None, 7)]


@pytest.mark.parametrize(
    ("column", "word", "status"),
    [
        ("Order Status", "Canceled", "cancelled"),
        ("Lab Status", "Edited Result - FINAL", "corrected"),
        ("Status", "Final result", "final"),
        ("Status", "Auth (Verified)", "final"),
    ],
)
def test_a_status_is_read_as_record_systems_write_it(column, word, status):
    found = decoded(f"MRN,Collected,WBC (K/uL),{column}\nA1,2026-03-01,18,{word}\n")
    assert ([one.status for _, one in observations(found)], found.refusals) == ([status], [])


@pytest.mark.parametrize("column", ["Source", "Type", "Spec Type", "Specimen", "Procedure"])
def test_urine_is_told_in_any_column_that_describes_the_specimen(column):
    table = f"MRN,Collected,Creatinine (mg/dL),{column}\nA1,2026-03-01,30,{{}}\n"
    assert values(table.format("Urine 24h")) == []
    assert values(table.format("BLOOD_VENOUS")) == [("A1", "creatinine", None, 30)]


def test_a_tubes_colour_is_no_specimen_id():
    assert "specimen type" in refusal("MRN,Collected,WBC (K/uL),Specimen\nA1,2026-03-01,18,Lavender\n").message


def test_a_repeated_header_is_skipped_and_another_one_ends_the_table():
    first = "MRN,Collected,WBC (K/uL),Creatinine (mg/dL)\nA1,2026-03-01,18,1\n"
    assert values(first * 2) == values(first) * 2
    found = decoded(first + "MRN,Collected,Creatinine (mg/dL),WBC (K/uL)\nB1,2026-03-01,1,18\n")
    assert {who for who, _ in observations(found)} == {"A1"}
    assert [(one.where, one.reason) for one in found.refusals] == [("line 3", Reason.AMBIGUOUS)]


def test_a_row_that_lacks_its_patient_does_not_start_a_chart_of_its_own():
    table = "MRN,Accession,Collected,Test,Result,Units\nA1,S1,2026-03-01,WBC,8,K/uL\n,S1,2026-03-01,CRP,3,mg/L\n"
    found = decoded(table)
    assert [who for who, _ in observations(found)] == ["A1"]
    assert [(one.where, one.reason) for one in found.refusals] == [("line 3", Reason.NO_PATIENT)]
    assert [who for who, *_ in values(table.replace("A1", ""))] == ["S1", "S1"]


def test_a_refused_value_is_reported_once_and_still_charted_as_unusable():
    found = decoded("Sample,IL-6 (pg/mL),CRP (mg/L)\nS1,OOR <,see note\n")
    assert [one.found for one in found.refusals] == ["OOR <", "see note"]
    assert [bool(one.doubt) for _, one in observations(found)] == [True, True]


@pytest.mark.parametrize(
    "cells",
    ["3/1/2026 12:00:00 AM,08:30", "2026-03-01 00:00:00.000,08:30", "3/1/2026,3/1/2026 8:30", "2026-03-01,830"],
)
def test_the_time_column_counts_however_a_database_wrote_the_date(cells):
    found = decoded(f"MRN,Collection Date,Collection Time,WBC (K/uL)\nA1,{cells},18\n", date_order="mdy")
    assert [one.collected_at for _, one in observations(found)] == [AT]


def test_a_column_that_names_the_collection_comes_before_a_bare_date():
    found = decoded("MRN,Date,Sample Collected,WBC (K/uL)\nA1,2026-03-04,2026-03-01 08:30,18\n")
    assert [one.collected_at for _, one in observations(found)] == [AT]


@pytest.mark.parametrize("day", ["2026-03-01T00:00:00Z", "2026-03-01 00:00:00+01:00"])
@pytest.mark.parametrize(("clock", "reasons"), [("08:30", ["ambiguous"]), ("00:00", []), ("", [])])
def test_midnight_with_an_offset_does_not_hide_a_time_of_day(day, clock, reasons):
    table = f"patient_id,collection date,collection time,analyte,value,unit\nP1,{day},{clock},wbc,9,10*9/L\n"
    found = decode_bytes(table.encode(), timezone="UTC")
    assert [refusal.reason for refusal in found.refusals] == reasons
    assert [bool(one.doubt) for update in found.updates for one in update.observations] == [bool(reasons)]
