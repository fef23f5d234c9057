"""The tests for C. difficile, and what they say together."""

from collections.abc import Iterable

from cdrisk.clinical.labs.analytes import GDH, NAAT, RT027, TOXIN
from cdrisk.contracts.observations import Observation

OPENING_TESTS = (NAAT, TOXIN)
STOOL_TESTS = (*OPENING_TESTS, GDH, RT027)

# This is half of a risk's basis, so that the labs fit too.
TESTS_SHOWN = 50


def is_positive(test: Observation) -> bool:
    return test.value == "positive"


def may_be_colonised(tests: Iterable[Observation]) -> bool:
    """The organism without its toxin may be carried and cause no disease."""
    results = {(test.analyte, test.value) for test in tests}
    return (NAAT, "positive") in results and (TOXIN, "negative") in results and (TOXIN, "positive") not in results
