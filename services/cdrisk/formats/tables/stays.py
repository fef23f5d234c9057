"""A row of transfers says when a patient left a place. Only the other rows show whether they left the hospital."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from cdrisk.formats.source import Found
from cdrisk.formats.tables.context_columns import context_event, visit_of

# The next export may have the row that starts when this one ends, and that row must come later.
_JUST_BEFORE = timedelta(microseconds=1)


class Stay(NamedTuple):
    start: datetime
    end: datetime | None
    reported_at: datetime | None
    where: str


class Stays:
    def __init__(self) -> None:
        self._visits: dict[tuple[str, str | None, str | None], list[Stay]] = defaultdict(list)

    def add(self, patient_id: str, authority: str | None, visit_id: str | None, stay: Stay) -> None:
        self._visits[patient_id, authority, visit_id].append(stay)

    def discharges(self) -> Iterator[Found]:
        """Yields a discharge for each time of leaving that no row follows."""
        for (patient_id, authority, visit_id), stays in self._visits.items():
            for start, end, reported_at, where in _last_stays(stays, is_one_visit=visit_id is not None):
                if end:
                    at, visit = max(start, end - _JUST_BEFORE), visit_of(movement="discharge", visit_id=visit_id)
                    event = context_event(patient_id, authority, collected_at=at, reported_at=reported_at, visit=visit)
                    yield Found(event, where)


def _last_stays(stays: list[Stay], is_one_visit: bool) -> Iterator[Stay]:
    """Without a visit's id, a gap between two rows ends a visit."""
    last, *later = sorted(stays, key=lambda stay: (stay.start, stay.end is None))
    for stay in later:
        if last.end and last.end < stay.start and not is_one_visit:
            yield last
        if not (last.end and stay.end and stay.end < last.end):
            last = stay
    yield last
