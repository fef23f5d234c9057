"""When a standing alert is worth another page."""

from collections.abc import Mapping, Sequence

from cdrisk.clinical.alerts.findings import Finding, Occasion
from cdrisk.clinical.baseline import times
from cdrisk.clinical.severity import LIMITS, meets_limit
from cdrisk.contracts.alerts import AlertState, Quiet

_HOUR = 3600


def escalates(state: AlertState, quiet: Quiet | None, findings: Sequence[Finding], occasion: Occasion) -> bool:
    """The state has its new grounds, and still the levels and criteria from before these findings."""
    first, paging = findings[0], occasion.paging
    references = levels_after(state, first)
    is_worse = any(
        meets_limit(name, now) and (not references[name] or times(now, references[name]) >= paging.escalation_ratio)
        for name, now in first.levels.items()
    )
    has_more = not set(criteria_after(state, findings)).issubset(_criteria_before(state, first))
    is_late = occasion.now.timestamp() - state.noticed_at > paging.escalation_hours * _HOUR
    # In silent mode this shows the page that would have gone.
    is_owed = state.held_back not in (None, quiet) and quiet in (None, "silent")
    return is_worse or (has_more and is_late) or (is_owed and any(one.is_changed for one in findings))


def levels_after(state: AlertState, finding: Finding) -> dict[str, float]:
    """Gives the values from which a rise counts: the peaks at the last notice, unless they were corrected since.

    One that was not known then counts from its first value or, if that was drawn after the notice, from its limit.
    """
    known = _levels_before(state, finding)
    for name, now in finding.levels.items():
        is_new = finding.drawn_at[name].timestamp() > state.noticed_at
        known[name] = min(now, known.get(name, LIMITS[name] if is_new else now))
    return known


def criteria_after(state: AlertState, findings: Sequence[Finding]) -> tuple[str, ...]:
    criteria = {one.question for one in state.grounds if one.quiet != "question"}.union(state.criteria)
    for first in findings[:1]:
        # A limit that a correction took back can hold for the first time again.
        criteria = criteria.difference(LIMITS).union(_limits_met(first.levels))
    return tuple(sorted(criteria))


def _levels_before(state: AlertState, finding: Finding) -> dict[str, float]:
    """Of an alert from release 0.2.0, or from a lost ledger, only the chart tells what they were."""
    if state.levels is not None:
        return dict(state.levels)
    return dict(finding.levels if finding.earlier_levels is None else finding.earlier_levels)


def _criteria_before(state: AlertState, finding: Finding) -> set[str]:
    return {*state.criteria, *(_limits_met(_levels_before(state, finding)) if state.levels is None else ())}


def _limits_met(levels: Mapping[str, float]) -> list[str]:
    return [name for name, level in levels.items() if meets_limit(name, level)]
