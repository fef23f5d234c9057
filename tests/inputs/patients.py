"""A made-up patient's events, and what a model makes of them. The opening test is at 08:00 on 1 March."""

import cdrisk
from tests.support import event

UNITS = {"wbc": "10*9/L", "creatinine": "mg/dL", "temperature": "Cel", "systolic_bp": "mm[Hg]"}
MINUTE = 1 / 1440
SOON = "2026-03-01T09:00Z"
"""Every window is still open at this time."""


def lab(analyte, value, day=0, unit=None, **fields):
    return event(day=day, results=[{"analyte": analyte, "value": value, "unit": unit or UNITS[analyte]}], **fields)


def risks_of(*events, **options):
    return cdrisk.score([event(cdiff_naat="positive"), *events], **options).risks


def values_of(risk):
    assert risk.status == "scored", risk.reason
    return {one.feature: one.value for one in risk.contributions}
