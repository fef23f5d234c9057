"""This module tells by its name whether an unmapped result may matter. A name raises doubt, and gives no value."""

import re
import unicodedata
from functools import lru_cache

from cdrisk.clinical.labs.analytes import CREATININE, LOOK_ALIKES, NAAT, SITE_CHOICES, WBC
from cdrisk.clinical.labs.qualitative import affirms, has_answer_word, is_plainly_negative

# This is the coding system of the answers that cdrisk writes as HL7 v2.
OWN_SYSTEM = "99CDR"
# The numbers are SNOMED CT's for the organism and its toxin B.
C_DIFFICILE = re.compile(
    r"(?<![a-z])(?:c(?:l(?:o[a-z]*)?)?[\W_]{0,2}dif(?:f|\b|pcr|tox)|tcd[ab]\b)|difficile|\b(?:5933001|96001009)\b",
    re.IGNORECASE,
)
# An organism's name with its growth or its toxin is shorter than this. A report that mentions it is longer.
_FINDING_CHARACTERS = 160
_ITS_TOXINS = re.compile(r"(?:stool )?toxins? [ab]\b|cdt\b", re.IGNORECASE)
_GDH = re.compile(r"gdh|glutamat|antigen|\bag\b")
_SHOWS_TOXIN = re.compile(r"tox|pcr|naa|gene")
# In capitals, AB is toxins A and B.
_ANTIBODY = re.compile(r"(?i:antibod|\big[agm]\b|tit(?:er|re)\b|serolog)|\bAb\b")
_NO_RESULT = re.compile(
    r"comment|\bnotes?\b|remark|\bcmt\b|disclaimer|history|indication|reason|clinical|requested|isolation|precaution"
    r"|impression|narrative|(?<!infection )control|\bqc\b|&(?:gdt|tcm|imp|adt)|^(?:48767-8|8251-1|8262-8|8264-4)\b"
)
# These may be the test itself, or only describe it. Its value tells which.
_DESCRIPTION = re.compile(r"specimen|source|consistency|appearance|method|\blot\b|diagnos|\bcdt\b")
_NAMES_NO_ORGANISM = re.compile(r"\b(?:result|report|interp|tox|pcr|naat?\b|gene|eia\b)", re.IGNORECASE)
_NAMES = {
    WBC: re.compile(
        r"wbc|wcc|\btlc\b|white (?:blood )?(?:cell|count)|leu[ck]o(?:[czs]|s?\b)|\bleuk?\b|globul\w+ (?:blan|bian)"
    ),
    CREATININE: re.compile(r"[ck]reatinin|\b[sp]?[ck]rea?t?\b|\bs?cr\b"),
}
_BARE_NAME = re.compile(r"wbc(?: count)?|white (?:blood )?cell(?:s| count)|(?:serum )?creatinine")
_OTHER_TEST = re.compile(r"esterase|\bother\b|clump|kinase|neutro|lymph|\bmono|\beos|baso|blast")
# These keep an unmapped result from raising doubt. They cannot rule out a mapped one, as UA is also uric acid.
_OTHER_SPECIMEN = re.compile(r"\b(?:ua|bf|msu|u?acr)\b|microalb|\bu (?:crea|wbc|leu)", re.IGNORECASE)


@lru_cache(maxsize=8192)
def suspected_analyte(code: str, name: str, value: str) -> str | None:
    """Guess a test's analyte without its unit. Any test for C. difficile counts as a NAAT."""
    bare = code.rpartition("|")[2]
    if bare in SITE_CHOICES:
        return SITE_CHOICES[bare]
    if not may_be_a_result(code, name):
        return None
    text = _words(f"{bare} {name}")
    if C_DIFFICILE.search(text) or _ITS_TOXINS.match(name):
        return NAAT if has_answer_word(value) or not _DESCRIPTION.search(text) else None
    if C_DIFFICILE.search(value):
        is_finding = len(value) <= _FINDING_CHARACTERS and not _DESCRIPTION.search(text)
        return NAAT if is_finding or affirms(value, C_DIFFICILE) else None
    if _OTHER_TEST.search(text) or _OTHER_SPECIMEN.search(text):
        return None
    return next((analyte for analyte, words in _NAMES.items() if words.search(text)), None)


def is_bare_name(name: str) -> bool:
    """A bare name is so exact that it needs no unit to raise doubt."""
    return bool(_BARE_NAME.fullmatch(_words(name)))


def is_of_other_specimen(panel: str) -> bool:
    return bool(_OTHER_SPECIMEN.search(panel))


def name_under(panel: str, name: str, value: str) -> str:
    """A `Toxin B` or `Result` may name the organism only in its panel."""
    is_its_result = C_DIFFICILE.search(panel) and _NAMES_NO_ORGANISM.search(name) and may_be_a_result("", panel)
    if is_its_result and not C_DIFFICILE.search(name) and has_answer_word(value) and not is_plainly_negative(value):
        return f"C. difficile {name}"
    return name


@lru_cache(maxsize=8192)
def may_be_a_result(code: str, name: str) -> bool:
    """Comments, controls, GDH alone, antibodies and cdrisk's own answers are not results."""
    system, _, bare = code.rpartition("|")
    text = _words(f"{bare} {name}")
    return not (
        bare in LOOK_ALIKES
        or system == OWN_SYSTEM
        or _NO_RESULT.search(text)
        or _ANTIBODY.search(f"{bare} {name}")
        or (_GDH.search(text) and not _SHOWS_TOXIN.search(text))
    )


def _words(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return plain.replace("_", " ").casefold().replace("w.b.c", "wbc").strip(" .")
