"""How a patient's alerts change with one update. docs/alerts.md has the same rules as a table."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from cdrisk.clinical.alerts.escalation import criteria_after, escalates, levels_after
from cdrisk.clinical.alerts.findings import Finding, Occasion
from cdrisk.clinical.alerts.messages import message, repeats
from cdrisk.clinical.alerts.quiet import is_timely, notify, quiet_alone, quiet_because
from cdrisk.clinical.alerts.states import forget_old, is_about, join, new_state
from cdrisk.clinical.wording import summaries
from cdrisk.contracts.alerts import Alert, AlertState, Change, Ground, Quiet


def review(
    states: list[AlertState], findings: Sequence[Finding], occasion: Occasion, arrived: Sequence[AlertState] = ()
) -> list[Alert]:
    """Changes `states` in place, sets `notify` among the findings, and gives what people are told.

    The alerts that have `arrived` were those of an id that is merged into this one.
    """
    known = {state.alert_id for state in states}
    states += [replace(state) for state in arrived if state.alert_id not in known]
    own: dict[str, list[Finding]] = defaultdict(list)
    alerts = []
    for group in _by_subject(findings):
        first = group[0]
        matches = [state for state in states if any(is_about(state, one) for one in group)]
        if not matches and any(one.risk.alert for one in group) and not occasion.has_died:
            states += (matches := [new_state(occasion.patient, first.kind, first.risk.episode_id)])
        if not matches:
            continue
        state = join(matches, first.risk.episode_id)
        state.kind, state.episode_id, state.anchor = first.kind, first.risk.episode_id, first.anchor
        state.recurrent = first.risk.recurrent
        own[state.alert_id] += group
        for other in (one for one in matches if one is not state):
            states.remove(other)
            if other.status == "open":
                other.grounds = ()
                alerts.append(message(other, "updated", summaries.JOINED, occasion, replaced_by=state.alert_id))
    for state in states:
        if alert := _next(state, own[state.alert_id], occasion, has_arrived=state.alert_id not in known):
            alerts.append(alert)
    forget_old(states, occasion.now.timestamp())
    return alerts


def _by_subject(findings: Sequence[Finding]) -> list[list[Finding]]:
    """An episode that has moved takes its alert along before its old risks are seen to be withdrawn."""
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for one in findings:
        groups[one.kind, one.risk.episode_id].append(one)
    return sorted(groups.values(), key=lambda group: (not any(one.risk.alert for one in group), not group[0].span))


def _next(state: AlertState, findings: list[Finding], occasion: Occasion, has_arrived: bool) -> Alert | None:
    before = state.grounds
    if findings:
        state.grounds = _grounds(before, findings, occasion)
    if occasion.has_died:
        if state.status != "open":
            return None
        state.status = "closed"
        return message(state, "closed", summaries.closed(before), occasion, risks=[one.risk for one in findings])
    if not state.grounds:
        return _end(state, before, findings, occasion) if before and state.status == "open" else None
    quiet = quiet_because(state.grounds, occasion)
    if state.status != "open":
        state.status, state.levels, state.criteria = "open", {}, ()
        return _notice(state, "raised", quiet, findings, occasion)
    if any(one.risk.alert for one in findings):
        if escalates(state, quiet, findings, occasion):
            return _notice(state, "escalated", quiet, findings, occasion)
        state.criteria, state.levels = criteria_after(state, findings), levels_after(state, findings[0])
    summary = summaries.standing(state.grounds)
    is_of_interest = findings or has_arrived or any(is_timely(one, occasion) for one in state.grounds)
    if is_of_interest and not repeats(state, summary, occasion):
        return message(state, "updated", summary, occasion)
    return None


def _grounds(before: Sequence[Ground], findings: list[Finding], occasion: Occasion) -> tuple[Ground, ...]:
    grounds = {one.question: one for one in before if one.question in occasion.questions}
    for finding in findings:
        risk = finding.risk
        old = grounds.pop(risk.question, None)
        if risk.alert:
            summary, quiet = summaries.of_risk(risk), quiet_alone(finding, occasion.paging)
            is_synthetic = risk.model.evidence == "synthetic"
            grounds[risk.question] = Ground(
                risk.question, risk.risk_id, summary, risk.valid_until, quiet, finding.doubt, synthetic=is_synthetic
            )
        elif old and _is_only_doubted(old, finding, occasion):
            grounds[risk.question] = replace(
                old, risk_id=risk.risk_id, doubt=finding.doubt or risk.reason, is_withheld=True
            )
    return tuple(grounds[question] for question in sorted(grounds, key=summaries.rank_of))


def _is_only_doubted(ground: Ground, finding: Finding, occasion: Occasion) -> bool:
    """Only another label, or a correction or cancellation that can be read, takes a ground away."""
    risk = finding.risk
    if risk.status == "scored":
        return False
    is_still_doubted = ground.is_withheld and risk.in_doubt
    return finding.has_new_doubt or is_still_doubted or (risk.status == "abstained" and not occasion.is_revision)


def _end(state: AlertState, before: Sequence[Ground], findings: list[Finding], occasion: Occasion) -> Alert:
    questions = {one.question for one in before}
    risks = [one.risk for one in findings if one.risk.question in questions]
    if not occasion.is_revision:
        return message(state, "updated", summaries.ended(before, risks), occasion, risks=risks)
    # Whoever was paged must hear, whatever has since made the alert quiet.
    if state.has_paged:
        state.held_back = quiet_because([replace(one, quiet=None) for one in before], occasion)
    pages = state.has_paged and state.held_back is None
    state.status, state.has_paged = "retracted", False
    return message(state, "retracted", summaries.retracted(before, risks), occasion, pages, risks)


def _notice(
    state: AlertState, change: Change, quiet: Quiet | None, findings: list[Finding], occasion: Occasion
) -> Alert:
    state.criteria = criteria_after(state, findings)
    state.held_back, state.noticed_at = quiet, occasion.now.timestamp()
    state.levels = dict(findings[0].levels) if findings else None
    if quiet is None:
        state.has_paged = True
        notify(findings, occasion.paging)
    return message(state, change, summaries.standing(state.grounds), occasion, quiet is None)
