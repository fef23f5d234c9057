"""From answers to what the alert policy takes."""

from cdrisk.clinical.alerts.findings import Finding
from cdrisk.clinical.severity import levels_of
from cdrisk.engine.answers import Answer


def finding_of(found: Answer) -> Finding:
    risk, _, query = found
    case, earlier = query.case, query.earlier
    question, subject, kidneys = case.question, case.subject, case.background.kidneys
    return Finding(
        risk,
        question.alert_kind,
        subject.anchor if question.span else None,
        None if subject.unanswered else question.span,
        kidneys.reason if kidneys and query.rests_on_creatinine else None,
        subject.may_be_colonised and subject.until is not None,
        is_changed=earlier != case,
        has_new_doubt=any(earlier is None or one not in earlier.doubts for one in case.doubts),
        levels=query.levels,
        earlier_levels=levels_of(earlier.high) if earlier and earlier.picks else None,
    )
