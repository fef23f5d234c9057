"""What is known of the patient behind a question, besides the results that its models take."""

from datetime import timedelta
from typing import Literal

from msgspec import Struct

from cdrisk.clinical.baseline import baseline_of
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.visits import NOWHERE
from cdrisk.clinical.labs.analytes import CREATININE
from cdrisk.clinical.picks import pick_bounds
from cdrisk.clinical.severity import signs_of
from cdrisk.clinical.spans import LEAD_IN
from cdrisk.clinical.stool_tests import OPENING_TESTS, is_positive
from cdrisk.clinical.subjects import Subject
from cdrisk.contracts.events import PatientClass
from cdrisk.contracts.paging import Paging

RECURRENCE = timedelta(weeks=8)


class Kidneys(Struct, frozen=True, gc=False):
    """The creatinine is raised for a reason other than the infection."""

    reason: Literal["dialysis", "stable-creatinine"]
    baseline: float | None = None


class Background(Struct, frozen=True, gc=False):
    unit: str | None = None
    visit_id: str | None = None
    patient_class: PatientClass | None = None
    """These three are as they were at the subject's time."""
    has_died: bool = False
    is_recurrent: bool = False
    kidneys: Kidneys | None = None


NO_BACKGROUND = Background()


def background_of(chart: Chart, subject: Subject, paging: Paging) -> Background:
    if chart.context is None and subject.until is None:
        return NO_BACKGROUND
    key = Background, subject.anchor, subject.until
    if (known := chart.memo.get(key)) is None:
        place = chart.context.place_at(subject.anchor) if chart.context else NOWHERE
        visit = place.visit if place.is_present else NOWHERE.visit
        known = chart.memo[key] = Background(
            visit.unit,
            visit.visit_id,
            visit.patient_class,
            bool(chart.context and chart.context.has_died),
            subject.until is not None and is_recurrent(chart, subject),
            _kidneys(chart, subject, paging) if subject.until else None,
        )
    return known


def is_recurrent(chart: Chart, subject: Subject) -> bool:
    """Says whether a positive of an earlier episode came within 8 weeks before the subject's own episode opened."""
    end = subject.anchor
    if subject.until is None:
        own = [one.anchor for one in chart.episodes() if one.until and one.anchor - LEAD_IN <= end <= one.until]
        end = max(own, default=end)
    start = end - RECURRENCE
    tests = chart.standing(*OPENING_TESTS) + chart.past(*OPENING_TESTS)
    return any(start <= test.collected_at < end and is_positive(test) for test in tests)


def _kidneys(chart: Chart, episode: Subject, paging: Paging) -> Kidneys | None:
    peak = signs_of(chart, episode).peaks[CREATININE]
    if not peak.observations or (most := pick_bounds(peak)[1]) <= paging.normal_creatinine:
        return None
    if chart.context and chart.context.is_on_dialysis:
        return Kidneys("dialysis")
    baseline = baseline_of(chart, episode.anchor)
    if baseline.since is None or baseline.doubts or peak.doubts:
        return None
    is_established = episode.anchor - baseline.since >= timedelta(days=paging.stable_days)
    is_stable = is_established and baseline.ratio(most) < paging.stable_ratio
    return Kidneys("stable-creatinine", baseline.value) if is_stable else None
