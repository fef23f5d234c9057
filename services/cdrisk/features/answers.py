"""The words and codes for the result of a qualitative test.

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
    r"\b(?:c|c?diff|difficile|clostridium|clostridioides|toxigenic|toxins?|a ?[+/&] ?b|a|b|and|tcd[ab]"
    r"|genes?|dna|for|by|is|was|pcr|naat|eia|result|qualifier value)\b"
)
_GDH_NAME = re.compile(r"\b(?:gdh|antigen|glutamate dehydrogenase)\b")
_STRAIN_NAME = re.compile(r"\b(?:027|nap-?1|bi?1?|ribotype|strain)\b[-/]?")
_RETRACTION = re.compile(r"error|disregard|wrong|fail|incorrect|^\W*not?\W*$")
_PUNCTUATION = re.compile(r"[.,:;()!*_]|(?<=[a-z])-(?=[a-z])")
_DOUBT = re.compile(
    r"equivoc|indetermin|inconclusive|invalid|presum|possib|probabl|borderline|pending|\?"
    r"|\b(?:419984006|42425007|82334004|455371000124106)\b"
)
_INCONCLUSIVE = re.compile(
    r"\W*(?:(?:test|result|assay)\W+)?(?:equivoc|indetermin|inconclusive|invalid|inhibit|unresolved|borderline)"
    r"|.*\b(?:419984006|42425007|82334004|455371000124106)\b"
)
_NEGATION = re.compile(
    r"\b(?:no|not|non|none)\b[^;,]{0,60}?\b(?:detected|isolated|growth|grown|found|present|seen|identified|reactive)\b"
    r"|\b(?:neg|negative|absent|undetected|260415000|260385009)\b"
)
_AFFIRMATION = re.compile(r"\b(?:pos|positiv[eo]?|detected|isolated|growth|present|reactive|260373001|10828004)\b|\+ve")
_CONTRADICTS = {
    "positive": re.compile(r"\b(?:no|not|non|none|neg|negative|absent)\b"),
    "negative": re.compile(r"\b(?:pos|positive)\b"),
}


def read_answer(text: str, *, is_gdh: bool = False) -> str | None:
    """`positive`, `negative`, or None where the text is not plainly one of them."""
    words = " ".join(_PUNCTUATION.sub(" ", text.casefold()).split())
    if words == "+":
        return "positive"
    if is_gdh:
        words = _GDH_NAME.sub("", words)
    return _ANSWERS.get(" ".join(_TEST_NAME.sub("", words).split()))


def presumed_answer(text: str) -> str | None:
    """The answer for ribotype 027, which the assays that report it call presumptive."""
    plain, presumptions = re.subn(r"presum\w*", "", _STRAIN_NAME.sub(" ", text.casefold()))
    answer = plain.strip() and agreed_answer(plain.split(" / "))
    return f"presumptive {answer}" if answer and presumptions else answer or None


def is_inconclusive(text: str) -> bool:
    """Whether the lab says that the test ran and gave no answer."""
    text = text.casefold()
    return any(map(_INCONCLUSIVE.match, text.split(" / "))) and not _AFFIRMATION.search(text)


def is_plainly_negative(text: str) -> bool:
    """Looser than `read_answer`, as it only decides that an unmapped result raises no doubt."""
    rest, negations = _NEGATION.subn("", text.casefold().replace("presumptive neg", "neg"))
    return read_answer(text) == "negative" or bool(
        negations and not _AFFIRMATION.search(rest) and not _DOUBT.search(rest)
    )


def has_answer_word(text: str) -> bool:
    """Whether a text says anything that could be, or take back, the answer of a test."""
    text = text.casefold()
    return any(words.search(text) for words in (_AFFIRMATION, _NEGATION, _DOUBT, _RETRACTION))


def agreed_answer(texts: Sequence[str], *, is_gdh: bool = False) -> str | None:
    """The answer of a coded result, unless one of its codes and texts doubts or contradicts another."""
    if len(texts) == 1 and texts[0] in ("positive", "negative"):
        return texts[0]
    answers = {answer for text in texts if (answer := read_answer(text, is_gdh=is_gdh))}
    if len(answers) != 1:
        return None
    answer, whole = answers.pop(), " ".join(texts).casefold()
    return None if _DOUBT.search(whole) or _CONTRADICTS[answer].search(whole) else answer
