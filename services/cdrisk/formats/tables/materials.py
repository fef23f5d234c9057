"""Tells blood from other specimens, because a table may say `Creatinine` for serum and urine alike."""

import re

from cdrisk.clinical.labs.specimens import is_other_material, names_other_material
from cdrisk.contracts.errors import Reason, Refused

_BLOOD = re.compile(r"\b(?:blood|serum|plasma|ser|plas|bld|bldv|wb|edta|sst|venous|arterial|suero|sangre|blut)\b", re.I)
_HOURS = re.compile(r"\b\d\d?[ -]?(?:h|hrs?|hours?)\b", re.IGNORECASE)
# An assay's software calls a patient's well by one of these.
_UNSTATED = re.compile(r"|unknown|sample|patient", re.IGNORECASE)


def names_material(cell: str) -> bool:
    return not any(map(str.isdigit, _HOURS.sub("", cell))) and bool(_BLOOD.search(cell) or names_other_material(cell))


def is_blood(cell: str) -> bool:
    """A specimen counts as blood where nothing is stated. Raises Refused."""
    if names_other_material(cell) or is_other_material(cell):
        return False
    if _BLOOD.search(cell.replace("_", " ")) or _UNSTATED.fullmatch(cell):
        return True
    message = "the specimen type may not be blood: write blood, serum or plasma if it is, or else urine or fluid"
    raise Refused(Reason.AMBIGUOUS, message, found=cell)
