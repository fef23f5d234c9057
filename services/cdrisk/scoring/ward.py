"""The charts of a set of patients, and the merges that move a chart from one id to another."""

from collections import OrderedDict
from collections.abc import Iterator

from msgspec.structs import replace

from cdrisk.contracts.errors import Doubt, Reason, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, Merge, Observation, Reversal
from cdrisk.scoring.chart import KEPT_SECONDS, Chart


class Ward:
    def __init__(self) -> None:
        self.charts: OrderedDict[Identity, Chart] = OrderedDict()
        self.aliases: dict[Identity, Merge] = {}
        self.reversed: dict[Identity, Reversal] = {}

    def admit(self, update: ChartUpdate, now: float) -> list[ChartUpdate]:
        """Charts an update. Gives what must go on to another patient's chart. Raises Refused."""
        patient, observations = update.patient, update.observations
        alias = self.aliases.get(patient) if self.aliases else None
        if alias and _is_oldest_in_loop(alias, update.via):
            self.reversed[patient], alias = Reversal(self.aliases.pop(patient), now), None
        if (merge := update.merge) and not (patient in self.reversed and merge <= self.reversed[patient].merge):
            if alias and alias.survivor != merge.survivor:
                message = "the id is merged into another already: if all three are one person, merge the two survivors"
                raise Refused(Reason.AMBIGUOUS, message)
            alias = self.aliases[patient] = max(merge, alias or merge)
            if chart := self.charts.pop(patient, None):
                observations = (*chart.history(*chart.analytes), *observations)
        if alias:
            observations = tuple(replace(one, patient_url=None) for one in observations)  # It named the retired id.
            via = (*(merge for merge in update.via if merge.retired != patient), alias)
            return [
                ChartUpdate(event_id=update.event_id, patient=alias.survivor, observations=part, via=via)
                for part in _record_sized(observations)
            ]
        self.chart(patient, observations, now)
        return []

    def chart(self, patient: Identity, observations: tuple[Observation, ...], now: float) -> None:
        """Raises Refused."""
        if not observations:
            return
        chart = self.charts.get(patient)
        if chart is None:
            chart = self.charts[patient] = Chart(now)
        else:
            self.charts.move_to_end(patient)
            try:
                chart.check_room(observations)
            except Refused:
                chart.doubt(Doubt.CHART_FULL, now)
                raise
        for observation in observations:
            chart.add(observation, now)

    def discharge(self, now: float) -> list[Identity]:
        """Drops the charts in which everything has expired."""
        gone = []
        for patient, chart in self.charts.items():
            if now < chart.seen + KEPT_SECONDS:
                break
            gone.append(patient)
        for patient in gone:
            del self.charts[patient]
        return gone


def _is_oldest_in_loop(alias: Merge, via: tuple[Merge, ...]) -> bool:
    """Merges that form a loop lose their oldest link, so every owner agrees on the survivor."""
    passed = [merge.retired for merge in via]
    if alias.survivor not in passed:
        return False
    return all(alias <= merge for merge in via[passed.index(alias.survivor) :])


def _record_sized(observations: tuple[Observation, ...]) -> Iterator[tuple[Observation, ...]]:
    """Each profile and spectrum travels alone. The rest goes even if empty, as it may reveal a loop."""
    yield from ((one,) for one in observations if one.profile or one.spectrum)
    yield tuple(one for one in observations if not (one.profile or one.spectrum))
