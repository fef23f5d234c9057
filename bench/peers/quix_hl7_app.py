"""This peer on Quix Streams reads ORU messages with python-hl7, and answers the two questions that labs allow.

It skips what it can. A message that has none of its codes is never decoded, and it parses only the segments that it
reads. It knows no units, corrections or specimens. With a further argument it also follows each patient's ward, from
the PV1 of every message, as cdrisk does.
"""

import re
import sys
from datetime import datetime

import hl7
import numpy as np
from quix_common import GROUP, app, peaks_of, score_of

ANALYTES = {"6690-2": "wbc", "2160-0": "creatinine", "54067-4": "cdiff_naat"}
DETECTED = "260373001"
EPISODE = 14 * 24 * 3600
FOLLOWS_WARDS = "wards" in sys.argv
WANTED = re.compile(
    rb"\r(?:PID\||%bOBX\|\d+\|\w+\|(?:%b)\^)[^\r]*" % (b"PV1\\||" * FOLLOWS_WARDS, "|".join(ANALYTES).encode())
)


def results_of(data):
    segments = WANTED.findall(data)
    if len(segments) < 2:
        return []
    message = hl7.parse(data[: data.index(b"\r")] + b"".join(segments))
    patient = {"event_id": message["MSH.F10"], "patient_id": message["PID.F3"], "authority": message["PID.F3.R1.C4"]}
    wards = [patient | {"analyte": "ward", "value": message["PV1.F3"], "time": 0}] if FOLLOWS_WARDS else []
    return wards + [
        patient
        | {
            "analyte": ANALYTES[obx.extract_field(field_num=3)],
            "value": obx.extract_field(field_num=5),
            "time": datetime.strptime(obx.extract_field(field_num=14), "%Y%m%d%H%M%S%z").timestamp(),
        }
        for obx in (segment for segment in message if segment[0][0] == "OBX")
    ]


def inputs_of(chart):
    return (peaks_of(chart, EPISODE), peaks_of(chart)) if "opened" in chart else ([None, None], [None, None])


def join(result, state):
    chart, time = state.get("chart", {}), result["time"]
    if result["analyte"] == "ward":
        if chart.get("ward") != result["value"]:
            state.set("chart", chart | {"ward": result["value"]})
        return []
    worst_before, early_before = inputs_of(chart)
    if result["analyte"] != "cdiff_naat":
        chart.setdefault(result["analyte"], []).append((time, float(result["value"])))
    elif result["value"] == DETECTED:
        chart["opened"] = min(time, chart.get("opened", time))
    state.set("chart", chart)
    (worst, early), scores = inputs_of(chart), {}
    if worst != worst_before and None not in worst:
        scores["idsa-severity"] = float(worst[0] >= 15 or worst[1] > 1.5)
    if early != early_before and None not in early:
        scores["cdi-severity"] = score_of(np.array([early]))
    about = {"patient_id": result["patient_id"], "unit": chart.get("ward"), "basis": [{"event_id": result["event_id"]}]}
    return [about | {"question": question, "score": score} for question, score in scores.items()]


results = app.dataframe(app.topic(f"{GROUP}.labs", value_deserializer="bytes")).apply(results_of, expand=True)
by_patient = results.group_by(lambda result: f"{result['authority']}|{result['patient_id']}", name="patient")
by_patient.apply(join, stateful=True, expand=True).to_topic(app.topic(f"{GROUP}.risks"))
app.run()
