"""This module knows the words with which a lab says that it did not perform a test."""

import re
from collections.abc import Iterable

from cdrisk.clinical.labs.qualitative import is_inconclusive

# These say so outright, and may be followed by any reason. The numbers are SNOMED CT's.
_NOT_DONE = re.compile(
    r"\b(?:tnp|qns|not (?:performed|done|tested|run|processed|received|indicated|collected)|rejected|cancell?ed"
    r"|(?:quantity|qty) not suff\w*|unable to (?:perform|test|process|analy[sz]e|obtain)|no (?:specimen|sample)"
    r"|nicht durchgeführt|no realizad[oa]|non réalisé)\b|^(?:262008008|373121007|125154007)\b"
)
# These describe a specimen, and may be a remark on a result that stands. So nothing else may be said with them.
_UNFIT = re.compile(
    r"\b(?:insufficient|ha?emol[yi][sz]\w+|hämoly\w+|clot(?:ted)?|lipa?emic|icteric|unsuitable|unsatisfactory"
    r"|unacceptable|formed|leak(?:ed|ing)|mislabell?ed|unlabell?ed|contaminated)\b"
)
_FILLER = re.compile(
    r"\b(?:specimen|sample|stool|blood|tube|volume|quantity|test(?:ing)?|analysis|gross(?:ly)?|severe(?:ly)?|too|is|was"
    r"|for|in|and|due|to|transit|received|please|recollect\w*|redraw\w*|repeat|resubmit|requested|required)\b|[\W_]"
)
# With one of these, as in "2.4, then rejected" or "positive, toxin not performed", there may be a result after all.
_RESULT = re.compile(r"^[\s<>=≤≥]*\d(?!\d{5})|\d[.,]\d|\b(?:pos|positive|detected|present)\b")
_LONGEST = 300


class NotPerformed:
    def __init__(self, local: Iterable[str]) -> None:
        self._local = {text.strip().casefold() for text in local}

    def __contains__(self, value: object) -> bool:
        """The parts of a coded value are joined by ` / `."""
        if not isinstance(value, str):
            return False
        text = value[:_LONGEST].strip().casefold()
        parts = text.split(" / ")
        if not self._local.isdisjoint((text, *parts)):
            return True
        if _RESULT.search(text) or is_inconclusive(text):
            return False
        return bool(_NOT_DONE.search(text)) or any(map(_is_only_unfit, parts))


def _is_only_unfit(text: str) -> bool:
    rest, count = _UNFIT.subn("", text)
    return count > 0 and not _FILLER.sub("", rest)
