"""The results that share a specimen or an order. A change reaches no further, so each group is resolved alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import NamedTuple

from msgspec import Struct

from cdrisk.clinical.charts.changes import is_about, is_change, is_near, target_of
from cdrisk.clinical.charts.versions import is_plain, result_key, says_anything, standing
from cdrisk.contracts.observations import ORDER, Observation


class Birth(NamedTuple):
    """A result reported this birth date. The latest report sorts last."""

    reported_at: datetime
    is_correction: bool
    day: date


class Group(Struct, eq=False, gc=False):
    versions: list[Observation]
    seen: list[float]
    """Each version last reached the log at this time."""
    standing: list[Observation] | None = None
    """These stood when the group was last resolved."""
    plain: int = 0
    """This many of its first versions are known to be final results of their own."""
    birth: Birth | None = None
    """This is the latest birth date among the results that are not cancelled."""

    def resolve(self) -> tuple[list[Observation], list[Observation]]:
        """Gives what no longer stands, and what stands anew."""
        before, new = self.standing or [], self.versions[self.plain :]
        if len(before) == self.plain and all(map(is_plain, new)) and self._are_apart(new):
            self.standing, self.plain = self.versions.copy(), len(self.versions)
            for birth in _births(new):
                self.birth = max(birth, self.birth or birth)
            return [], new
        self.standing, self.plain = self._resolved(), 0
        live = {(one.analyte, one.specimen) for one in self.standing if one.status != "cancelled"}
        self.birth = max(_births(one for one in self.versions if (one.analyte, one.specimen) in live), default=None)
        stood, stand = set(map(id, before)), set(map(id, self.standing))
        return [one for one in before if id(one) not in stand], [one for one in self.standing if id(one) not in stood]

    def versions_of(self, new: Observation) -> int:
        rivals = (one for one in self.versions if one.collected_at == new.collected_at or one.spectrum)
        return sum(one.analyte == new.analyte and result_key(one) == result_key(new) for one in rivals)

    def has_lost_birth(self, birth: Birth) -> bool:
        return self.birth != birth and birth in _births(self.versions)

    def _are_apart(self, new: list[Observation]) -> bool:
        if len(self.versions) == 1:
            return True
        times = {one.collected_at for one in new}
        rivals = [one for one in self.versions if one.collected_at in times or one.spectrum]
        return len({(one.analyte, result_key(one)) for one in rivals}) == len(rivals)

    def _draws_of(self, cancellation: Observation) -> set[datetime]:
        """Gives the times of an order's draws, over all its analytes. A correction that moves one makes no other."""
        own = [one for one in self.versions if one.status != "cancelled" and is_about(cancellation, one)]
        named = {one.collected_at for one in own if is_near(one.collected_at, cancellation)}
        valued = {one.collected_at for one in own if says_anything(one)}
        return named or valued.intersection(one.collected_at for one in own if not is_change(one)) or valued

    def _resolved(self) -> list[Observation]:
        by_analyte = defaultdict(list)
        for version in self.versions:
            by_analyte[version.analyte].append(version)
        cancellations = [(change, target_of(change, self._draws_of(change))) for change in by_analyte.pop(ORDER, ())]
        return [one for versions in by_analyte.values() for one in standing(versions, cancellations)]


def _births(versions: Iterable[Observation]) -> Iterator[Birth]:
    for one in versions:
        if one.birth_date:
            yield Birth(one.reported_at or one.collected_at, one.status == "corrected", one.birth_date)
