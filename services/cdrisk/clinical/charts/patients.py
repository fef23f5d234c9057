"""The charts of a set of patients, and the merges that move a chart from one id to another."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from cdrisk.clinical.charts.chart import IDLE_SECONDS, KEPT_SECONDS, Chart, chart_doubt
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refused
from cdrisk.contracts.observations import ChartUpdate, Identity, Merge, Observation, Reversal

LIGHT_BYTES = 64 * 1024


def telling(observations: Iterable[Observation]) -> set[str]:
    """Gives the analytes that may raise a question. Most stool tests are negative, and raise none on their own."""
    return {one.analyte for one in observations if one.value != "negative"}


@lru_cache(maxsize=1024)
def _shared(analytes: frozenset[str]) -> frozenset[str]:
    return analytes


class _Unfiled(Struct, gc=False):
    """Holds results as they arrived, with their log times. Most patients raise no question, and need no chart."""

    observations: list[Observation]
    times: list[float]
    analytes: frozenset[str]
    """These are its telling ones."""

    @property
    def seen(self) -> float:
        return self.times[-1]

    def filed(self) -> Chart:
        chart = Chart(self.times[0])
        for observation, seen in zip(self.observations, self.times, strict=True):
            chart.add(observation, seen)
        return chart


class Patients(Mapping[Identity, Chart]):
    """Maps each patient to their chart, which is filed only when it is first asked for."""

    def __init__(self) -> None:
        self._charts: OrderedDict[Identity, Chart | _Unfiled] = OrderedDict()
        self.aliases: dict[Identity, Merge] = {}
        self.reversed: dict[Identity, Reversal] = {}

    def __getitem__(self, patient: Identity) -> Chart:
        chart = self._charts[patient]
        if isinstance(chart, _Unfiled):
            chart = self._charts[patient] = chart.filed()
        return chart

    def __contains__(self, patient: object) -> bool:
        return patient in self._charts

    def __iter__(self) -> Iterator[Identity]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def peek(self, patient: Identity) -> Chart:
        """Gives a chart that is read only once. It is not kept, as a filed chart takes several times the memory."""
        chart = self._charts[patient]
        return chart.filed() if isinstance(chart, _Unfiled) else chart

    def has_any(self, patient: Identity, analytes: Set[str]) -> bool:
        chart = self._charts.get(patient)
        return chart is not None and not analytes.isdisjoint(chart.analytes)

    def apply(self, update: ChartUpdate, now: float) -> list[ChartUpdate]:
        """Charts an update, and gives what must go on to another patient's chart. It may raise Refused."""
        patient, observations = update.patient, update.observations
        if update.replaces:
            self.add(patient, observations, now, replaces=True)
            return []
        alias = self.aliases.get(patient) if self.aliases else None
        if alias and _is_oldest_in_loop(alias, update.via):
            self.reverse(patient, now)
        if update.merge and self.retire(update.merge) and patient in self:
            observations = (*self[patient].everything(), *observations)
            self.remove(patient)
        if self.aliases and (alias := self.aliases.get(patient)):
            via = (*(merge for merge in update.via if merge.retired != patient), alias)
            if len(via) > limits.MERGES_IN_A_ROW:
                message = f"the id leads through over {limits.MERGES_IN_A_ROW} merges: send the record under the last"
                raise Refused(Reason.TOO_LARGE, message)
            *early, last = record_sized(without_urls(observations))
            moved = ChartUpdate(update.event_id, alias.survivor, last, via=via, is_backfill=update.is_backfill)
            return [
                *(replace(moved, observations=part, is_partial=True) for part in early),
                replace(moved, is_partial=update.is_partial, ends_move=update.ends_move or bool(early)),
            ]
        self.add(patient, observations, now)
        return []

    def retire(self, merge: Merge) -> bool:
        """Gives False for a merge that was reversed, and has only been sent again. It may raise Refused."""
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

    def add(self, patient: Identity, observations: tuple[Observation, ...], now: float, replaces: bool = False) -> None:
        """Charts results under this very id. It raises Refused if the chart is full."""
        if replaces:
            self.remove(patient)
        if not observations:
            return
        chart = self._charts.get(patient)
        if chart is None:
            self._charts[patient] = _Unfiled(
                list(observations), [now] * len(observations), _shared(frozenset(telling(observations)))
            )
            return
        self._charts.move_to_end(patient)
        # No limit can be reached with fewer results than this.
        if isinstance(chart, _Unfiled) and len(chart.times) < limits.VERSIONS_PER_RESULT:
            chart.observations += observations
            chart.times += [now] * len(observations)
            if not (analytes := telling(observations)) <= chart.analytes:
                chart.analytes = _shared(chart.analytes | analytes)
            return
        chart = self[patient]
        if full := chart.exceeded_limit(observations):
            for observation in (chart_doubt(Doubt.CHART_FULL), *(one for one in observations if one.context)):
                chart.add(observation, now)
            raise Refused(Reason.TOO_LARGE, full)
        for observation in observations:
            chart.add(observation, now)

    def remove(self, patient: Identity) -> None:
        self._charts.pop(patient, None)

    def expire(self, patient: Identity, now: float) -> bool:
        """Forgets a patient's old results, and says whether any may have gone."""
        chart = self._charts.get(patient)
        if chart is None or (isinstance(chart, _Unfiled) and now < chart.times[0] + KEPT_SECONDS):
            return False
        if now >= chart.seen + IDLE_SECONDS:
            # Whether or not `drop_expired` has come to it yet must change no answer.
            self.remove(patient)
            return True
        return self[patient].expire(now)

    def drop_expired(self, now: float) -> list[Identity]:
        """Drops the charts that have long been idle, and gives their patients."""
        gone = []
        for patient, chart in self._charts.items():
            if now < chart.seen + IDLE_SECONDS:
                break
            gone.append(patient)
        for patient in gone:
            del self._charts[patient]
        return gone


def _is_oldest_in_loop(alias: Merge, via: tuple[Merge, ...]) -> bool:
    """Merges that form a loop lose their oldest link, so every owner agrees on the survivor."""
    passed = [merge.retired for merge in via]
    if alias.survivor not in passed:
        return False
    return all(alias <= merge for merge in via[passed.index(alias.survivor) :])


def without_urls(observations: tuple[Observation, ...]) -> tuple[Observation, ...]:
    """A chart that moves loses its URLs, as they named the retired id."""
    return tuple(replace(one, patient_url=None) if one.patient_url else one for one in observations)


def record_sized(observations: tuple[Observation, ...]) -> list[tuple[Observation, ...]]:
    """Profiles and spectra that would make a record large travel alone. The last part has the rest, if any."""
    heavy = [one for one in observations if one.profile or one.spectrum]
    if sum(map(_payload_bytes, heavy)) <= LIGHT_BYTES:
        return [observations]
    return [*((one,) for one in heavy), tuple(one for one in observations if not (one.profile or one.spectrum))]


def _payload_bytes(one: Observation) -> int:
    if one.profile:
        return sum(map(len, one.profile.taxa)) + len(one.profile.amounts)
    return 2 * len(one.spectrum.mz_bytes) if one.spectrum else 0
