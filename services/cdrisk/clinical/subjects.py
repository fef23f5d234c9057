"""What a question is asked about: an episode, a stool specimen, an isolate or a panel of markers."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from cdrisk.contracts.observations import Observation
from cdrisk.contracts.risks import RiskStatus


class Unanswered(NamedTuple):
    status: RiskStatus
    reason: str


class Subject(Struct, frozen=True, gc=False):
    episode_id: str
    anchor: datetime
    """Input windows are measured from here."""
    tests: tuple[Observation, ...] = ()
    """Every answer shows these C. difficile tests."""
    specimen: str | None = None
    may_be_colonised: bool = False
    unanswered: Unanswered | None = None
    """With this, no model is asked."""
    doubts: tuple[Observation, ...] = ()
    """These tests leave it open whether, or when, the episode began."""
    until: datetime | None = None
    """An episode ends here."""
    reach: datetime | None = None
    """It would end here if the tests that cannot be read were positive."""


def in_time(one: Observation) -> tuple[object, ...]:
    """Sorts by collection time, and breaks ties so that the order of arrival plays no part."""
    return one.collected_at, one.analyte, one.specimen, one.code or "", str(one.value), one.doubt or "", one.event_id
