"""A made-up hospital's HL7 v2 messages about one patient. Times are in hours from the patient's start."""

from datetime import UTC, datetime, timedelta
from itertools import count

from tests.formats.messages import CREATININE, NAAT, WBC, obx, segment

TOXIN = "34713-8"
_numbers = count()


class Patient:
    def __init__(self, name="P", start=None):
        self.name = name
        self.start = start or datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=5)

    def time(self, hour):
        return "" if hour is None else f"{self.start + timedelta(hours=hour):%Y%m%d%H%M%S}+0000"

    def pid(self, died=None, flag=""):
        fields = {3: f"{self.name}^^^GENHOSP^MR", 5: "Madeup^Ada", 7: "19500412", 8: "F"}
        return segment("PID", fields | {29: self.time(died), 30: flag})

    def pv1(self, place, visit="V1", kind="I", **more):
        fields = {2: kind, 3: place, 7: "4711^Example^Doctor", 19: visit}
        return segment("PV1", fields | {int(name[1:]): value for name, value in more.items()})

    def message(self, kind, hour, *segments):
        header = f"MSH|^~\\&|HIS|GENHOSP|||{self.time(hour)}||{kind}|M{next(_numbers):08}|P|2.5.1"
        return "\r".join((header, *segments, "")).encode()

    def adt(self, trigger, hour, place="", *more, occurred=None, died=None, flag="", **visit):
        evn = segment("EVN", {1: trigger, 2: self.time(hour), 6: self.time(occurred)})
        return self.message(f"ADT^{trigger}", hour, evn, self.pid(died, flag), self.pv1(place, **visit), *more)

    def results(self, hour, values, reported=None, status="F", place=None, order="", **visit):
        reported = hour + 1 if reported is None else reported
        obr = {3: f"{self.name}{order}@{hour}", 4: "PANEL", 7: self.time(hour), 22: self.time(reported), 25: status}
        found = [obx(code, str(value), status=status, kind="ST") for code, value in values.items()]
        pv1 = [] if place is None else [self.pv1(place, **visit)]
        return self.message("ORU^R01", reported, self.pid(), *pv1, segment("OBR", obr), *found)

    def stool(self, hour, naat="Detected", toxin=None, **options):
        return self.results(hour, {NAAT: naat} | ({TOXIN: toxin} if toxin else {}), order="-stool", **options)

    def bloods(self, hour, wbc=None, creatinine=None, **options):
        values = {WBC: wbc, CREATININE: creatinine}
        return self.results(hour, {code: value for code, value in values.items() if value is not None}, **options)

    def correction(self, hour, reported, wbc=None, creatinine=None):
        return self.bloods(hour, wbc, creatinine, reported=reported, status="C")

    def dialysis(self, hour, place="4W"):
        return self.adt("A08", hour, place, "DG1|1||Z99.2^Dependence on renal dialysis^I10")

    def merged_into(self, other, hour):
        return self.message("ADT^A40", hour, f"EVN|A40|{self.time(hour)}", other.pid(), f"MRG|{self.name}^^^GENHOSP^MR")


def story(alerts):
    """Each alert as its change, with ! for a page and the reason for a notice that did not page."""

    def told(alert):
        is_notice = alert["change"] in ("raised", "escalated")
        return alert["change"] + ("!" if alert["page"] else f" {alert['quiet_because']}" if is_notice else "")

    return [told(alert) for alert in alerts]


def _merged(p):
    other = Patient(f"{p.name}-real", p.start)
    return [p.stool(0), p.bloods(1, 32, 3.1), p.merged_into(other, 5), other.bloods(8, 33, 3.1)]


def _both_merged(p):
    other = Patient(f"{p.name}-real", p.start)
    return [p.stool(0), p.bloods(1, 20, 1), other.stool(3), other.bloods(4, 21, 1), p.merged_into(other, 6)]


# None of these depends on the hours between its messages, so a broker's clock gives what a replay's does.
STORIES = {
    "one page for two questions": (lambda p: [p.stool(0), p.bloods(1, 32, 3.1)], ["raised!"]),
    "nothing without an alerting risk": (lambda p: [p.stool(0), p.bloods(1, 8, 1), p.adt("A02", 3, "ICU")], []),
    "a stable creatinine": (
        lambda p: [p.bloods(-900, 7, 7.9), p.stool(0), p.bloods(1, 7, 8)],
        ["raised stable-creatinine"],
    ),
    "a high creatinine without a baseline": (lambda p: [p.stool(0), p.bloods(1, 7, 8)], ["raised!"]),
    "a baseline that is only recent": (lambda p: [p.bloods(-100, 7, 8), p.stool(0), p.bloods(1, 7, 8)], ["raised!"]),
    "a creatinine of 1.5 times its baseline": (
        lambda p: [p.bloods(-900, 7, 1.4), p.stool(0), p.bloods(1, 7, 2.1)],
        ["raised!"],
    ),
    "dialysis, and then a high WBC": (
        lambda p: [p.dialysis(-5), p.stool(0), p.bloods(1, 7, 8), p.bloods(3, 16, 8)],
        ["raised dialysis", "escalated!"],
    ),
    "a WBC that rises by half": (
        lambda p: [p.stool(0), p.bloods(1, 20, 1), p.bloods(3, 29.9, 1), p.bloods(5, 30, 1), p.bloods(7, 44, 1)],
        ["raised!", "updated", "escalated!", "updated"],
    ),
    "a transfer and a discharge": (
        lambda p: [p.adt("A01", -9, "4W"), p.stool(0), p.bloods(1, 20, 1), p.adt("A02", 4, "ICU"), p.adt("A03", 9)],
        ["raised!", "updated", "updated"],
    ),
    "a merge": (_merged, ["raised!", "updated", "updated"]),
    "a merge of two who were paged": (_both_merged, ["raised!", "raised!", "updated", "updated"]),
    "an earlier positive that comes late": (
        lambda p: [p.stool(0), p.bloods(1, 20, 1), p.stool(-20, reported=5)],
        ["raised!", "updated"],
    ),
    "a correction to normal, and a new rise": (
        lambda p: [p.stool(0), p.bloods(1, 18, 1), p.correction(1, 5, 8), p.bloods(7, 19, 1)],
        ["raised!", "retracted!", "raised!"],
    ),
    "a cancelled test": (
        lambda p: [p.stool(0), p.bloods(1, 18, 1), p.stool(0, status="W", reported=5)],
        ["raised!", "retracted!"],
    ),
    "a retraction of what never paged": (
        lambda p: [p.dialysis(-5), p.stool(0), p.bloods(1, 7, 8), p.correction(1, 5, creatinine=0.8)],
        ["raised dialysis", "retracted"],
    ),
    "a correction that cannot be read, and then one that can": (
        lambda p: [p.stool(0), p.bloods(1, 18, 1), p.correction(1, 5, "8..2"), p.correction(1, 6, 8.2)],
        ["raised!", "updated", "retracted!"],
    ),
    "a correction beside a value that cannot be read": (
        lambda p: [p.stool(0), p.bloods(1, 18, 1), p.correction(1, 5, 8, "1..9"), p.correction(1, 6, creatinine=1)],
        ["raised!", "updated", "retracted!"],
    ),
    "a death, and results after it": (
        lambda p: [p.stool(0), p.bloods(1, 20, 1), p.adt("A03", 5, died=4, flag="Y"), p.bloods(3, 50, 4, reported=7)],
        ["raised!", "closed"],
    ),
    "a death before any alert": (lambda p: [p.stool(0), p.adt("A08", 3, flag="Y"), p.bloods(1, 20, 1, reported=5)], []),
    "a death that is taken back": (
        lambda p: [p.stool(0), p.bloods(1, 20, 1), p.adt("A03", 5, "4W", died=4, flag="Y"), p.adt("A13", 6, "4W")],
        ["raised!", "closed", "raised!"],
    ),
    "a deleted record is no death": (lambda p: [p.stool(0), p.bloods(1, 20, 1), p.adt("A29", 5)], ["raised!"]),
    "results that are reported too late": (
        lambda p: [p.stool(-500, reported=0), p.bloods(-499, 20, 1, reported=1)],
        ["raised expired"],
    ),
}
