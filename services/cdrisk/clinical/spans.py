"""How long an episode lasts."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

EPISODE = timedelta(days=14)
LEAD_IN = timedelta(days=2)
FOR_EVER = datetime.max.replace(tzinfo=UTC)


class Span(NamedTuple):
    opening: datetime
    until: datetime
    """Results count up to here: 14 days after the last positive, or until the next episode opens."""
    limit: datetime
    """This is the last instant before the next episode."""


def openings(times: Iterable[datetime], span: timedelta = EPISODE) -> list[datetime]:
    """The first time opens a group, those within `span` of it join, and a later one opens the next."""
    opened: list[datetime] = []
    for time in sorted(times):
        if not opened or time - opened[-1] > span:
            opened.append(time)
    return opened


def spans(positives: Iterable[datetime]) -> list[Span]:
    times = sorted(positives)
    opened = openings(times)
    limits = [*(opening - timedelta.resolution for opening in opened[1:]), FOR_EVER]
    return [
        Span(opening, min(times[bisect_right(times, limit) - 1] + EPISODE, limit), limit)
        for opening, limit in zip(opened, limits, strict=False)
    ]
