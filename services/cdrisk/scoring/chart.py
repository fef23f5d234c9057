"""All that is known about one patient."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, KeysView
from datetime import date, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refused
from cdrisk.contracts.observations import CHART, ORDER, UNDATED, Observation
from cdrisk.features.analytes import GDH, NAAT, RT027, TOXIN
from cdrisk.scoring.changes import aim, is_about, is_change, names_of
from cdrisk.scoring.spans import LEAD_IN, Span, spans
from cdrisk.scoring.versions import Cancellation, is_plain, result_key, standing

if TYPE_CHECKING:
    from cdrisk.scoring.subjects import Subject

OPENING_TESTS = (NAAT, TOXIN)
STOOL_TESTS = (*OPENING_TESTS, GDH, RT027)
KEPT_SECONDS = timedelta(days=30).total_seconds()


class _Filed(Struct, eq=False, gc=False):
    """The versions that share a `result_key`, and when the last of them reached the log."""

    versions: tuple[Observation, ...]
    seen: float


class Chart:
    """`seen` times are the log's, in seconds. The chart's own is its clock."""

    __slots__ = ("_filed", "_next_expiry", "_standing", "episodes", "has_birth_date", "patient_url", "seen", "size")

    def __init__(self, seen: float) -> None:
        self._filed: dict[str, dict[object, _Filed]] = {}
        self._standing: dict[str, list[Observation]] = {}
        self.seen = seen
        self.size = 0
        self.has_birth_date = False
        self.patient_url: str | None = None
        self.episodes: list[Subject] | None = None
        """The subjects of the episodes, kept until a test changes."""
        self._next_expiry = seen + KEPT_SECONDS

    @property
    def analytes(self) -> KeysView[str]:
        return self._filed.keys()

    def add(self, observation: Observation, seen: float) -> None:
        if observation.resent_at:
            self._keep(lambda old: not _was_read_again(old, observation))
        self.seen = seen
        analyte, key = observation.analyte, result_key(observation)
        results = self._filed.setdefault(analyte, {})
        if filed := results.get(key):
            filed.seen = seen
            if observation in filed.versions:
                return
            filed.versions += (observation,)
        else:
            results[key] = _Filed((observation,), seen)
        self.size += 1
        self.has_birth_date |= observation.birth_date is not None
        if url := observation.patient_url:
            self.patient_url = min(url, self.patient_url or url)
        if ORDER in self._filed:
            self._standing, self.episodes = {}, None
        else:
            self._standing.pop(analyte, None)
            self.episodes = None if analyte in STOOL_TESTS else self.episodes

    def doubt(self, why: Doubt, seen: float) -> None:
        """Notes that results may be missing. It is kept, moved and forgotten as a result is."""
        self.add(Observation(CHART, why, UNDATED, "", doubt=why), seen)

    def check_room(self, observations: Iterable[Observation]) -> None:
        """Raises Refused."""
        if self.size >= limits.RESULTS_PER_CHART:
            message = f"the chart has over {limits.RESULTS_PER_CHART:,} results: is the id one person's?"
            raise Refused(Reason.TOO_LARGE, message)
        for observation in observations if self.size >= limits.VERSIONS_PER_RESULT else ():
            filed = self._filed.get(observation.analyte, {}).get(result_key(observation))
            if filed and len(filed.versions) >= limits.VERSIONS_PER_RESULT:
                message = f"a result has over {limits.VERSIONS_PER_RESULT} versions: is the specimen id one sample's?"
                raise Refused(Reason.TOO_LARGE, message)

    def standing(self, *analytes: str) -> list[Observation]:
        """What stands of each result, be it cancelled or in doubt."""
        found: list[Observation] = []
        for analyte in analytes:
            if analyte in self._filed:
                if analyte not in self._standing:
                    self._standing[analyte] = self._resolved(analyte)
                found += self._standing[analyte]
        return found

    def history(self, *analytes: str) -> Iterator[Observation]:
        """Every version, superseded or not."""
        for analyte in analytes:
            for filed in self._filed.get(analyte, {}).values():
                yield from filed.versions

    def birth_date(self) -> date | None:
        """As it was last reported, with a result that was not cancelled."""
        live = {(one.analyte, one.specimen) for one in self.standing(*self._filed) if one.status != "cancelled"}
        reports = [
            (one.reported_at or one.collected_at, one.status == "corrected", one.birth_date)
            for one in self.history(*self._filed)
            if one.birth_date and (one.analyte, one.specimen) in live
        ]
        return max(reports)[2] if reports else None

    def expire(self, now: float) -> bool:
        """Forgets each result 30 days after its last record, an episode only as a whole, and a change last."""
        if now < self._next_expiry:
            return False
        every = [filed for results in self._filed.values() for filed in results.values()]
        last_seen = {filed: filed.seen for filed in every}
        for span in spans(test.collected_at for test in self.standing(*OPENING_TESTS) if is_positive(test)):
            members = [filed for filed in every if any(_belongs(one, span) for one in filed.versions)]
            latest = max(filed.seen for filed in members)
            last_seen.update({filed: max(latest, last_seen[filed]) for filed in members})
        # A result that outlived its correction or cancellation would stand again.
        names = {filed: {name for one in filed.versions for name in names_of(one)} for filed in every}
        of_name: dict[str, float] = defaultdict(float)
        for filed in every:
            of_name.update({name: max(of_name[name], last_seen[filed]) for name in names[filed]})
        for filed in every:
            if any(map(is_change, filed.versions)):
                last_seen[filed] = max(map(of_name.__getitem__, names[filed]))
        kept = {filed: seen for filed, seen in last_seen.items() if now < seen + KEPT_SECONDS}
        kept_versions = {id(one) for filed in kept for one in filed.versions}
        self._keep(lambda one: id(one) in kept_versions)
        self._next_expiry = min(kept.values(), default=now) + KEPT_SECONDS
        return len(kept) < len(every)

    def _keep(self, wanted: Callable[[Observation], bool]) -> None:
        for analyte, results in list(self._filed.items()):
            for key, filed in list(results.items()):
                filed.versions = tuple(filter(wanted, filed.versions))
                if not filed.versions:
                    del results[key]
            if not results:
                del self._filed[analyte]
        every = list(self.history(*self._filed))
        self.size, self.patient_url = len(every), min(filter(None, (one.patient_url for one in every)), default=None)
        self._standing, self.episodes = {}, None

    def _resolved(self, analyte: str) -> list[Observation]:
        results = self._filed[analyte]
        versions = [one for filed in results.values() for one in filed.versions]
        if len(versions) == len(results) and ORDER not in self._filed and all(map(is_plain, versions)):
            return versions
        return standing(versions, self._order_cancellations()) if analyte != ORDER else []

    def _order_cancellations(self) -> list[Cancellation]:
        """An order's draws are counted over all its analytes."""
        if ORDER not in self._filed:
            return []
        named = defaultdict(list)
        for one in self.history(*self._filed):
            for name in set(names_of(one)) if one.status != "cancelled" else ():
                named[name].append(one)
        found = []
        for change in self.history(ORDER):
            related = (one for name in names_of(change) for one in named[name] if is_about(change, one))
            found.append((change, aim(change, {one.collected_at for one in related})))
        return found


def is_positive(test: Observation) -> bool:
    return test.value == "positive"


def _was_read_again(old: Observation, new: Observation) -> bool:
    """A dead letter that is sent again is read anew, and that reading replaces the doubts which the last one left."""
    if not old.doubt or (old.resent_at or 0) >= (new.resent_at or 0):
        return False
    return old.source == new.source if old.source else (old.event_id, old.specimen) == (new.event_id, new.specimen)


def _belongs(observation: Observation, span: Span) -> bool:
    # A positive of the last episode must not outlive it here, or it would open one of its own.
    is_opener = observation.analyte in OPENING_TESTS and is_positive(observation)
    start = span.opening if is_opener else span.opening - LEAD_IN
    return start <= observation.collected_at <= span.until
