import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.qualitative import read_answer
from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.site import Site

CATALOGUE = Catalogue(Site())
POSITIVE = ["POS", "+", "DETECTED.", "**Detected**", "Positive for C. difficile toxin A/B", "Toxin B gene: detected"]
NEGATIVE = ["neg", "Not-detected", "No C. difficile toxin detected", "Toxigenic C. diff NOT detected by PCR"]
NEITHER = [
    *("", "-", "+/-", "1", "Positive?", "Equivocal", "Invalid", "Presumptive positive", "Previously positive"),
    *("GDH positive", "GDH positive, toxin negative", "Non-toxigenic C. difficile detected", "Not tested"),
    *("Detected: no", "Toxin detected: -", "Toxin A + toxin B", "Positive control", "False positive", "Not negative"),
]


@pytest.mark.parametrize(("texts", "answer"), [(POSITIVE, "positive"), (NEGATIVE, "negative"), (NEITHER, None)])
def test_only_a_plain_answer_counts(texts, answer):
    assert {text: CATALOGUE.answer("cdiff_toxin", [text]) for text in texts} == dict.fromkeys(texts, answer)


@given(st.lists(st.sampled_from([*POSITIVE, "toxin", "for", ":", "-"]), max_size=3), st.data())
def test_nothing_with_a_negation_is_positive(words, data):
    negation = data.draw(st.sampled_from(["not", "no", "NOT detected", "never", "negative"]))
    words.insert(data.draw(st.integers(0, len(words))), negation)
    assert read_answer(" ".join(words)) != "positive"


def test_the_antigens_name_counts_only_for_its_own_test():
    assert CATALOGUE.answer("cdiff_gdh", ["GDH antigen positive"]) == "positive"


def test_a_site_can_give_a_doubtful_text_a_meaning():
    catalogue = Catalogue(Site(answers={"Presumptive Positive": "positive"}))
    assert catalogue.read("cdiff_027", "PRESUMPTIVE POSITIVE", None) == ("positive", None)


@pytest.mark.parametrize(
    "unit",
    [
        "x10^9/L",
        "10⁹/L",
        "10E9/l",
        "G/L",
        "giga.l-1",
        "Gpt/l",
        "K/µL",
        "K/mcL",
        "x10(3)/uL",
        "THOU/CUMM",
        "1000/uL",
        "/nL",
    ],
)
def test_spellings_of_the_white_cell_unit(unit):
    assert CATALOGUE.read("wbc", 15.0, unit) == (15, None)


def test_thresholds_survive_conversion_exactly():
    assert CATALOGUE.read("wbc", "15000", "cells/mm³") == (15, None)
    assert CATALOGUE.read("creatinine", "132.6", "μmol/l") == (1.5, None)


@pytest.mark.parametrize(
    ("value", "units"),
    [
        ("38.5", ["Cel", "°C", "℃", "ºC", "C", "deg C", "degrees Celsius"]),
        ("101.3", ["[degF]", "°F", "℉", "F", "DegF", "Fahrenheit"]),
        ("311.65", ["K", "kelvin"]),
    ],
)
def test_a_fever_is_exactly_the_same_in_every_unit(value, units):
    assert {CATALOGUE.read("temperature", value, unit) for unit in units} == {(38.5, None)}


@pytest.mark.parametrize(
    ("analyte", "value", "unit", "advice"),
    [
        ("temperature", 101.3, "Cel", r"may be in \[degF\]"),
        ("temperature", 38.5, "°F", "may be in Cel"),
        ("systolic_bp", 0.0, "mmHg", "must be from 20 to 400"),
        ("systolic_bp", 16.0, "mm Hg", "may be in kPa"),
    ],
)
def test_an_impossible_vital_sign_is_refused(analyte, value, unit, advice):
    with pytest.raises(Refused, match=advice):
        CATALOGUE.read(analyte, value, unit)


def test_grams_are_not_giga():
    assert CATALOGUE.read("albumin", 35.0, "G/L") == (3.5, None)
    with pytest.raises(Refused, match="unknown unit"):
        CATALOGUE.read("wbc", 140.0, "g/L")


def test_a_site_cannot_map_urine_creatinine_to_serum():
    with pytest.raises(CdriskError, match="another test or specimen"):
        Catalogue(Site(codes={"LN|2161-8": "creatinine"}))


@pytest.mark.parametrize("name", ["analytes.csv", "codes.csv"])
def test_the_reference_list_of_codes_is_accepted_and_its_look_alikes_are_not(samples, name):
    with (samples.parent / name).open() as file:
        rows = [row for row in csv.DictReader(file) if row["role"] in ("accept", "reject")]
    assert rows
    for row in rows:
        analyte = row["analyte"].replace("sbp", "systolic_bp")
        assert CATALOGUE.named(row["loinc"]) == (analyte if row["role"] == "accept" else None)
