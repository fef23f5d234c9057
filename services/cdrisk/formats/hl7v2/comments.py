"""A text under a test's own code is either a part of its answer or a comment. A comment changes no value."""

import re
from itertools import groupby

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.qualitative import has_answer_word
from cdrisk.formats.hl7v2.orders import Reported
from cdrisk.formats.hl7v2.syntax import Syntax

_TEXT_TYPES = {"ST", "TX", "FT"}
_STARTS_AS_NUMBER = re.compile(r"[\s<>=≤≥+.-]*\d")
_TELLS_A_VALUE = re.compile(r"\d|\b(?:raised|high|low|elevated|increased|decreased)\b", re.IGNORECASE)
# Starting only at a number's first digit keeps a long one from costing the square of its length.
_TIME_OR_DATE = re.compile(r"(?<!\d)\d+(?:[:/-]\d+)+|\b(?:at|@) ?\d{4}\b")
_ANSWER_WORDS = 6
_ANSWER_SEGMENTS = 10


def without_comments(results: list[Reported], syntax: Syntax, catalogue: Catalogue) -> list[Reported]:
    if not any(one.obx[2] in _TEXT_TYPES for one in results):
        return results
    runs = groupby(results, lambda one: (one.obx[2] in _TEXT_TYPES, *(one.obx[n].strip() for n in (3, 11, 14))))
    joined = [one for (is_text, *_), run in runs for one in _joined(list(run), is_text, syntax, catalogue)]
    texts = {one.number for one in joined if _is_free_text(one, syntax, catalogue)}
    valued = {one.test for one in joined if one.number not in texts and syntax.text(one.obx[5])}
    return [one for one in joined if one.number not in texts or not (one.test in valued or _is_added(one, syntax))]


def _joined(run: list[Reported], is_text: bool, syntax: Syntax, catalogue: Catalogue) -> list[Reported]:
    """An answer may run over several segments: "detected" must not be parted from the "not" before it."""
    analyte = run[0].test.analyte
    if len({one.obx[5] for one in run}) == 1 or not is_text or catalogue.analytes[analyte].unit is not None:
        return run
    texts = [_text(one, syntax) for one in run[:_ANSWER_SEGMENTS]]
    sizes = range(len(texts), 0, -1)
    size = next((n for n in sizes if catalogue.answer(analyte, [" ".join(texts[:n])])), len(run))
    first = run[0].obx
    whole = (*first[:5], syntax.repetition.join(one.obx[5] for one in run[:size]), *first[6:])
    return [run[0]._replace(obx=whole), *run[size:]]


def _is_free_text(one: Reported, syntax: Syntax, catalogue: Catalogue) -> bool:
    text = _text(one, syntax)
    if one.obx[2] not in _TEXT_TYPES or not text:
        return False
    if catalogue.analytes[one.test.analyte].unit is not None:
        return not _STARTS_AS_NUMBER.match(text)
    is_short = len(text.split()) <= _ANSWER_WORDS
    return not (catalogue.answer(one.test.analyte, [text]) or (is_short and has_answer_word(text)))


def _is_added(one: Reported, syntax: Syntax) -> bool:
    """A text that comes without the value counts as an addition only if it cannot be a new value."""
    status, text = syntax.first(one.obx[11]).upper(), _text(one, syntax)
    if status in ("D", "W", "X") or has_answer_word(text):
        return False
    is_later_part = syntax.first(one.obx[4]) not in ("", "0", "1", "1.1")
    return status == "B" or (is_later_part and not _TELLS_A_VALUE.search(_TIME_OR_DATE.sub("", text)))


def _text(one: Reported, syntax: Syntax) -> str:
    return " ".join(map(syntax.text, one.obx[5].split(syntax.repetition))).strip()
