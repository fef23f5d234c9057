"""All that is known about one patient."""

from collections.abc import Callable, Hashable, Iterable, Iterator, KeysView
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from cdrisk.clinical.charts.changes import is_change, names_of
from cdrisk.clinical.charts.context import PatientContext
from cdrisk.clinical.charts.groups import Birth, Group
from cdrisk.clinical.charts.standing import Choose, Standing, Window
from cdrisk.clinical.charts.versions import result_key, says_anything
from cdrisk.clinical.episodes import episodes_of
from cdrisk.clinical.labs.analytes import ANALYTES, CREATININE
from cdrisk.clinical.spans import LEAD_IN, Span, spans
from cdrisk.clinical.stool_tests import OPENING_TESTS, STOOL_TESTS, is_positive
from cdrisk.clinical.subjects import Subject
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt
from cdrisk.contracts.observations import CHART, ORDER, UNDATED, Observation, time_id

KEPT = timedelta(days=30)
# Context, creatinines and stool tests serve episodes that open up to 60 days later, and stay for 60 more.
REMEMBERED = timedelta(days=120)
# A chart that has had no record for this long can serve no new episode.
IDLE = timedelta(days=65)
KEPT_SECONDS, REMEMBERED_SECONDS, IDLE_SECONDS = (span.total_seconds() for span in (KEPT, REMEMBERED, IDLE))
_VITAL_SIGNS = [name for name, analyte in ANALYTES.items() if analyte.is_vital_sign]
_REMEMBERED_ANALYTES = (CREATININE, *OPENING_TESTS, ORDER)

# A result that has neither an id nor a time is filed under this name.
_NAMELESS = time_id(UNDATED)


def chart_doubt(why: Doubt) -> Observation:
    """Says that results may be missing from a chart. It is kept, moved and forgotten as a result is."""
    return Observation(CHART, why, UNDATED, "", doubt=why)


class Chart:
    """`seen` times are the log's, in seconds. The chart's own is its clock.

    Versions are only filed as they arrive. What stands is worked out when it is asked for, for the groups that changed.
    """

    __slots__ = (
        *("_born", "_counts", "_episodes", "_groups", "_next_expiry", "_past", "_standing", "_unresolved"),
        *("context", "memo", "patient_url", "revisions", "seen", "size"),
    )

    def __init__(self, seen: float) -> None:
        self.seen = seen
        self._next_expiry = seen + KEPT_SECONDS
        self.context: PatientContext | None = None
        self.memo: dict[Hashable, Any] = {}
        """Callers keep here what they work out from the chart. It is emptied whenever the chart changes."""
        self.revisions = 0
        """This counts the times that something which stood was corrected, cancelled or replaced."""
        self._past: Chart | None = None
        self._clear()

    def _clear(self) -> None:
        self.size = 0
        self.patient_url: str | None = None
        self._counts: dict[str, int] = {}
        self._groups: dict[str, Group] = {}
        self._unresolved: dict[Group, None] = {}
        self._standing: dict[str, Standing] = {}
        self._episodes: list[Subject] | None = None
        self._born: Birth | None = None

    @property
    def analytes(self) -> KeysView[str]:
        return self._counts.keys()

    def add(self, observation: Observation, seen: float) -> None:
        self.seen, self.memo = seen, {}
        if observation.context:
            self.context = self.context or PatientContext()
            self.context.add(observation, seen)
            return
        if observation.is_past or (self._past and self._past._groups_of(observation)):
            self._remember(observation, seen)
            if observation.is_past:
                return
        if observation.resent_at:
            self._forget(lambda old: _was_read_again(old, observation), self._groups_of(observation, _NAMELESS))
            if not observation.doubt:  # Without its marks it is the same result, however often it is read.
                observation = replace(observation, source=None, resent_at=None)
        # A result with neither an id nor a time can be known again only by its value.
        if _NAMELESS in self._groups and not observation.doubt:
            self._forget(lambda old: _mends(observation, old), [self._groups[_NAMELESS]])
        if observation.specimen != _NAMELESS or not any(_mends(one, observation) for one in self.history()):
            self._file(observation, seen)

    def exceeded_limit(self, observations: Iterable[Observation]) -> str | None:
        """Names the limit that keeps these results out, if there is one."""
        for new in (one for one in observations if not one.context) if self.size >= limits.VERSIONS_PER_RESULT else ():
            # A bedside monitor must not use up the room of the lab's results.
            vital_signs = self._count(_VITAL_SIGNS)
            if new.analyte in _VITAL_SIGNS and vital_signs >= limits.VITAL_SIGNS_PER_CHART:
                return f"the chart has over {limits.VITAL_SIGNS_PER_CHART:,} vital signs: is the id one person's?"
            if new.analyte not in _VITAL_SIGNS and self.size - vital_signs >= limits.RESULTS_PER_CHART:
                return f"the chart has over {limits.RESULTS_PER_CHART:,} results: is the id one person's?"
            if new.analyte in STOOL_TESTS and self._count(STOOL_TESTS) >= limits.TESTS_PER_CHART:
                return f"the chart has over {limits.TESTS_PER_CHART:,} C. difficile tests: is the id one person's?"
            for group in self._groups_of(new):
                if len(group.versions) >= limits.RESULTS_PER_ORDER:
                    return f"a specimen or order has over {limits.RESULTS_PER_ORDER:,} results: is its id one sample's?"
                if len(group.versions) >= limits.VERSIONS_PER_RESULT <= group.versions_of(new):
                    return f"a result has over {limits.VERSIONS_PER_RESULT} versions: is the specimen id one sample's?"
        return None

    def standing(self, *analytes: str) -> list[Observation]:
        """Gives what stands of each result, be it cancelled or in doubt."""
        self._resolve()
        return [one for analyte in analytes if analyte in self._standing for one in self._standing[analyte].all()]

    def within(self, analyte: str, window: Window, rule: Hashable, choose: Choose) -> list[Observation]:
        """Gives an analyte's results in a window, as `Standing.within` does."""
        if self._unresolved:
            self._resolve()
        return self._standing[analyte].within(window, rule, choose) if analyte in self._standing else []

    def of_specimen(self, analyte: str, specimen: str) -> list[Observation]:
        self._resolve()
        stands = (self._groups[specimen].standing or ()) if specimen in self._groups else ()
        return [one for one in stands if one.analyte == analyte and one.specimen == specimen]

    def episodes(self) -> list[Subject]:
        """They are worked out again only when a test changes."""
        self._resolve()
        if self._episodes is None:
            self._episodes = episodes_of(self.standing(*STOOL_TESTS), self.history(*OPENING_TESTS))
        return self._episodes

    def history(self, *analytes: str) -> Iterator[Observation]:
        """Yields every version of these analytes, superseded or not. With no analyte, it yields all."""
        every = (one for group in dict.fromkeys(self._groups.values()) for one in group.versions)
        return (one for one in every if one.analyte in analytes) if analytes else every

    def everything(self) -> Iterator[Observation]:
        """Yields all that another chart needs to take this one's place."""
        yield from self.history()
        for other in (self._past, self.context):
            yield from other.history() if other else ()

    def past(self, *analytes: str) -> list[Observation]:
        """Gives what stands of the creatinines and opening tests that have expired."""
        return self._past.standing(*analytes) if self._past else []

    def birth_date(self) -> date | None:
        """Gives the date that was last reported, as context or with a result that was not cancelled."""
        self._resolve()
        born = max(filter(None, (self._born, self.context.born if self.context else None)), default=None)
        return born.day if born else None

    def expire(self, now: float) -> bool:
        """Forgets each result 30 days after its last record, an episode only as a whole, and a change last.

        It says whether anything may have gone.
        """
        if now < self._next_expiry:
            return False
        groups = list(dict.fromkeys(self._groups.values()))
        last_seen = {id(one): seen for one, seen in self._filed()}
        every = list(self.history())
        for span in spans(test.collected_at for test in self.standing(*OPENING_TESTS) if is_positive(test)):
            members = [id(one) for one in every if _belongs(one, span)]
            last_seen |= dict.fromkeys(members, max(map(last_seen.__getitem__, members)))
        for group in groups:
            # A result that outlived a later version of itself, or its cancellation, would stand again.
            latest: dict[object, float] = {}
            for one in group.versions:
                latest[result_key(one)] = max(last_seen[id(one)], latest.get(result_key(one), 0))
            last = max(latest.values())
            last_seen |= {id(one): last if is_change(one) else latest[result_key(one)] for one in group.versions}
        for one, seen in self._filed():
            if now >= last_seen[id(one)] + KEPT_SECONDS:
                self._remember(one, seen)
        self._forget(lambda one: now >= last_seen[id(one)] + KEPT_SECONDS, groups)
        kept = (seen for seen in last_seen.values() if now < seen + KEPT_SECONDS)
        self._next_expiry = min(min(kept, default=now) + KEPT_SECONDS, self._expire_past(now))
        self.memo = {}
        return True

    def _expire_past(self, now: float) -> float:
        """Gives the time at which more of what is remembered will expire."""
        before, oldest = now - REMEMBERED_SECONDS, now
        if past := self._past:
            gone = {id(one) for one, seen in past._filed() if seen <= before}
            past._forget(lambda one: id(one) in gone, past._groups.values())
            oldest = min((seen for _, seen in past._filed()), default=now)
        if self.context:
            oldest = min(oldest, self.context.forget(before))
        return oldest + REMEMBERED_SECONDS

    def _remember(self, observation: Observation, seen: float) -> None:
        if observation.analyte in _REMEMBERED_ANALYTES:
            self._past = self._past or Chart(seen)
            self._past._file(replace(observation, is_past=True), seen)

    def _filed(self) -> list[tuple[Observation, float]]:
        groups = dict.fromkeys(self._groups.values())
        return [pair for group in groups for pair in zip(group.versions, group.seen, strict=True)]

    def _count(self, analytes: Iterable[str]) -> int:
        return sum(self._counts.get(analyte, 0) for analyte in analytes)

    def _groups_of(self, observation: Observation, *others: str) -> list[Group]:
        names = (*names_of(observation), *others)
        return list({self._groups[name]: None for name in names if name in self._groups})

    def _file(self, observation: Observation, seen: float) -> None:
        if observation.order is None:
            group = self._groups.get(observation.specimen)
            if group is None:
                group = self._groups[observation.specimen] = Group([], [])
        else:
            group = self._joined(observation)
        if observation in group.versions:
            group.seen[group.versions.index(observation)] = seen
            return
        group.versions.append(observation)
        group.seen.append(seen)
        self._unresolved[group] = None
        self._counts[observation.analyte] = self._counts.get(observation.analyte, 0) + 1
        self.size += 1
        if url := observation.patient_url:
            self.patient_url = min(url, self.patient_url or url)

    def _joined(self, observation: Observation) -> Group:
        """Gives one group for all the result's names. If they had several, those are joined into the largest."""
        group, *others = sorted(self._groups_of(observation), key=lambda one: -len(one.versions)) or [Group([], [])]
        for other in others:
            group.versions += other.versions
            group.seen += other.seen
            group.standing, group.plain = [*(group.standing or ()), *(other.standing or ())], 0
            self._unresolved.pop(other, None)
        for one in (observation, *(one for other in others for one in other.versions)):
            self._groups.update(dict.fromkeys(names_of(one), group))
        return group

    def _forget(self, is_gone: Callable[[Observation], bool], groups: Iterable[Group]) -> None:
        """It is rare that anything goes, so the chart is then filed anew."""
        if gone := {id(one) for group in groups for one in group.versions if is_gone(one)}:
            filed = self._filed()
            self._clear()
            for observation, seen in filed:
                if id(observation) not in gone:
                    self._file(observation, seen)

    def _resolve(self) -> None:
        groups = self._unresolved
        if not groups:
            return
        self._unresolved, was_born = {}, self._born
        for group in groups:
            gone, new = group.resolve()
            for one in gone:
                self._standing[one.analyte].remove(one)
                self.revisions += says_anything(one)
            for one in new:
                if one.analyte not in self._standing:
                    self._standing[one.analyte] = Standing()
                self._standing[one.analyte].add(one)
            if any(one.analyte in STOOL_TESTS for one in (new if group.plain else group.versions)):
                self._episodes = None
            if group.birth and (self._born is None or self._born < group.birth):
                self._born = group.birth
        if was_born and any(not group.plain and group.has_lost_birth(was_born) for group in groups):
            self._born = max(filter(None, (group.birth for group in self._groups.values())), default=None)


def _mends(sound: Observation, refused: Observation) -> bool:
    is_same = sound.analyte == refused.analyte and sound.value == refused.refused_value
    return is_same and sound.value is not None and not sound.doubt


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
