"""The open demo of MIMIC-IV (Johnson et al., PhysioNet) as the ADT and ORU messages that its hospital might have sent.

`python -m tests.mimic FOLDER` writes them. Its labs have no report times, so each is sent when it was collected.
"""

import sys
from pathlib import Path

import pandas as pd

from tests.formats.messages import NAAT, obx, segment
from tests.hospital import TOXIN

CODES = {"wbc": "6690-2", "creatinine": "2160-0", "bilirubin": "1975-2", "albumin": "1751-7", "lactate": "2524-7"}
TRIGGERS = {"ED": "A04", "admit": "A01", "transfer": "A02", "discharge": "A03"}


def _time(text):
    return f"{pd.Timestamp(text):%Y%m%d%H%M%S}+0000"


def messages_of(folder):
    def table(name):
        return pd.read_csv(folder / name, dtype=str, keep_default_na=False)

    people, timed = {row.subject_id: row for row in table("patients.csv").itertuples()}, []

    def add(kind, patient, at, *segments, died=""):
        born, sex = people[patient].birth_date.replace("-", ""), people[patient].gender
        pid = segment("PID", {3: f"{patient}^^^MIMIC^MR", 7: born, 8: sex, 29: died and _time(died), 30: died and "Y"})
        header = f"MSH|^~\\&|HIS|MIMIC|||{_time(at)}||{kind}|M{len(timed)}|P|2.5.1"
        timed.append((_time(at), "\r".join((header, pid, *segments, "")).encode()))

    transfers = table("transfers.csv.gz")
    for row in transfers.itertuples():
        visit = {2: "E" if row.eventtype == "ED" else "I", 3: row.careunit, 19: row.hadm_id or f"ED{row.transfer_id}"}
        add(f"ADT^{TRIGGERS[row.eventtype]}", row.subject_id, row.intime, segment("PV1", visit))
        if row.eventtype == "ED" and not row.hadm_id:
            add("ADT^A03", row.subject_id, row.outtime, segment("PV1", visit))
    for row in table("admissions.csv").query("deathtime != ''").itertuples():
        add("ADT^A31", row.subject_id, row.deathtime, died=row.deathtime)
    for (patient, at), rows in (
        table("labs.csv.gz").query("value != '' and analyte in @CODES").groupby(["subject_id", "time"])
    ):
        results = [obx(CODES[row.analyte], row.value, row.unit) for row in rows.itertuples()]
        add("ORU^R01", patient, at, segment("OBR", {3: f"L{len(timed)}", 7: _time(at), 25: "F"}), *results)
    for row in table("cdiff_tests.csv").itertuples():
        at, code = row.charttime or row.chartdate, NAAT if "PCR" in row.test_name else TOXIN
        order = segment("OBR", {3: row.micro_specimen_id, 7: _time(at), 22: _time(row.storetime or at), 25: "F"})
        add("ORU^R01", row.subject_id, row.storetime or at, order, obx(code, row.result, kind="ST"))
    return [message for _, message in sorted(timed, key=lambda one: one[0])]


if __name__ == "__main__":
    sys.stdout.buffer.writelines(messages_of(Path(sys.argv[1])))
