"""From updates and answers to what the alert policy takes."""

from collections.abc import Sequence
from datetime import datetime

from cdrisk.clinical.alerts.findings import Finding, Occasion
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.severity import levels_of
from cdrisk.clinical.spans import FOR_EVER
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.engine.answers import Answer
from cdrisk.engine.questions import Question


class Revision:
    """Made before an update is charted, it tells afterwards whether that took away anything that stood."""

    __slots__ = ("_count", "_stood")

    def __init__(self, chart: Chart, update: ChartUpdate) -> None:
        self._count = chart.revisions
        # A chart counts its own revisions, but not those of results that are read anew.
        is_read_anew = update.replaces or any(one.resent_at for one in update.observations)
        self._stood = _standing(chart) if is_read_anew else None

    def is_shown_by(self, chart: Chart | None) -> bool:
        if chart is None:
            return True
        return chart.revisions != self._count if self._stood is None else not self._stood <= _standing(chart)


def _standing(chart: Chart) -> set[object]:
    return {(one.analyte, one.collected_at, one.value, one.doubt) for one in chart.standing(*chart.analytes)}


def occasion_of(
    update: ChartUpdate, now: datetime, chart: Chart | None, revision: Revision | None, questions: Sequence[Question]
) -> Occasion:
    alerting = [question.name for question in questions if question.may_alert]
    found = Occasion(update.patient, now, questions[0].paging, is_backfill=update.is_backfill, questions=alerting)
    found.is_revision = revision is not None and revision.is_shown_by(chart)
    if chart and chart.context:
        found.has_died, found.place = chart.context.has_died, chart.context.place_at(FOR_EVER)
    return found


def finding_of(found: Answer) -> Finding:
    risk, _, query = found
    case, earlier = query.case, query.earlier
    question, subject, kidneys = case.question, case.subject, case.background.kidneys
    peaks = [pick for pick in query.signs.peaks.values() if pick.observations] if query.signs else []
    return Finding(
        risk,
        question.alert_kind,
        subject.anchor if question.span else None,
        None if subject.unanswered else question.span,
        kidneys.reason if kidneys and query.rests_on_creatinine else None,
        subject.may_be_colonised and subject.until is not None,
        is_changed=earlier != case,
        has_new_doubt=any(earlier is None or one not in earlier.doubts for one in case.doubts),
        doubt=question.wording.doubt(case.doubts[0]) if case.doubts else None,
        levels=levels_of(peaks),
        drawn_at={pick.observations[0].analyte: pick.observations[0].collected_at for pick in peaks},
        earlier_levels=levels_of(earlier.high) if earlier and earlier.picks else None,
    )
