"""A sex or a ward beside results repeats on every row, and gives an event only where it says something new."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from cdrisk.clinical.times import instant_if_any
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.events import LabEvent, Sex, Visit
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Found, Items, PassedOver
from cdrisk.formats.tables.columns import Roles
from cdrisk.formats.tables.context_columns import PLACE_ROLES, context_event, filled, read_sex, visit_of
from cdrisk.formats.tables.identity import placed

# An unchanged place is said again after this long, as the patient may have left and come back.
_REPEATED_AFTER = timedelta(days=7)
_NO_SEX = PassedOver("sex", "values other than female, male, other and unknown")

Who = tuple[str, str | None]


class _Seen(NamedTuple):
    at: datetime
    visit: Visit
    where: str

    def adds_to(self, other: "_Seen | None") -> bool:
        return other is None or self.visit != other.visit or abs(self.at - other.at) > _REPEATED_AFTER


class ContextBeside:
    def __init__(self, roles: Roles, site: Site) -> None:
        self._roles, self._site = roles, site
        self._sexes: set[tuple[Who, Sex]] = set()
        self._given: dict[Who, list[_Seen]] = defaultdict(list)
        self._held: dict[Who, dict[datetime, _Seen]] = defaultdict(dict)

    def around(self, event: LabEvent, row: list[str], where: str) -> Items:
        """Yields the context first, so that an alert has its ward. The event brings that of the sample sheet."""
        # A cancelled result may have been another patient's.
        if event.status != "cancelled":
            yield from self._sex(event, row, where)
            try:
                yield from self._place(event, row, where)
            except Refused as refused:
                yield placed(refused, where)
        yield Found(event.model_copy(update={"sex": None, "visit": None}) if event.sex or event.visit else event, where)

    def rest(self) -> Items:
        """Rows come in any order, so a place that seemed a repeat may be a return."""
        for who, held in self._held.items():
            last = None
            every = [*((one, True) for one in self._given[who]), *((one, False) for one in held.values())]
            for seen, is_given in sorted(every, key=lambda pair: pair[0].at):
                if is_given or seen.adds_to(last):
                    last = seen
                    yield from () if is_given else (_found(who, seen),)

    def _sex(self, event: LabEvent, row: list[str], where: str) -> Items:
        who = event.patient_id, event.authority
        try:
            sex = (read_sex(row[self._roles["sex"]]) if "sex" in self._roles else None) or event.sex
        except Refused:
            yield _NO_SEX
            return
        if sex and (who, sex) not in self._sexes:
            self._sexes.add((who, sex))
            yield Found(context_event(*who, sex=sex), where)

    def _place(self, event: LabEvent, row: list[str], where: str) -> Items:
        place = filled(row, self._roles, PLACE_ROLES)
        visit = visit_of(**place) if place else event.visit
        # The results report a time that cannot be used.
        if visit and (at := instant_if_any(event.collected_at, self._site)):
            who, seen = (event.patient_id, event.authority), _Seen(at, visit, where)
            given = self._given[who]
            if seen.adds_to(given[-1] if given else None):
                given.append(seen)
                yield _found(who, seen)
            else:
                self._held[who].setdefault(at, seen)


def _found(who: Who, seen: _Seen) -> Found:
    return Found(context_event(*who, collected_at=seen.at, visit=seen.visit), seen.where)
