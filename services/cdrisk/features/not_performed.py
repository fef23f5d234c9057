"""The words with which a lab says that it did not perform a test."""

import re
from collections.abc import Iterable

_WORDS = re.compile(
    r"\b(?:tnp|qns|not (?:performed|done|tested|run|processed|received|indicated|collected)|test not"
    r"|(?:quantity|qty) not suff|insufficient|ha?emol[yi][sz]|hämoly|clotted|clot\b|lipa?emic|icteric|rejected"
    r"|cancell?ed|unsuitable|unsatisfactory|unacceptable|unable to (?:perform|test|process|analy[sz]e|obtain)"
    r"|formed stool|no (?:specimen|sample)|leaked|mislabell?ed|unlabell?ed|contaminated|recollect|redraw"
    r"|nicht durchgeführt|no realizad[oa]|non réalisé)"
    # SNOMED CT's "not performed", "test not done" and "specimen unsatisfactory for evaluation".
    r"|^(?:262008008|373121007|125154007)\b"
)
# With one of these, as in "2.4 haemolysed" or "positive, toxin not performed", there may be a result after all.
_RESULT = re.compile(r"\d|\b(?:pos|positive|detected|present)\b")
_CODE = re.compile(r"^\d{6,}\b")
_LONGEST = 300


class NotPerformed:
    def __init__(self, local: Iterable[str]) -> None:
        self._local = {text.strip().casefold() for text in local}

    def __contains__(self, value: object) -> bool:
        """The parts of a coded value are joined by ` / `."""
        if not isinstance(value, str):
            return False
        text = value[:_LONGEST].strip().casefold()
        if not self._local.isdisjoint((text, *text.split(" / "))):
            return True
        return not _RESULT.search(_CODE.sub("", text)) and bool(_WORDS.search(text))
