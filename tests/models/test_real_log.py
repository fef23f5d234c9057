"""The open demo of MIMIC-IV (Johnson et al., PhysioNet) is scored here as a hospital's export would give it."""

import pandas as pd
import pytest

import cdrisk
from tests.mimic import messages_of
from tests.mllp import Sender
from tests.support import as_json, json_lines, run_cdrisk

pytestmark = pytest.mark.slow


def test_every_positive_gets_its_peaks_and_no_real_value_is_refused(cohorts, tmp_path):
    folder = cohorts / "mimic4-demo"
    labs = pd.read_csv(folder / "labs.csv.gz").dropna(subset="value").drop(columns="itemid")
    tests = pd.read_csv(folder / "cdiff_tests.csv").rename(columns={"charttime": "time", "result": "value"})
    tests["time"] = tests.time.fillna(tests.chartdate)
    tests["analyte"] = tests.test_name.str.contains("PCR").map({True: "cdiff_naat", False: "cdiff_toxin"})
    log = pd.concat([labs, tests[["subject_id", "time", "analyte", "value"]]])
    log.rename(columns={"time": "collected_at"}).to_csv(path := tmp_path / "log.csv", index=False)

    done = run_cdrisk("score", path, "--timezone", "UTC", "--json")
    risks = [risk for risk in json_lines(done.stdout) if risk["question"] == "cdi-severity"]
    found = {
        (risk["patient_id"], risk["episode_id"]): {one["analyte"]: one["value"] for one in risk["basis"]}
        for risk in risks
    }
    expected = pd.read_csv(folder / "expected.csv").fillna({"peak_wbc": 0, "peak_creatinine": 0})
    assert len(expected) == len(found) == 9
    for row in expected.itertuples():
        basis = found[str(row.subject_id), f"{row.charttime.replace(' ', 'T')}Z"]
        assert (basis["wbc"], basis.get("creatinine", 0)) == (row.peak_wbc, row.peak_creatinine)


def assert_units_and_one_recurrence(risks, folder):
    last = {(r["patient_id"], r["episode_id"]): r for r in risks if r["question"] == "idsa-severity"}
    expected = pd.read_csv(folder / "expected.csv", keep_default_na=False)
    assert {key: risk["unit"] for key, risk in last.items()} == {
        (str(row.subject_id), f"{row.charttime.replace(' ', 'T')}Z"): row.careunit or None
        for row in expected.itertuples()
    }
    assert [key for key, risk in last.items() if risk["recurrent"]] == [("10037928", "2020-10-28T08:00:00Z")]


def test_sent_over_mllp_each_positive_gets_its_unit_and_the_recurrence_is_marked(cohorts, pipeline):
    folder = cohorts / "mimic4-demo"
    messages, gateway = messages_of(folder), pipeline.gateway().ready()
    pipeline.worker()
    with Sender(gateway.port) as sender:
        assert all(sender.send(message).is_accepted for message in messages)
    assert_units_and_one_recurrence(pipeline.drain(), folder)
    assert pipeline.read("dead_letters") == []
    # These results are years old by the broker's clock, and timely by a replay's.
    assert not any(alert["page"] for alert in pipeline.read("alerts"))
    replay = cdrisk.replay(b"".join(messages))
    assert_units_and_one_recurrence(as_json(replay.risks), folder)
    assert any(alert.page for alert in replay.alerts)
