"""Unmapped results that may matter, told by their names. A name raises doubt, and only a code gives a value."""

import re
from functools import lru_cache

from cdrisk.features.analytes import CREATININE, LOOK_ALIKES, NAAT, SITE_CHOICES, WBC

# The coding system of the answers that cdrisk writes as HL7 v2.
OWN_SYSTEM = "99CDR"
# The numbers are SNOMED CT's for the organism and its toxin B.
C_DIFFICILE = re.compile(
    r"(?<![a-z])(?:c[\W_]{0,2}dif(?:f|\b|pcr|tox)|tcd[ab]\b)|difficile|clostridi\w+[\W_]diff\b|\b(?:5933001|96001009)\b",
    re.IGNORECASE,
)
_ITS_TOXINS = re.compile(r"(?:stool )?toxins? [ab]\b", re.IGNORECASE)
_GDH = re.compile(r"gdh|glutamat|antigen|\bag\b")
_SHOWS_TOXIN = re.compile(r"tox|pcr|naa|gene")
_ANTIBODY = re.compile(r"antibod|\big[agm]\b|tit(?:er|re)\b|neutrali|(?<!toxin )(?<!tox )\bab\b")
_NO_RESULT = re.compile(
    r"comment|\bnotes?\b|remark|\bcmt\b|disclaimer|history|indication|reason|diagnosis|impression|narrative"
    r"|control|\bqc\b|\blot\b|specimen (?:source|type)|\bsource$|consistency|method$|&(?:gdt|tcm|imp|adt)"
    r"|^(?:48767-8|8251-1|8262-8|8264-4)\b"
)
_NAMES = {
    WBC: re.compile(
        r"wbc|wcc|white (?:blood )?(?:cell|count)|leu[ck]o(?:[czs]|s?\b)|\bleuk?\b|globul\w+ (?:blan|bian)"
    ),
    CREATININE: re.compile(r"[ck]reatinin|\b[sp]?[ck]rea?t?\b|\bs?cr\b"),
}
_OTHER_TEST = re.compile(r"esterase|\bother\b|clump|kinase|clearance|ratio\b|gfr|neutro|lymph|\bmono|\beos|baso|blast")


@lru_cache(maxsize=8192)
def suspected_analyte(code: str, name: str) -> str | None:
    """What a test may be, by its code and name. Any test for C. difficile counts as a NAAT."""
    bare = code.rpartition("|")[2]
    if bare in SITE_CHOICES:
        return SITE_CHOICES[bare]
    if not may_be_a_result(code, name):
        return None
    text = _words(bare, name)
    if C_DIFFICILE.search(text) or _ITS_TOXINS.match(name):
        return NAAT
    if _OTHER_TEST.search(text):
        return None
    return next((analyte for analyte, words in _NAMES.items() if words.search(text)), None)


@lru_cache(maxsize=8192)
def may_be_a_result(code: str, name: str) -> bool:
    """False for comments, controls, GDH alone, antibodies, and cdrisk's own answers where a feed brings them back."""
    system, _, bare = code.rpartition("|")
    text = _words(bare, name)
    return not (
        bare in LOOK_ALIKES
        or system == OWN_SYSTEM
        or _NO_RESULT.search(text)
        or _ANTIBODY.search(text)
        or (_GDH.search(text) and not _SHOWS_TOXIN.search(text))
    )


def _words(code: str, name: str) -> str:
    return f"{code} {name}".replace("_", " ").casefold().strip()
