import gzip
from datetime import UTC, date, datetime

import pytest

from bench.hl7_feed import CHARTED_ORDERS, hl7_feed
from cdrisk.formats.source import PassedOver
from tests.formats.messages import (
    CREATININE,
    CRP,
    NAAT,
    PID,
    TIME,
    WBC,
    decoded,
    message,
    obr,
    observations,
    obx,
    oru,
    patients,
    reasons,
    spm,
    standing,
    updates,
    values,
)


@pytest.mark.parametrize(
    ("written", "read"),
    [("=^23", (23, None)), ("^23", (23, None)), ("<^0.5", (0.5, "<")), (">=^300", (300, ">=")), ("<5", (5, "<"))],
)
def test_a_structured_number_keeps_its_comparator(written, read):
    [crp] = observations(oru(obx(CRP, written, kind="SN")))
    assert (crp.value, crp.comparator) == read


@pytest.mark.parametrize("written", ["<>^23", "^1^:^256", "^1^-^5", "^1^^5", "^2^+", "1~2", "1,6,0", "NaN", '""', ""])
def test_what_is_not_one_number_is_refused_and_charted_as_unusable(written):
    record = oru(obx(CRP, written, kind="SN"), obx())
    assert (values(record), reasons(record)) == ([None, 18.2], ["bad_value"])


@pytest.mark.parametrize(("written", "value"), [("01.60", 1.6), (".9", 0.9), ("+1.2", 1.2), (" 1.2 ", 1.2)])
def test_leading_zeroes_and_signs_are_numbers(written, value):
    assert values(oru(obx(CREATININE, written))) == [value]


def test_a_value_flagged_as_off_the_scale_is_a_bound():
    assert observations(oru(obx(CRP, "300", flag=">")))[0].comparator == ">"


@pytest.mark.parametrize("unit", ["10\\S\\9/L", "10^9/L", "x10^3/uL^^L", "^K/uL", "GL^10*9/L^L", "GL^^L^10*9/L^^UCUM"])
def test_a_unit_is_found_in_any_component(unit):
    assert values(oru(obx(unit=unit))) == [18.2]


@pytest.mark.parametrize("unit", ["", "furlongs", "/uL^10*9/L"])
def test_a_missing_unknown_or_contradictory_unit_is_never_guessed(unit):
    assert (values(oru(obx(unit=unit))), reasons(oru(obx(unit=unit)))) == ([None], ["unknown_unit"])


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\r", b"\n"),
        lambda data: data.replace(b"\r", b"\r\n"),
        lambda data: data.replace(b"\r", b"\n\n  "),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\x0b" + data + b"\x1c\r",
        lambda data: data.rstrip() + b"\r\n\x1a",
        lambda data: data.replace(b"^~\\&", b"^~\\&#"),
        lambda data: data.translate(bytes.maketrans(b"|^~\\&", b"!@#$%")),
        lambda data: b"FHS|^~\\&\rBHS|^~\\&\r" + data + b"BTS\rFTS|1\r",
        lambda data: data.replace(b"Ada", b"Mu\xf1oz"),
    ],
)
def test_line_ends_frames_and_delimiters_change_nothing(change):
    record = oru(obx(), obx(CREATININE, "1.1"))
    assert values(record) == [18.2, 1.1]
    assert decoded(change(record)) == decoded(record)


def test_a_bad_message_costs_no_other_in_its_file():
    other = oru(obx(value="7"), pid="PID|1||B9")
    joined = oru(obx()).rstrip() + oru(obx(), pid="PID|1") + b"\xef\xbb\xbf" + other
    assert patients(joined) == [("A123", "GENHOSP"), ("B9", "")]
    assert [(one.reason, one.where) for one in decoded(joined).refusals] == [("no_patient", "message 2")]


def test_results_never_fall_to_the_patient_before_them():
    record = message(PID, obr(), obx(), "PID|2", obr("F2"), obx(value="7"), "PID|3||C5", obr("F3"), obx(value="9"))
    assert (patients(record), values(record)) == ([("A123", "GENHOSP"), ("C5", "")], [18.2, 9])


def test_the_declared_character_set_is_used():
    parts = {"pid": "PID|1||Ñ1", "codec": "latin-1"}
    declared = oru(obx(CREATININE, "132.6", "µmol/L"), charset="8859/1", **parts)
    assert (patients(declared), values(declared)) == ([("Ñ1", "")], [1.5])
    assert reasons(oru(obx(), **parts)) == ["not_utf8"]
    assert reasons(oru(obx(), charset="EBCDIC")) == ["not_utf8"]


@pytest.mark.parametrize(
    ("written", "utc"),
    [
        ("20260301083000.25+0100", "2026-03-01T07:30:00.25"),
        ("202603010830-0330", "2026-03-01T12:00"),
        ('""', "2026-03-01T08:00"),
        ("20260301", "2026-03-01T00:00"),
        ("202610250130", "2026-10-25T00:30"),
    ],
)
def test_times_are_read_in_their_own_zone_else_the_sites(written, utc):
    [wbc] = observations(oru(obx(time=written), sent="20260301"), timezone="Europe/London")
    assert wbc.collected_at == datetime.fromisoformat(utc).replace(tzinfo=UTC)


@pytest.mark.parametrize("written", ["20150926garbage", "202603", "20260230", "202603010830", "20260301+9900"])
def test_a_bad_or_zoneless_time_is_refused_and_not_replaced_by_another(written):
    record = oru(obx(time=written), sent="20260301")
    assert ([(one.value, one.doubt) for one in observations(record)], reasons(record)) == (
        [(None, "undated")],
        ["bad_time"],
    )


def test_a_time_without_an_offset_has_that_of_its_message():
    [wbc] = observations(oru(obx(time="202603010830"), sent="202603010900-0800"), timezone="Europe/Madrid")
    assert wbc.collected_at == datetime(2026, 3, 1, 16, 30, tzinfo=UTC)


def test_the_specimens_time_comes_first():
    [wbc] = observations(oru(obx(time="202603011000+0000"), spm(time="202603010700+0000^202603010730+0000")))
    assert (wbc.collected_at.hour, wbc.specimen) == (7, "S1")


@pytest.mark.parametrize("reported", ["", TIME])
@pytest.mark.parametrize(
    ("status", "stands"),
    [
        ("C", 9),
        ("A", 9),
        ("W", "cancelled"),
        ("D", "cancelled"),
        ("X", "cancelled"),
        ("P", 18.2),
        ("I", 18.2),
        ("Z", "18.2?"),
    ],
)
def test_a_later_status_acts_even_if_the_report_time_is_unchanged_or_absent(reported, status, stands):
    order = obr(reported=reported)
    assert standing(oru(obx(), order=order), oru(obx(value="9", status=status), order=order)) == [stands]


def test_the_later_of_two_corrections_stands():
    first, second = (oru(obx(value=v, status="C"), order=obr(reported=f"20260301{v}00+0000")) for v in ("10", "11"))
    assert standing(first, second) == [11]


def test_a_cancellation_or_correction_without_a_collection_time_still_displaces_the_value():
    assert standing(oru(obx()), oru(obx(value='""', status="D"), order=obr(time=""))) == ["cancelled"]
    assert standing(oru(obx()), oru(obx(value="9", status="C"), order=obr(time=""))) == ["18.2?"]


def test_the_orders_status_counts_only_where_the_result_has_none():
    assert values(oru(obx(), order=obr(status="A"))) == [18.2]
    assert values(oru(obx(status=""), order=obr(status="A"))) == []
    assert values(oru(obx(status=""), order=obr(status="F"))) == [18.2]


def test_a_result_made_final_without_its_value_needs_the_preliminary_one():
    records = oru(obx(status="P")), oru(obx(value="", status="U"))
    assert standing(*records, use_preliminary=True) == [18.2]
    assert standing(*records) == [None]


def test_two_orders_are_two_results():
    assert standing(oru(obx()), oru(obx(value="9"), order=obr("F2"))) == [18.2, 9]


@pytest.mark.parametrize("mode", ["T", "D", "N", "V", "t^A"])
def test_test_traffic_is_passed_over_unless_accepted(mode):
    record = oru(obx(), mode=mode)
    assert (values(record), [one.code for one in decoded(record).passed_over]) == ([], ["test traffic"])
    assert values(record, accept_test_traffic=True) == [18.2]


@pytest.mark.parametrize(
    "record",
    [
        oru(obx("2161-8^Creatinine^LN", "20", "mg/dL")),
        oru(obx(CREATININE, "20"), spm(kind="UR")),
        oru(obx(CREATININE, "20"), spm(kind="122575003^^SCT")),
        oru(obx(CREATININE, "20"), spm(kind="X1^24h urine^L")),
        oru(obx(CREATININE, "20"), order=obr(source="UR&&HL70070^^^")),
        oru(obx("CREA^Creatinine^L^2161-8^^LN", "20", "mg/dL")),
        oru(obx("CREA^Creatinine, urine^L", "20", "mg/dL")),
    ],
)
def test_urine_creatinine_is_never_serum_creatinine(record):
    outcome = decoded(record, codes={"CREA": "creatinine"})
    assert (outcome.updates, outcome.refusals, len(outcome.passed_over)) == ([], [], 1)


@pytest.mark.parametrize("test", ["2160-0^Creatinine^99LOCAL", "creatinine^Creatinine^L", "creatinine", "^Creatinine"])
def test_a_name_gives_no_value(test):
    record = oru(obx(test, "20", "mg/dL"))
    assert (values(record), reasons(record)) == ([None], ["unmapped_code"])


def test_a_code_that_was_passed_over_is_spelt_as_the_site_map_wants_it():
    record = oru(obx("K1^Creatinine^99LAB", "88.4", "UMOLL"))
    assert decoded(record).passed_over == [PassedOver("99LAB|K1", "Creatinine", "UMOLL", raises_doubt=True)]
    assert values(record, codes={"99LAB|K1": "creatinine"}, units={"UMOLL": "umol/L"}) == [1]
    assert values(oru(obx(f"W^WBC^L^{WBC}^^LN", unit="10*9/L"))) == [18.2]


@pytest.mark.parametrize(
    ("kind", "written", "answer"),
    [
        ("CWE", "260373001^Detected^SCT", "positive"),
        ("CWE", "260415000^^SCT", "negative"),
        ("CE", "N1^Not Detected^L", "negative"),
        ("CWE", "^^^^^^^^Positive", "positive"),
        ("CWE", "260373001^Not detected^SCT", None),
        ("CWE", "POS^Presumptive^L", None),
        ("CWE", "260373001^Detected^SCT~260415000^Not detected^SCT", None),
        ("TX", "Not~detected", "negative"),
        ("TX", "Not\ndetected", "negative"),
        ("FT", "Not\\.br\\\\H\\detected\\N\\", "negative"),
        ("TX", "Detected~in error, disregard", None),
        ("ST", "DETECTED - critical result called to RN", "positive"),
        ("ST", "Detected, called in error", None),
        ("ST", "Negative for C. difficile toxins A and/or B; repeat testing not recommended", "negative"),
    ],
)
def test_coded_and_written_answers(kind, written, answer):
    assert values(oru(obx(NAAT, written, kind=kind), spm(kind="STL"))) == [answer]


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        (("C. difficile toxin NOT", "DETECTED"), "negative"),
        (("Detected", "in error"), "positive?"),
        (("Not detected", "in error"), "negative?"),
        (("Previously", "detected"), None),
        (("Toxin was not", "detected", "Called to the ward"), "negative"),
        (("POS", "POS"), "positive"),
    ],
)
def test_a_text_over_several_segments_is_read_whole(lines, answer):
    assert standing(oru(*(obx(NAAT, line, kind="TX") for line in lines)), analyte="cdiff_naat") == [answer]


def test_the_patient_is_the_preferred_id_else_the_record_number():
    record = oru(obx(), pid="PID|1||N9^^^NHS^NH~A\\T\\1^^^GH&1.2.3&ISO^MR||||195004")
    assert patients(record) == [("A&1", "GH")]
    assert patients(record, preferred_authorities=["NHS"]) == [("N9", "NHS")]
    assert patients(record, authorities={"urn:oid:1.2.3": "GENHOSP"}) == [("A&1", "GENHOSP")]
    assert observations(record)[0].birth_date == date(1950, 4, 28)


def merges(*segments, **site):
    record = message("EVN|A40|20260302080000+0000", *segments, kind="ADT^A40")
    found = [update.merge for update in updates(record, **site)]
    return [tuple(f"{who.patient_id}@{who.authority}" for who in (one.retired, one.survivor)) for one in found]


def test_a_merge_retires_each_id_in_favour_of_its_own_authoritys():
    assert merges(PID, "MRG|B9^^^GENHOSP^MR") == [("B9@GENHOSP", "A123@GENHOSP")]
    assert merges(PID, "MRG|B9") == [("B9@GENHOSP", "A123@GENHOSP")]
    assert merges(PID, "MRG|A123^^^GENHOSP^MR") == []
    both = merges("PID|1||A^^^X^MR~B^^^Y^MR", "MRG|C^^^Y^MR~77^^^X^AN~D^^^X^MR")
    assert both == [("C@Y", "B@Y"), ("D@X", "A@X")]


def test_a_merge_that_lacks_either_patient_is_refused():
    assert reasons(message(PID, kind="ADT^A40")) == ["malformed"]
    assert reasons(message("MRG|B9", kind="ADT^A40")) == ["no_patient"]


def test_other_types_of_message_give_no_results():
    outcome = decoded(oru(obx(), kind="ORM^O01"))
    assert (outcome.updates, [one.code for one in outcome.passed_over]) == ([], ["ORM^O01"])
    [update] = decoded(oru(obx(), kind="ADT^A08")).updates
    assert [one.analyte for one in update.observations] == ["context"]


def test_the_benchmarks_feed_is_sound_and_mostly_of_no_use():
    records = list(hl7_feed(500))
    outcomes = list(map(decoded, records))
    assert not any(outcome.refusals for outcome in outcomes)
    is_charted = [any(order in record for order in CHARTED_ORDERS) for record in records]
    charted = [[one.analyte for update in outcome.updates for one in update.observations] for outcome in outcomes]
    assert {analytes[0] for analytes in charted} == {"context"}
    assert [bool(analytes[1:]) for analytes in charted] == is_charted
    assert 0.2 < sum(is_charted) / len(records) < 0.4


def test_every_result_of_no_use_is_counted_as_passed_over():
    sodium, smear = obx("2951-2^Sodium^LN", "140", "mmol/L"), obx("SM^Smear^L", "normal", kind="ST")
    outcome = decoded(oru(sodium, obx(), smear, sodium) + oru(sodium))
    assert [one.code for one in outcome.passed_over] == ["2951-2", "L|SM", "2951-2", "2951-2"]
    assert len(outcome.updates) == 1


def test_a_message_with_too_many_results_is_refused():
    assert reasons(oru(*[obx()] * 1001)) == ["too_large"]


def test_a_word_that_only_contains_urin_rules_nothing_out():
    assert values(oru(obx(f"{CREATININE}^Creatinine during dialysis^LN", "4", "mg/dL"))) == [4]


@pytest.mark.parametrize("site", [{}, {"preferred_authorities": ["H"]}])
def test_an_account_number_is_not_taken_for_the_patients_id(site):
    assert patients(oru(obx(), pid="PID|1||555^^^H^AN~A1^^^H^PI"), **site) == [("A1", "H")]


def test_a_changed_account_number_does_not_move_the_chart_that_has_its_digits():
    found = decoded(message(PID, "MRG|555^^^GENHOSP^AN", kind="ADT^A47"))
    assert (found.updates, [one.code for one in found.passed_over]) == ([], ["MRG"])


def test_a_local_code_under_a_urine_panel_is_not_blood_unless_its_specimen_or_loinc_says_so():
    order, site = obr().replace("PANEL", "UA^Urinalysis"), {"codes": {"WBC": "wbc"}}
    local = obx("WBC^WBC^L", "9000", "/uL")
    assert values(oru(local, order=order), **site) == []
    assert values(oru(local, spm(), order=order), **site) == [9]
    assert values(oru(obx(), order=order), **site) == [18.2]


def test_a_result_of_unknown_status_is_reported_once_and_still_charted_as_unusable():
    record = oru(obx(status="Z"), obx(CRP, ""))
    assert (values(record), reasons(record)) == ([None, None], ["malformed", "bad_value"])


@pytest.mark.parametrize(
    "segments",
    [
        [obx(value="Called to the ward at 14:30", kind="TX", sub_id="2")],
        [obx(value="Smear reviewed", kind="TX", status="B")],
        [obx(value="Specimen hemolyzed", kind="TX", status="C", sub_id="2")],
        [obx(), obx(value="Critical result, read back", kind="ST")],
        *([obx(value="", status=status)] for status in "BV"),
    ],
)
def test_a_comment_or_a_status_without_a_value_changes_nothing(segments):
    later = oru(*segments, order=obr(reported="202603011200+0000"))
    assert (standing(oru(obx(), order=obr(reported=TIME)), later), reasons(later)) == ([18.2], [])


@pytest.mark.parametrize("text", [obx(value="See note", kind="TX"), obx(value="Now 28", kind="TX", sub_id="2")])
def test_a_text_that_may_replace_the_value_is_no_comment(text):
    assert standing(oru(obx()), oru(text)) == ["18.2?"]


def test_an_order_that_is_corrected_but_not_final_corrects():
    assert standing(oru(obx()), oru(obx(value="9", status=""), order=obr(status="M"))) == [9]


@pytest.mark.parametrize(
    ("written", "beside", "value"),
    [("18,2", "1", 18.2), ("<0,5", "1", 0.5), ("1,234", "0,9", 1.234), ("1,234", "0.9", 1234), ("1,234", "1", None)],
)
def test_a_comma_is_read_as_in_a_table(written, beside, value):
    assert values(oru(obx(CRP, written), obx("718-7", beside)))[0] == value


@pytest.mark.parametrize(("value", "unit"), [("18.2", "10*6/mL"), ("18200", "{WBC}/uL"), ("18.2", "10*3{cells}/uL")])
def test_ucums_annotations_and_other_volumes_are_read(value, unit):
    assert values(oru(obx(value=value, unit=unit))) == [18.2]


def test_a_bound_may_be_one_of_several_flags():
    assert observations(oru(obx(CREATININE, "0.2", flag="L~<")))[0].comparator == "<"


def test_only_ribotype_027_may_be_presumptive():
    assert values(oru(obx("87755-5", "027-NAP1-BI PRESUMPTIVE POSITIVE", kind="ST"))) == ["presumptive positive"]
    assert values(oru(obx(NAAT, "Presumptive positive", kind="ST"))) == [None]


def test_the_sites_encoding_holds_where_a_message_or_table_names_none():
    record = oru(obx(CREATININE, "132.6", "µmol/L"), codec="latin-1")
    table = "MRN,Collected,Creatinine (µmol/L)\nA,2026-03-01T08:00Z,132.6\n".encode("latin-1")
    for data in (record, table, gzip.compress(table)):
        [refusal] = decoded(data).refusals
        assert (refusal.reason, "encoding" in refusal.message) == ("not_utf8", True)
        assert values(data, encoding="cp1252") == [1.5]
    assert values(oru(obx(CREATININE, "132.6", "µmol/L"), charset="UNICODE UTF-8"), encoding="cp1252") == [1.5]


@pytest.mark.parametrize("name", ["klingon", "utf-16", "hex"])
def test_an_encoding_that_cannot_be_used_is_a_bad_setting(name):
    with pytest.raises(ValueError, match="extends ASCII"):
        decoded(b"", encoding=name)


@pytest.mark.parametrize(
    ("ids", "chosen"),
    [("123456780^^^SSA^SS~A1^^^H", "A1"), ("N9^^^NHS^NH~A1^^^H^PI", "A1"), ("G5^^^H^GI~D7^^^DMV^DL", "D7")],
)
def test_ids_are_ranked_by_their_type(ids, chosen):
    assert patients(oru(obx(), pid=f"PID|1||{ids}"))[0][0] == chosen


def test_a_placeholder_is_nobodys_id():
    assert reasons(oru(obx(), pid="PID|1||999-99-9999^^^SSA^SS")) == ["no_patient"]


@pytest.mark.parametrize("trigger", ["A30", "A39", "A46"])
@pytest.mark.parametrize("segments", [("PID|1||NEW^^^H", "MRG|OLD^^^H"), ("PID|1|NEW^^^H", "MRG||||OLD^^^H")])
def test_older_kinds_of_merge_are_read(trigger, segments):
    [update] = updates(message(*segments, kind=f"ADT^{trigger}"))
    assert (update.merge.retired.patient_id, update.merge.survivor.patient_id) == ("OLD", "NEW")
