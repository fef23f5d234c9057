"""Which results a correction or a cancellation is about."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import ORDER, UNDATED, Observation

# An order's time and its specimen's may differ by the wait for the phlebotomist. A repeat draw comes later.
SAME_DRAW = timedelta(hours=1)


class Target(NamedTuple):
    """A change reaches the results of these collection times. Unless it is certain, it only puts them in doubt."""

    times: Collection[datetime]
    is_certain: bool = True


def is_change(version: Observation) -> bool:
    return version.status in ("corrected", "cancelled")


def names_of(version: Observation) -> Iterator[str]:
    """A change shares at least one of these with what it changes."""
    yield version.specimen
    if order := version.order:
        yield from filter(None, (order.number, order.other_number))


def is_about(change: Observation, result: Observation) -> bool:
    """Says whether a change names a result's specimen or order, whatever their times."""
    same_specimen = change.specimen == result.specimen
    if not (change.order and result.order):
        return same_specimen
    if is_other_order(change, result):
        # A lab cancels the duplicate of an order whose result stands, but may correct under a new number.
        return same_specimen and change.status == "corrected"
    return same_specimen or not (_has_specimen_id(change) and _has_specimen_id(result))


def is_other_order(change: Observation, result: Observation) -> bool:
    ours, theirs = change.order, result.order
    if not (ours and theirs):
        return False
    numbers = ((ours.number, theirs.number), (ours.other_number, theirs.other_number))
    differ = [one != other for one, other in numbers if one and other]
    differ = differ or [(ours.number or ours.other_number) != (theirs.number or theirs.other_number)]
    if change.analyte != ORDER:
        return differ[0]
    # One accession number may cover several orders, and cancelling one says nothing of the others.
    return any(differ) or bool(ours.code and theirs.code and ours.code != theirs.code)


def is_same_test(change: Observation, result: Observation) -> bool:
    """Toxin A and toxin B are two results, and so are a manual count and an automated one."""
    if change.code and result.code:
        return change.code == result.code
    return Doubt.UNMAPPED not in (change.doubt, result.doubt)


def target_of(change: Observation, times: Collection[datetime]) -> Target:
    """`times` are those of all the results that it may be about."""
    time = change.collected_at
    if time in times:
        return Target((time,))
    if change.status == "corrected" or time == UNDATED:
        return Target(times, len(times) <= 1)
    if near := [one for one in times if is_near(one, change)]:
        return Target(near, len(near) == 1)
    # It may cancel a later draw of a standing order, which has no result.
    return Target(times, not change.order or _has_specimen_id(change)) if len(times) == 1 else Target(())


def is_near(time: datetime, change: Observation) -> bool:
    """A result that is cancelled on its own gives its own time, and an order may give only the order's."""
    return abs(time - change.collected_at) <= (SAME_DRAW if change.analyte == ORDER else timedelta())


def _has_specimen_id(version: Observation) -> bool:
    return not version.order or version.specimen not in (version.order.number, version.order.other_number)
