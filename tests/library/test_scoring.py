"""The Python API takes every kind of input, and gives what the command does."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

import cdrisk
from tests.feeds import GENERA
from tests.support import event, json_lines, run_cdrisk, timeless

EXAMPLE = Path(__file__).parents[2] / "examples" / "patients.jsonl"


def outcomes(results):
    return [(risk.patient_id, risk.label) for risk in results.risks if risk.question == "idsa-severity"]


def labs():
    rows = [
        ("cdiff_naat", "positive", None),
        ("wbc", 18.2, "10*9/L"),
        ("creatinine", 1.0, "mg/dL"),
        ("sodium", 140, ""),
    ]
    frame = pd.DataFrame(rows, columns=["analyte", "value", "unit"])
    return frame.assign(patient_id=17, collected_at=pd.Timestamp("2026-03-01 08:00"))


@pytest.mark.slow
def test_a_path_gives_what_the_command_does():
    assert (
        timeless(cdrisk.score(EXAMPLE).risks)
        == timeless(json_lines(run_cdrisk("score", EXAMPLE, "--json").stdout))
        != []
    )


def test_every_form_of_the_same_events_gives_the_same_risks():
    events = json_lines(EXAMPLE.read_text())
    forms = str(EXAMPLE), EXAMPLE.read_bytes(), events, iter(events), {"events": events}, [[EXAMPLE]]
    for form in (*forms, [cdrisk.LabEvent(**one) for one in events]):
        assert timeless(cdrisk.score(form).risks) == timeless(cdrisk.score(EXAMPLE).risks) != []


def test_inputs_of_different_kinds_join_by_patient():
    labs = event(creatinine=2.0, collected_at=datetime(2026, 3, 1, 9, tzinfo=UTC))
    assert outcomes(cdrisk.score(json.dumps(event(cdiff_naat="positive")).encode(), labs)) == [("P1", "severe")]


def test_a_frame_goes_in_and_a_frame_comes_out():
    results = cdrisk.score(labs(), timezone="Europe/Madrid")
    assert {note.code: count for note, count in results.passed_over.items()} == {"sodium": 1}
    row = results.to_pandas().set_index("question").loc["idsa-severity"]
    assert (row.patient_id, row.label, row.alert, row.model) == ("17", "severe", True, "idsa-severity")
    assert row.as_of == pd.Timestamp("2026-03-01T07:00Z")
    assert {item["analyte"]: item["value"] for item in row.basis}["wbc"] == 18.2


def test_arrow_columns_keep_their_zone_and_may_have_gaps():
    frame = labs().assign(collected_at=pd.Timestamp("2026-03-01T08:00Z"), value=lambda one: one.value.astype(str))
    arrow = frame.convert_dtypes(dtype_backend="pyarrow")
    arrow["birth_date"] = pd.array([date(1950, 1, 1), None, None, None], "date32[pyarrow]")
    [*_, risk] = cdrisk.score(arrow, timezone="America/New_York").risks
    assert (risk.label, risk.as_of) == ("severe", datetime(2026, 3, 1, 8, tzinfo=UTC))


def test_the_encoding_of_the_sites_files_does_not_apply_to_a_frame():
    assert outcomes(cdrisk.score(labs().assign(patient_id="Ñ1"), timezone=UTC, encoding="latin-1")) == [
        ("Ñ1", "severe")
    ]


@pytest.mark.parametrize("written", [17.0, Decimal("17.00"), "17"])
def test_an_id_is_the_same_whatever_its_type(written):
    test = event(written, cdiff_naat="positive", authority=None)
    assert outcomes(cdrisk.score(test, labs()[1:].assign(patient_id=written), timezone="UTC")) == [("17", "severe")]


@pytest.mark.parametrize("gap", [pd.NA, pd.NaT, float("nan")])
def test_a_gap_is_no_patient(gap):
    results = cdrisk.score(event(gap, cdiff_naat="positive", wbc=30))
    assert (results.risks, [one.reason for one in results.refused]) == ([], ["no_patient"])


def test_a_frame_has_the_same_columns_with_no_risk():
    for run in (cdrisk.score, cdrisk.replay):
        full, empty = run(EXAMPLE).to_pandas(), run([]).to_pandas()
        assert (len(empty), dict(empty.dtypes)) == (0, dict(full.dtypes))
        assert full.issued_at.notna().all()


def test_profiles_and_their_sample_sheet_may_be_frames():
    counts = pd.DataFrame([range(100, 100 + len(GENERA))], pd.Index(["S1"], name="sample_id"), GENERA)
    sheet = pd.DataFrame({"sample_id": ["S1"], "patient_id": ["17"], "collected_at": ["2026-03-01T08:00Z"]})
    results = cdrisk.score(counts, labs(), samples=sheet, method="16s", timezone="UTC")
    assert {risk.model.name for risk in results.risks} >= {"cdi-severity-fused", "cdi-diagnosis"}


def test_what_is_refused_is_listed_with_its_place_and_nothing_is_printed(capsys):
    results = cdrisk.score(event(cdiff_naat="positive", wbc=30), b"{nope", labs())
    assert outcomes(results) == [("P1", "severe")]
    assert {(one.where.split(":")[0], one.reason) for one in results.refused} == {
        ("input 2", "not_json"),
        ("input 3", "bad_time"),
    }
    assert capsys.readouterr() == ("", "")


def test_a_model_is_asked_by_name_and_settings_are_arguments(toys):
    [risk] = cdrisk.score(event(wbc=5), model="idsa-severity", registry=toys.root).risks
    assert (risk.status, risk.reason) == ("abstained", "needs a positive C. difficile toxin or NAAT result")
    local = event(cdiff_naat="positive"), event(results=[{"analyte": "", "code": "L1", "value": 30, "unit": "10*9/L"}])
    assert outcomes(cdrisk.score(local, codes={"L1": "wbc"})) == [("P1", "severe")]


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        (["absent.hl7"], {}, "no file absent.hl7"),
        (["MSH|^~\\&|\rPID|1||SECRET"], {}, "^A text is taken as a path[^S]*$"),
        (["SECRET" * 1000], {}, "^A text is taken as a path[^S]*$"),
        ([[("SECRET", "wbc", 30)]], {}, "^A text is taken as a path[^S]*$"),
        ([""], {}, "taken as a path"),
        ([EXAMPLE], {"timzone": "UTC"}, "timzone: there is no such setting"),
        ([EXAMPLE], {"model": "nothing"}, "no such model"),
    ],
    ids=["path", "message", "long text", "row", "empty text", "setting", "model"],
)
def test_a_mistake_is_an_error_that_names_its_cause(inputs, options, words):
    with pytest.raises(cdrisk.CdriskError, match=words):
        cdrisk.score(*inputs, **options)


def test_an_input_of_another_type_is_an_error():
    for given, kind in (([1.5], "float"), (labs().analyte, "Series"), (labs().to_numpy(), "ndarray")):
        with pytest.raises(TypeError, match=f"this is a {kind}"):
            cdrisk.score(given)


@pytest.mark.slow
def test_importing_loads_nothing_and_scoring_loads_no_training_library():
    script = f"""
import sys, cdrisk
assert not {{"numpy", "pydantic", "msgspec"}} & set(sys.modules)
assert cdrisk.score({str(EXAMPLE)!r}).risks
assert not {{"pandas", "sklearn", "onnx", "kafka", "fastapi"}} & set(sys.modules)
assert all(getattr(cdrisk, name) for name in cdrisk.__all__)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
