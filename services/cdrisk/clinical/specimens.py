"""The subjects other than episodes: stools that were profiled, isolates and panels of markers."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.labs.analytes import GDH, NAAT, TOXIN
from cdrisk.clinical.spans import LEAD_IN, openings
from cdrisk.clinical.stool_tests import TESTS_SHOWN, may_be_colonised
from cdrisk.clinical.subjects import Subject, Unanswered, in_time
from cdrisk.contracts.observations import PROFILE, SPECTRUM, UNDATED, ChartedProfile, Observation, time_id

PANEL = timedelta(days=1)

Specimens = Collection[str] | None
"""These specimens are asked about. None stands for all of them."""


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
    """Gives the profiles within two days of a C. difficile test, whatever its result."""
    found = []
    for subject in profiled_specimens(chart, takes, only):
        near = [test for test in chart.standing(NAAT, TOXIN, GDH) if abs(test.collected_at - subject.anchor) <= LEAD_IN]
        tests = tuple(sorted((test for test in near if test.status != "cancelled"), key=in_time))[:TESTS_SHOWN]
        if tests:
            found.append(replace(subject, tests=tests, may_be_colonised=may_be_colonised(tests)))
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
