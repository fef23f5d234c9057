"""The diagnoses that say a patient is on dialysis."""

# These are ICD-10-CM's N18.6 and Z99.2, and SNOMED CT's end-stage renal disease and dependence on dialysis.
DIALYSIS_CODES = frozenset({"N186", "Z992", "46177005", "105502003"})


def is_dialysis(code: str) -> bool:
    return code.replace(".", "").strip().upper() in DIALYSIS_CODES
