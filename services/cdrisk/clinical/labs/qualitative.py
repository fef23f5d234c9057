"""This module reads the words and codes for the result of a qualitative test.

A text counts only if nothing is left of it but a known answer and the name of the test, so that no
unforeseen word, such as "previously", can be overlooked.
"""

import re
from collections.abc import Sequence

# The numbers are SNOMED CT's, and the codes that start with "la" are LOINC's.
_POSITIVE = (
    *("positive", "pos", "+ve", "detected", "present", "reactive", "positive detected", "detected positive"),
    *("positivo", "positiv", "positif", "detectado", "nachgewiesen"),
    *("260373001", "10828004", "52101004", "la6576-8", "la11882-0"),
)
_NEGATIVE = (
    *("negative", "neg", "-ve", "absent", "undetected", "not detected", "none detected", "no detected"),
    *("not present", "nonreactive", "non reactive", "negative not detected", "not detected negative"),
    *("negativo", "negativ", "négatif", "no detectado", "nicht nachgewiesen"),
    *("260415000", "260385009", "2667000", "la6577-6", "la11883-8"),
)
_ANSWERS = dict.fromkeys(_POSITIVE, "positive") | dict.fromkeys(_NEGATIVE, "negative")
_TEST_NAME = re.compile(
    r"\b(?:c|c?diff|difficile|clostridium|clostridioides|toxigenic|toxins?|a ?[+/&] ?b|a|b|and/or|and|or|tcd[ab]"
    r"|genes?|dna|for|by|is|was|pcr|naat|eia|result|qualifier value)\b"
)
_GDH_NAME = re.compile(r"\b(?:gdh|antigen|glutamate dehydrogenase)\b")
_STRAIN_NAME = re.compile(r"\b(?:027|nap-?1|bi?1?|ribotype|strain)\b[-/]?")
_RETRACTION = re.compile(r"error|disregard|wrong|fail|incorrect|^\W*not?\W*$")
# A lab may add these remarks after an answer, and they do not change it.
# Starting only at the first of a run of blanks keeps a long one from costing the square of its length.
_REMARK = re.compile(
    r"(?<!\s)\s*+[-–,;.(]\s*+(?:critical|called|phoned|telephoned|notified|read back|repeat test\w* (?:is )?not)\b"
)
_CLAUSE_END = re.compile(r"(?<!\bc)\.\s|[;,\n]")
_NAMES_A_FINDING = re.compile(r"difficile|c\W{0,2}diff|\btox|pcr")
_PUNCTUATION = re.compile(r"[.,:()!*_]|;\s*$|(?<=[a-z])-(?=[a-z])")
_DOUBT = re.compile(
    r"equivoc|indetermin|inconclusive|invalid|presum|possib|probabl|borderline|pending|\?"
    r"|\b(?:419984006|42425007|82334004|455371000124106)\b"
)
_INCONCLUSIVE = re.compile(
    r"\W*(?:(?:test|result|assay)\W+)?(?:equivoc|indetermin|inconclusive|invalid|inhibit|unresolved|borderline)"
    r"|.*\b(?:419984006|42425007|82334004|455371000124106)\b"
)
_NEGATION = re.compile(
    r"\b(?:no|not|non|none)\b[^;,]{0,60}?\b(?:detected|isolated|growth|grown|found|present|seen|identified|reactive|evidence)\b"
    r"|\b(?:neg|negative|absent|undetected|260415000|260385009)\b"
)
_AFFIRMATION = re.compile(
    r"\b(?:pos|positiv[eo]?|detected|isolated|growth|present|reactive|260373001|10828004)\b|\+(?:ve|\s*$|\s*[,;.])"
)
_CONTRADICTS = {
    "positive": re.compile(r"\b(?:no|not|non|none|neg|negative|absent)\b"),
    "negative": re.compile(r"\b(?:pos|positive)\b"),
}


def read_answer(text: str, *, is_gdh: bool = False) -> str | None:
    """Return `positive` or `negative`, or None if the text is not plainly one of them."""
    said, remark = _REMARK.split(text.casefold(), maxsplit=1)[0], _REMARK.search(text.casefold())
    if remark and (_AFFIRMATION.search(rest := remark.string[remark.end() :]) or _RETRACTION.search(rest)):
        return None
    words = " ".join(_PUNCTUATION.sub(" ", said).split())
    if words == "+":
        return "positive"
    if is_gdh:
        words = _GDH_NAME.sub("", words)
    return _ANSWERS.get(" ".join(_TEST_NAME.sub("", words).split()))


def presumed_answer(text: str) -> str | None:
    """Read the answer for ribotype 027, which the assays that report it call presumptive."""
    plain, presumptions = re.subn(r"presum\w*", "", _STRAIN_NAME.sub(" ", text.casefold()))
    answer = plain.strip() and agreed_answer(plain.split(" / "))
    return f"presumptive {answer}" if answer and presumptions else answer or None


def is_inconclusive(text: str) -> bool:
    """A test is inconclusive if the lab says that it ran and gave no answer."""
    text = text.casefold()
    return any(map(_INCONCLUSIVE.match, text.split(" / "))) and not _AFFIRMATION.search(text)


def is_plainly_negative(text: str) -> bool:
    """This is looser than `read_answer`, as it only decides that an unmapped result raises no doubt."""
    text = text.casefold().replace("presumptive neg", "neg")
    if read_answer(text) == "negative":
        return True
    clauses = [_NEGATION.subn("", clause) for clause in _CLAUSE_END.split(text)]
    return any(negations for _, negations in clauses) and not any(
        _AFFIRMATION.search(rest) or _DOUBT.search(rest) or (not negations and _NAMES_A_FINDING.search(rest))
        for rest, negations in clauses
    )


def affirms(text: str, subject: re.Pattern[str]) -> bool:
    """Say whether a clause of a longer text names the subject as found."""
    clauses = filter(subject.search, _CLAUSE_END.split(text.casefold()))
    return any(_AFFIRMATION.search(_NEGATION.sub("", clause)) for clause in clauses)


def has_answer_word(text: str) -> bool:
    """Say whether a text holds anything that could be, or take back, the answer of a test."""
    text = text.casefold()
    return any(words.search(text) for words in (_AFFIRMATION, _NEGATION, _DOUBT, _RETRACTION))


def agreed_answer(texts: Sequence[str], *, is_gdh: bool = False) -> str | None:
    """Read the answer of a coded result, unless one of its codes and texts doubts or contradicts another."""
    if len(texts) == 1 and texts[0] in ("positive", "negative"):
        return texts[0]
    answers = {answer for text in texts if (answer := read_answer(text, is_gdh=is_gdh))}
    if len(answers) != 1:
        return None
    answer, whole = answers.pop(), " ".join(_REMARK.split(text.casefold(), maxsplit=1)[0] for text in texts)
    return None if _DOUBT.search(whole) or _CONTRADICTS[answer].search(whole) else answer
