"""The charts of a set of patients, and the merges that move a chart from one id to another."""

from collections import OrderedDict
from collections.abc import Iterator

from msgspec.structs import replace

from cdrisk.clinical.charts.chart import KEPT_SECONDS, Chart
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, Merge, Observation, Reversal


class Patients:
    def __init__(self) -> None:
        self.charts: OrderedDict[Identity, Chart] = OrderedDict()
        self.aliases: dict[Identity, Merge] = {}
        self.reversed: dict[Identity, Reversal] = {}

    def apply(self, update: ChartUpdate, now: float) -> list[ChartUpdate]:
        """Charts an update. Gives what must go on to another patient's chart. Raises Refused."""
        patient, observations = update.patient, update.observations
        if update.replaces:
            self.chart(patient, observations, now, replaces=True)
            return []
        alias = self.aliases.get(patient) if self.aliases else None
        if alias and _is_oldest_in_loop(alias, update.via):
            self.reverse(patient, now)
        if update.merge and self.retire(update.merge) and (chart := self.charts.pop(patient, None)):
            observations = (*chart.history(), *observations)
        if self.aliases and (alias := self.aliases.get(patient)):
            via = (*(merge for merge in update.via if merge.retired != patient), alias)
            if len(via) > limits.MERGES_IN_A_ROW:
                message = f"the id leads through over {limits.MERGES_IN_A_ROW} merges: send the record under the last"
                raise Refused(Reason.TOO_LARGE, message)
            return [
                ChartUpdate(event_id=update.event_id, patient=alias.survivor, observations=part, via=via)
                for part in record_sized(without_urls(observations))
            ]
        self.chart(patient, observations, now)
        return []

    def retire(self, merge: Merge) -> bool:
        """False for a merge that was reversed, and has only been sent again. Raises Refused."""
        patient = merge.retired
        if patient in self.reversed and merge <= self.reversed[patient].merge:
            return False
        alias = self.aliases.get(patient, merge)
        if alias.survivor != merge.survivor:
            message = "the id is merged into another already: if all three are one person, merge the two survivors"
            raise Refused(Reason.AMBIGUOUS, message)
        self.aliases[patient] = max(merge, alias)
        return True

    def reverse(self, patient: Identity, now: float) -> None:
        self.reversed[patient] = Reversal(self.aliases.pop(patient), now)

    def chart(
        self, patient: Identity, observations: tuple[Observation, ...], now: float, replaces: bool = False
    ) -> None:
        """Raises Refused."""
        if replaces:
            self.charts.pop(patient, None)
        if not observations:
            return
        chart = self.charts.get(patient)
        if chart is None:
            chart = self.charts[patient] = Chart(now)
        else:
            self.charts.move_to_end(patient)
            if full := chart.exceeded_limit(observations):
                chart.doubt(Doubt.CHART_FULL, now)
                raise Refused(Reason.TOO_LARGE, full)
        for observation in observations:
            chart.add(observation, now)

    def drop_expired(self, now: float) -> list[Identity]:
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


def without_urls(observations: tuple[Observation, ...]) -> tuple[Observation, ...]:
    """For a chart that moves, as the URL named the retired id."""
    return tuple(replace(one, patient_url=None) if one.patient_url else one for one in observations)


def record_sized(observations: tuple[Observation, ...]) -> Iterator[tuple[Observation, ...]]:
    """Each profile and spectrum travels alone. The rest goes even if empty, as it may reveal a loop."""
    yield from ((one,) for one in observations if one.profile or one.spectrum)
    yield tuple(one for one in observations if not (one.profile or one.spectrum))
