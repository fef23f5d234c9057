"""What a question is asked about: an episode, a stool specimen, an isolate or a panel of markers."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cdrisk.clinical.charts.chart import OPENING_TESTS, STOOL_TESTS, Chart, is_positive
from cdrisk.clinical.episodes import EPISODE, LEAD_IN, Span, openings, spans
from cdrisk.clinical.labs.analytes import GDH, NAAT, TOXIN
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import PROFILE, SPECTRUM, UNDATED, ChartedProfile, Observation, time_id
from cdrisk.contracts.risks import RiskStatus

PANEL = timedelta(days=1)

# Half of a basis, so that there is room for the labs.
TESTS_SHOWN = 50

Specimens = Collection[str] | None
"""Those that are asked about. None is all."""


class Unanswered(NamedTuple):
    status: RiskStatus
    reason: str


NO_USABLE_TEST = Unanswered("abstained", "needs a C. difficile test that can be read")


class Subject(Struct, frozen=True, gc=False):
    episode_id: str
    anchor: datetime
    """Input windows are measured from here."""
    tests: tuple[Observation, ...] = ()
    """The C. difficile tests that every answer shows."""
    specimen: str | None = None
    may_be_colonised: bool = False
    unanswered: Unanswered | None = None
    """Why no model is asked."""
    doubts: tuple[Observation, ...] = ()
    """The tests that leave it open whether, or when, the episode began."""
    until: datetime | None = None
    """The end of an episode."""
    reach: datetime | None = None
    """Its end if the tests that cannot be read were positive."""


def in_time(one: Observation) -> tuple[object, ...]:
    return one.collected_at, one.analyte, one.specimen, one.code or "", str(one.value), one.doubt or "", one.event_id


def episodes(chart: Chart) -> list[Subject]:
    return chart.episodes(_episodes)


def _episodes(chart: Chart) -> list[Subject]:
    tests = sorted((test for test in chart.standing(*STOOL_TESTS) if test.status != "cancelled"), key=in_time)
    opening_tests = [test for test in tests if test.analyte in OPENING_TESTS]
    opened = spans(test.collected_at for test in opening_tests if is_positive(test))
    valid = [test for test in opening_tests if not test.doubt]
    unsettled = [test for test in opening_tests if test.doubt and not _is_settled(test, valid)]
    found = [_episode(span, tests, unsettled) for span in opened]

    def is_outside(time: datetime, lead_in: timedelta) -> bool:
        return time != UNDATED and not any(-lead_in <= time - span.opening <= EPISODE for span in opened)

    # An episode that a test once opened, or might have, must not vanish without a word.
    unsettled = [test for test in unsettled if is_outside(test.collected_at, LEAD_IN)]
    lost = {test.collected_at for test in chart.history(*OPENING_TESTS) if is_positive(test)}
    lost -= {test.collected_at for test in opening_tests if is_positive(test)}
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
    toxins = [test for test in own if test.analyte == TOXIN]
    toxin_negative = any(test.value == "negative" and test.collected_at <= opening + LEAD_IN for test in toxins)
    toxin_positive = any(is_positive(test) and opening <= test.collected_at for test in toxins)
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
        may_be_colonised=toxin_negative and not toxin_positive,
        doubts=tuple(openers[:1]) if all(test.doubt for test in openers) else (),
        until=until,
        reach=max([until, *ends]),
    )


def _lost_episode(opening: datetime, unsettled: list[Observation]) -> Subject:
    doubts = tuple(test for test in unsettled if opening <= test.collected_at <= opening + EPISODE)[:TESTS_SHOWN]
    unanswered = (
        NO_USABLE_TEST
        if doubts
        else Unanswered("withdrawn", "the test that opened the episode was cancelled or corrected")
    )
    return Subject(time_id(opening), opening, doubts, unanswered=unanswered, doubts=doubts)


def profiled_specimens(chart: Chart, takes: Callable[[ChartedProfile], bool], only: Specimens) -> list[Subject]:
    """Stools of different times may have come under one order number. Each after the first is named by its time too."""
    found: dict[tuple[str, datetime], Subject] = {}
    first: dict[str, datetime] = {}
    for one in _of(chart, PROFILE, only):
        if one.profile and takes(one.profile) and (time := one.collected_at) != UNDATED:
            name = one.specimen if first.setdefault(one.specimen, time) == time else f"{one.specimen} {time_id(time)}"
            found[one.specimen, time] = Subject(name, time, specimen=one.specimen)
    return list(found.values())


def tested_specimens(chart: Chart, takes: Callable[[ChartedProfile], bool], only: Specimens) -> list[Subject]:
    """Profiles within two days of a C. difficile test, whatever its result."""
    found = []
    for subject in profiled_specimens(chart, takes, only):
        near = [test for test in chart.standing(NAAT, TOXIN, GDH) if abs(test.collected_at - subject.anchor) <= LEAD_IN]
        tests = tuple(sorted((test for test in near if test.status != "cancelled"), key=in_time))[:TESTS_SHOWN]
        if tests:
            results = {(test.analyte, test.value) for test in tests}
            toxin_negative = (TOXIN, "negative") in results and (TOXIN, "positive") not in results
            colonised = toxin_negative and (NAAT, "positive") in results
            found.append(replace(subject, tests=tests, may_be_colonised=colonised))
        elif near:
            found.append(replace(subject, unanswered=Unanswered("withdrawn", "the C. difficile test was cancelled")))
    return found


def isolates(chart: Chart, only: Specimens) -> list[Subject]:
    first: dict[str, datetime] = {}
    for one in _of(chart, SPECTRUM, only):
        if one.collected_at != UNDATED:
            first.setdefault(one.specimen, one.collected_at)
    return [Subject(specimen, time, specimen=specimen) for specimen, time in first.items()]


def _of(chart: Chart, analyte: str, only: Specimens) -> list[Observation]:
    found = (
        chart.standing(analyte) if only is None else (one for name in only for one in chart.of_specimen(analyte, name))
    )
    return sorted(found, key=in_time)


def marker_panels(chart: Chart, analytes: Iterable[str]) -> list[Subject]:
    times = (marker.collected_at for marker in chart.standing(*analytes) if marker.collected_at != UNDATED)
    return [Subject(time_id(opening), opening) for opening in openings(times, PANEL)]
