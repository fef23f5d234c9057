"""When an alerting risk notifies: once for each question and episode, and only while it is timely."""

from collections.abc import Sequence
from datetime import datetime

from cdrisk.clinical.spans import EPISODE
from cdrisk.contracts.risks import Risk

Series = tuple[str, str]
"""A risk shares its question and its episode with all that supersede it."""


def series_of(risk: Risk) -> Series:
    return risk.question, risk.episode_id


def announce(
    risks: Sequence[tuple[Risk, datetime]], announced: frozenset[Series], now: float
) -> tuple[list[Risk], frozenset[Series]]:
    """Takes a patient's new risks, each with the time of its subject, and the alerts that were announced before.

    It gives the risks that notify, and the alerts that are announced from now on.
    """
    ended = [(risk, anchor) for risk, anchor in risks if not risk.alert and series_of(risk) in announced]
    notifying, standing = [], set(announced).difference(series_of(risk) for risk, _ in ended)
    for risk, anchor in risks:
        if risk.alert and series_of(risk) not in announced:
            # An episode whose opening only moved has been announced already.
            has_moved = any(
                (old.question, old.status) == (risk.question, "withdrawn") and abs(anchor - at) <= EPISODE
                for old, at in ended
            )
            if has_moved or now <= risk.valid_until.timestamp():
                standing.add(series_of(risk))
                notifying += [] if has_moved else [risk]
    return notifying, frozenset(standing)
