"""The open demo of MIMIC-IV (Johnson et al., PhysioNet) is scored here as a hospital's export would give it."""

import pandas as pd
import pytest

from tests.support import json_lines, run_cdrisk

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
