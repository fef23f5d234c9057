"""This peer on Quix Streams re-keys JSON events by patient, joins them in state and calls the model, exactly once."""

from datetime import datetime

import numpy as np
from quix_common import COLUMNS, GROUP, app, peaks_of, score_of


def is_of_use(event):
    return "profile" in event or any(r["analyte"] in ("wbc", "creatinine", "cdiff_naat") for r in event["results"])


def inputs_of(chart):
    if "opened" not in chart or "profile" not in chart:
        return None
    peaks = peaks_of(chart)
    return None if None in peaks else peaks


def join(event, state):
    chart, time = state.get("chart", {}), datetime.fromisoformat(event["collected_at"]).timestamp()
    before = inputs_of(chart)
    for result in event.get("results", ()):
        if result["analyte"] == "cdiff_naat":
            if result["value"] == "positive":
                chart["opened"] = min(time, chart.get("opened", time))
        else:
            chart.setdefault(result["analyte"], []).append((time, result["value"]))
    if "profile" in event:
        chart["profile"] = event["profile"]["abundances"]
    state.set("chart", chart)
    if (peaks := inputs_of(chart)) == before:
        return None
    row, total = np.zeros((1, len(COLUMNS))), sum(chart["profile"].values())
    for taxon, count in chart["profile"].items():
        row[0, COLUMNS[taxon]] = count / total
    row[0, COLUMNS["wbc"]], row[0, COLUMNS["creatinine"]] = peaks
    basis = [{"event_id": event["event_id"]}]
    return {"patient_id": event["patient_id"], "question": "cdi-severity", "score": score_of(row), "basis": basis}


events = app.dataframe(app.topic(f"{GROUP}.labs")).filter(is_of_use)
by_patient = events.group_by(lambda event: f"{event['authority']}|{event['patient_id']}", name="patient")
by_patient.apply(join, stateful=True).filter(bool).to_topic(app.topic(f"{GROUP}.risks"))
app.run()
