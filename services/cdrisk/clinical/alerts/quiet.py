"""When an alert does not page."""

from collections.abc import Sequence

from cdrisk.clinical.alerts.findings import Finding, Occasion
from cdrisk.contracts.alerts import Ground, Quiet
from cdrisk.contracts.paging import Paging


def quiet_alone(finding: Finding, paging: Paging) -> Quiet | None:
    """Says why an alerting risk would not page, were it the only one."""
    if finding.risk.question in paging.quiet_questions:
        return "question"
    if finding.may_be_colonised and not paging.page_toxin_negative:
        return "toxin-negative"
    return finding.kidneys


def quiet_because(grounds: Sequence[Ground], occasion: Occasion) -> Quiet | None:
    """One ground that would page is enough. A reason of the patient's own comes before silent mode."""
    if occasion.has_died:
        return "died"
    reasons = [one.quiet for one in grounds if is_timely(one, occasion)]
    if not reasons:
        return "expired"
    if all(reasons):
        return max(reasons, key=lambda reason: reason != "question")
    return "backfill" if occasion.is_backfill else "silent" if occasion.paging.silent else None


def is_timely(ground: Ground, occasion: Occasion) -> bool:
    return ground.valid_until is None or occasion.now <= ground.valid_until


def notify(findings: Sequence[Finding], paging: Paging) -> None:
    """Marks the risks of an alert that pages."""
    for finding in findings:
        finding.risk.notify = finding.risk.alert and finding.risk.question not in paging.quiet_questions


def notify_if_first(findings: Sequence[Finding], occasion: Occasion) -> None:
    """Takes the alerting risks of one subject, where nobody has been told anything before."""
    paging = occasion.paging
    grounds = [
        Ground(one.risk.question, valid_until=one.risk.valid_until, quiet=quiet_alone(one, paging)) for one in findings
    ]
    if quiet_because(grounds, occasion) is None:
        notify(findings, paging)
