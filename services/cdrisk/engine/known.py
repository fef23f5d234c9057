"""When each fact became known, so that the engine can answer as of any moment without seeing the future."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import itemgetter

from msgspec.structs import replace

from cdrisk.clinical.charts.changes import is_change
from cdrisk.clinical.charts.chart import KEPT_SECONDS
from cdrisk.contracts.observations import ORDER, UNDATED, ChartUpdate, Identity, Observation
from cdrisk.formats.source import PassedOver

UNTIMED_CHANGE = PassedOver("no report time", "corrections and cancellations that cannot be placed in time")
UNTIMED_DEATH = PassedOver("no time of death", "deaths that cannot be placed in time")
_DAY = 86_400


class Timeline:
    """Times are in seconds. `left_out` has a note for each change or death that gives no time of its own."""

    def __init__(self, updates: Sequence[ChartUpdate]) -> None:
        self.left_out: list[PassedOver] = []
        self._updates: list[ChartUpdate] = []
        self._first_reports: dict[tuple[Identity, str, str], list[tuple[datetime | None, float | None]]] = defaultdict(
            list
        )
        self._lasting: dict[Identity, tuple[Observation, ...]] = defaultdict(tuple)
        """This is context without any time, such as a birth date from a table. It has always been known."""
        for update in updates:
            if lasting := tuple(one for one in update.observations if one.context and not self._known_at(one, update)):
                # A death without a time would silence all that came before it.
                kept = tuple(map(_without_death, lasting))
                self.left_out += [UNTIMED_DEATH] * sum(
                    one is not other for one, other in zip(kept, lasting, strict=True)
                )
                self._lasting[update.patient] += kept
                update = replace(update, observations=tuple(one for one in update.observations if one not in lasting))
            if untimed := [one for one in update.observations if _is_untimed_change(one, update)]:
                self.left_out += [UNTIMED_CHANGE] * len(untimed)
                update = replace(update, observations=tuple(one for one in update.observations if one not in untimed))
            if update.observations or update.merge:
                self._updates.append(update)
        changed = {update.patient for update in self._updates if any(map(is_change, update.observations))}
        for update in (update for update in self._updates if update.patient in changed):
            for one in (one for one in update.observations if not (one.context or is_change(one))):
                for analyte in (one.analyte, ORDER):
                    self._first_reports[update.patient, analyte, one.specimen].append((one.reported_at, update.sent_at))

    def known_by(self, moment: datetime) -> list[ChartUpdate]:
        known = [ChartUpdate("", patient, lasting) for patient, lasting in self._lasting.items()]
        latest = moment.timestamp()
        for update, times in self._with_times():
            observations = tuple(one for one, at in zip(update.observations, times, strict=False) if at <= latest)
            merge = update.merge if times[-1] <= latest else None
            if observations or merge:
                known.append(replace(update, observations=observations, merge=merge))
        return known

    def in_order(self) -> list[tuple[float, ChartUpdate]]:
        """An update arrives whole, so it is known when its last fact is. Those of one time keep their order."""
        ordered = sorted(((max(times), update) for update, times in self._with_times()), key=itemgetter(0))
        given: dict[Identity, float] = {}
        for number, (at, update) in enumerate(ordered if self._lasting else ()):
            # A chart forgets, so what has always been known is given again as a feed would give it.
            if update.patient in self._lasting and at - given.get(update.patient, 0) > KEPT_SECONDS:
                given[update.patient] = at
                ordered[number] = at, replace(update, observations=self._lasting[update.patient] + update.observations)
        return ordered

    def _with_times(self) -> Iterator[tuple[ChartUpdate, list[float]]]:
        """Gives the time of each of an update's results, and then that of its merge.

        A result with no time at all is a doubt, which must not be lost. It is known with its patient's last fact.
        """
        each, last = list(map(self._times, self._updates)), dict[Identity, float]()
        for update, times in zip(self._updates, each, strict=True):
            for at in filter(None, times):
                last.setdefault(update.patient, at)
        start = min(last.values(), default=0.0)
        for update, times in zip(self._updates, each, strict=True):
            before = last.get(update.patient, start)
            yield update, (known := [at or before for at in times])
            last[update.patient] = known[-1]

    def _times(self, update: ChartUpdate) -> list[float | None]:
        times = [self._known_at(one, update) for one in update.observations]
        return [*times, update.sent_at or update.merge.merged_at.timestamp()] if update.merge else times

    def _known_at(self, one: Observation, update: ChartUpdate) -> float | None:
        reported = one.reported_at.timestamp() if one.reported_at else update.sent_at
        if one.context and one.context.died_at:
            reported = max(reported or 0, one.context.died_at.timestamp())
        for first_at, sent_at in (
            self._first_reports.get((update.patient, one.analyte, one.specimen), ()) if is_change(one) else ()
        ):
            first = first_at.timestamp() if first_at else sent_at
            if one.is_dated_by_day and one.reported_at and first and 0 < first - one.reported_at.timestamp() < _DAY:
                # It came after what it changes, and by the end of its day.
                reported = max(first + 1, min(update.sent_at or math.inf, one.reported_at.timestamp() + _DAY))
            elif first_at == one.reported_at:
                # Some labs leave the first report's time on a correction.
                reported = max(reported or 0, update.sent_at or 0)
        # A report that is dated only by its day may seem to come before its specimen.
        return max(reported or 0, one.collected_at.timestamp() if one.collected_at != UNDATED else 0) or None


def _without_death(one: Observation) -> Observation:
    return replace(one, context=replace(one.context, died=None)) if one.context and one.context.died else one


def _is_untimed_change(one: Observation, update: ChartUpdate) -> bool:
    """A change that was refused stays, as it gives no value and only withholds reassurance."""
    return is_change(one) and not (one.reported_at or update.sent_at or one.doubt)
