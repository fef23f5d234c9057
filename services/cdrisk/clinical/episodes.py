"""A patient's episodes of infection, from their C. difficile tests."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime, timedelta

from cdrisk.clinical.labs.analytes import NAAT
from cdrisk.clinical.spans import EPISODE, LEAD_IN, Span, openings, spans
from cdrisk.clinical.stool_tests import OPENING_TESTS, TESTS_SHOWN, is_positive, may_be_colonised
from cdrisk.clinical.subjects import Subject, Unanswered, in_time
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import UNDATED, Observation, time_id

NO_USABLE_TEST = Unanswered("abstained", "needs a C. difficile test that can be read")
NO_OPENING_TEST = Unanswered("withdrawn", "the test that opened the episode was cancelled or corrected")


def episodes_of(standing: Iterable[Observation], history: Iterable[Observation]) -> list[Subject]:
    """`standing` has the stool tests that stand, and `history` every version of those that can open an episode."""
    tests = sorted([test for test in standing if test.status != "cancelled"], key=in_time)
    opening_tests = [test for test in tests if test.analyte in OPENING_TESTS]
    positives = {test.collected_at for test in opening_tests if is_positive(test)}
    opened = spans(positives)
    valid = [test for test in opening_tests if not test.doubt]
    unsettled = [test for test in opening_tests if test.doubt and not _is_settled(test, valid)]
    found = [_episode(span, tests, unsettled) for span in opened]

    lost = {test.collected_at for test in history if is_positive(test)} - positives
    if not (lost or unsettled):
        return found

    def is_outside(time: datetime, lead_in: timedelta) -> bool:
        return time != UNDATED and not any(-lead_in <= time - span.opening <= EPISODE for span in opened)

    # An episode that a test once opened, or might have, must not vanish without a word.
    unsettled = [test for test in unsettled if is_outside(test.collected_at, LEAD_IN)]
    times = [*(time for time in lost if is_outside(time, timedelta())), *(test.collected_at for test in unsettled)]
    return found + [_lost_episode(opening, unsettled) for opening in openings(times)]


def _is_settled(test: Observation, valid: list[Observation]) -> bool:
    """A valid repeat closes an invalid test. A negative toxin on the same stool does not answer for its NAAT."""
    if test.doubt != Doubt.INCONCLUSIVE or is_positive(test):
        return is_positive(test)
    for other in valid[bisect_left(valid, test.collected_at, key=lambda one: one.collected_at) :]:
        if other.collected_at > test.collected_at or other.analyte in (NAAT, test.analyte):
            return other.collected_at - test.collected_at <= EPISODE
    return False


def _episode(span: Span, tests: list[Observation], unsettled: list[Observation]) -> Subject:
    opening, until, limit = span
    own = [test for test in tests if opening - LEAD_IN <= test.collected_at <= until]
    # A late negative may follow treatment, and an early positive belongs to the episode before.
    telling = [
        test
        for test in own
        if (opening <= test.collected_at if is_positive(test) else test.collected_at <= opening + LEAD_IN)
    ]
    openers = [one for one in own if one.collected_at == opening and one.analyte in OPENING_TESTS and is_positive(one)]
    ends = [
        limit if test.collected_at == UNDATED else min(limit, test.collected_at + EPISODE)
        for test in unsettled
        if test.collected_at <= opening + EPISODE
    ]
    return Subject(
        time_id(opening),
        opening,
        tuple(own if len(own) <= TESTS_SHOWN else [openers[0], *own[1 - TESTS_SHOWN :]]),
        may_be_colonised=may_be_colonised(telling),
        doubts=tuple(openers[:1]) if all(test.doubt for test in openers) else (),
        until=until,
        reach=max([until, *ends]),
    )


def _lost_episode(opening: datetime, unsettled: list[Observation]) -> Subject:
    doubts = tuple(test for test in unsettled if opening <= test.collected_at <= opening + EPISODE)[:TESTS_SHOWN]
    unanswered = NO_USABLE_TEST if doubts else NO_OPENING_TEST
    return Subject(time_id(opening), opening, doubts, unanswered=unanswered, doubts=doubts)
