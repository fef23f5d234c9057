"""Turns the rows of a table of patients, admissions or transfers into events."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, time
from typing import Any, TypeVar

from cdrisk.clinical.times import end_of_day, instant
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Movement, PatientClass
from cdrisk.contracts.site import Site
from cdrisk.formats.source import Found, Items, PassedOver
from cdrisk.formats.tables.columns import find_roles, key, role_of
from cdrisk.formats.tables.context_columns import (
    PLACE_ROLES,
    context_event,
    context_role_of,
    context_roles,
    filled,
    read_sex,
    visit_of,
)
from cdrisk.formats.tables.dates import Dates
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.identity import cell_getter, names_a_patient, placed
from cdrisk.formats.tables.results import other_table
from cdrisk.formats.tables.stays import Stay, Stays
from cdrisk.formats.tables.values import is_missing

Meaning = TypeVar("Meaning")
Said = Iterator[dict[str, Any] | PassedOver]

_TIMES = {
    **{name: (name, f"{name}_time") for name in ("admitted", "discharged", "entered", "left", "died_at")},
    "collected_at": ("collected_at", "collected_time"),
    "reported_at": ("reported_at", "reported_time"),
    "recorded": ("recorded",),
}
_TIME_NAMES = {"entered": "the time in", "left": "the time out", "collected_at": "the time"}
_SHARED = {"patient_id", "authority", "birth_date", "status", *_TIMES["collected_at"], *_TIMES["reported_at"]}
_OF_RESULTS = {"sample", "specimen_id", "value", "analyte", "loinc"}
_OF_MOVEMENTS = {
    "event_type",
    *(role for name in ("admitted", "discharged", "entered", "left") for role in _TIMES[name]),
}
_OF_PATIENTS = {"sex", "died", "dialysis", *_TIMES["died_at"], *PLACE_ROLES}


def _words(meanings: Mapping[Meaning, str]) -> dict[str, Meaning]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


_ANSWERS = _words({True: "yes y true t 1", False: "no n false f 0", None: "unknown unk u"})
_CLASSES: dict[str, PatientClass | None] = _words(
    {
        "inpatient": "inpatient i ip imp observation",
        "emergency": "emergency e ed er emer",
        "outpatient": "outpatient o op amb ambulatory",
        None: "unknown u",
    }
)
_EMERGENCY = ("ed", "er", "emergency")
_CANCELLATIONS: dict[str, Movement] = _words(
    {
        "admission": "canceladmit canceladmission a11",
        "transfer": "canceltransfer a12",
        "discharge": "canceldischarge a13",
    }
)
_MOVEMENTS: dict[str, Movement] = _CANCELLATIONS | _words(
    {
        "admission": f"admission admit admitted a01 register registration a04 {' '.join(_EMERGENCY)}",
        "transfer": "transfer transferred transferin a02",
        "discharge": "discharge discharged a03",
        "update": "update patientupdate census a08",
    }
)
_CANCELLED = ("cancelled", "canceled", "deleted", "void", "enteredinerror")
_NOT_YET = ("planned", "pending", "scheduled", "preadmit", "preadmission")
_NO_MOVEMENT = PassedOver("movement", "rows that are planned, or name only the unit that was left")


def holds_context(grid: Grid) -> bool:
    """A sample sheet, and a table of tests that cdrisk does not know, may have a sex or a ward too."""
    roles, own = set(map(role_of, grid.header)), set(map(context_role_of, grid.header))
    if "patient_id" not in roles or roles & _OF_RESULTS:
        return False
    if own & _OF_MOVEMENTS:
        return True
    may_hold_tests = not roles.isdisjoint(_TIMES["collected_at"]) and bool(_other_columns(grid))
    return bool(own & _OF_PATIENTS or "birth_date" in roles) and not may_hold_tests


def _other_columns(grid: Grid) -> list[str]:
    return [name for name in grid.header if name and role_of(name) not in _SHARED and not context_role_of(name)]


class ContextTable:
    def __init__(self, grid: Grid, site: Site) -> None:
        """Raises Refused."""
        grid.check_size()
        self._grid, self._site, self._now, self._stays = grid, site, datetime.now(UTC), Stays()
        shared = {role: column for role, column in find_roles(grid.header).items() if role in _SHARED}
        self._roles = roles = shared | context_roles(grid.header)
        columns = {name: [roles[role] for role in parts if role in roles] for name, parts in _TIMES.items()}
        self._times = {name: cell_getter(found) for name, found in columns.items() if found}
        dated = [roles[role] for parts in (*_TIMES.values(), ["birth_date"]) for role in parts if role in roles]
        self._dates = Dates(site.date_order, (cell for column in dated for cell in grid.distinct(column)))
        self._given: set[str] = set()
        self._faults: dict[str, Refused] = {}
        """These are of the row that is being read."""

    def items(self) -> Items:
        grid = self._grid
        if not grid.has_rows:
            yield Refusal(reason=Reason.EMPTY, message="the table has a header but no rows")
        yield from (PassedOver(name, "a column that names no context") for name in _other_columns(grid))
        for number in range(len(grid)):
            where = grid.where(number)
            with self._noting_faults():
                row = grid.row(number)
                if role_of(self._cell(row, "patient_id")) != "patient_id":
                    yield from self._read(row, where)
                elif list(map(key, row)) != list(map(key, grid.header)):
                    yield other_table(where)
                    break
            yield from (placed(fault, where) for fault in self._faults.values())
            self._faults.clear()
        yield from self._stays.discharges()

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Refused as refused:
            self._faults.setdefault(refused.refusal.message, refused)

    def _read(self, row: list[str], where: str) -> Items:
        """Each fact is read by itself, so that a bad cell costs no other."""
        patient_id, authority = self._cell(row, "patient_id"), self._cell(row, "authority") or None
        if not names_a_patient(patient_id):
            raise Refused(Reason.NO_PATIENT, "the row has no patient id: fill it in on every row")
        reported_at = self._time(row, "reported_at") or self._time(row, "recorded")
        stay = self._stay(row, where, reported_at)
        for facts in (self._birth(row), self._sex(row), self._dialysis(row), self._visit(row), stay, self._death(row)):
            with self._noting_faults():
                for said in facts:
                    if isinstance(said, PassedOver):
                        yield said
                        continue
                    event = context_event(patient_id, authority, reported_at=reported_at, **said)
                    if event.event_id not in self._given:
                        self._given.add(event.event_id)
                        yield Found(event, where)

    def _birth(self, row: list[str]) -> Said:
        if birth_date := self._dates.birthday(self._cell(row, "birth_date")):
            yield {"birth_date": birth_date}

    def _sex(self, row: list[str]) -> Said:
        if sex := read_sex(self._cell(row, "sex")):
            yield {"sex": sex}

    def _dialysis(self, row: list[str]) -> Said:
        if (dialysis := self._word(row, "dialysis", _ANSWERS, "yes or no")) is not None:
            at = self._time(row, "entered") or self._time(row, "admitted") or self._time(row, "collected_at")
            yield {"dialysis": dialysis, "collected_at": at}

    def _death(self, row: list[str]) -> Said:
        died, died_at = self._word(row, "died", _ANSWERS, "yes or no"), self._time(row, "died_at", is_end=True)
        if key(self._cell(row, "status")) in _CANCELLED:
            return
        # To survive one visit denies no death.
        if died is False and self._roles.keys().isdisjoint(_OF_MOVEMENTS):
            yield {"died": False, "died_at": died_at}
        elif died or died_at:
            times = (self._time(row, role, is_end=True) for role in ("discharged", "left", "entered", "collected_at"))
            yield {"died": True, "died_at": died_at or next(filter(None, times), None)}

    def _visit(self, row: list[str]) -> Said:
        """Reads the admission and the discharge. Where the row is of one stay, its place may not be theirs."""
        admitted, discharged = self._span(row, "admitted", "discharged")
        is_of_stay = "entered" in self._times or "event_type" in self._roles
        if admitted:
            yield self._movement(row, "admission", admitted, has_place=not is_of_stay, usual_class="inpatient")
        if discharged:
            yield self._movement(row, "discharge", discharged, has_place=False)
        if not (admitted or discharged or is_of_stay) and self._times.keys() & {"admitted", "discharged"}:
            raise Refused(Reason.BAD_TIME, "the row has no time of admission or discharge")

    def _stay(self, row: list[str], where: str, reported_at: datetime | None) -> Said:
        word = key(self._cell(row, "event_type"))
        if word == "transferout":
            yield _NO_MOVEMENT
            return
        movement = self._word(row, "event_type", _MOVEMENTS, "admission, transfer, discharge, update or ED")
        entered, left = self._span(row, "entered", "left")
        has_place = bool(filled(row, self._roles, PLACE_ROLES))
        if not (movement or entered or left) and (not has_place or self._times.keys() & {"admitted", "discharged"}):
            return
        movement = movement or ("transfer" if "entered" in self._times else None)
        at = entered or self._time(row, "collected_at") or (left if movement == "discharge" else None)
        if not (at := at or (None if movement else reported_at)):
            raise Refused(Reason.BAD_TIME, "the row has a place or a movement but no time: give it as in_time")
        usual_class: PatientClass | None = "emergency" if word in _EMERGENCY else None
        usual_class = "inpatient" if word in ("admission", "admit", "admitted") else usual_class
        said = self._movement(row, movement, at, movement != "discharge", usual_class)
        if isinstance(said, dict) and said["status"] == "final":
            stay = Stay(at, None if movement == "discharge" else left, reported_at, where)
            who = self._cell(row, "patient_id"), self._cell(row, "authority") or None
            context_event(*who)  # This validates the ids, which the discharge will need.
            self._stays.add(*who, said["visit"].visit_id, stay)
        # A stay of no length must not be taken for the later of two that start together.
        if left != at or movement != "transfer":
            yield said

    def _movement(
        self,
        row: list[str],
        movement: Movement | None,
        at: datetime,
        has_place: bool,
        usual_class: PatientClass | None = None,
    ) -> dict[str, Any] | PassedOver:
        status = key(self._cell(row, "status"))
        if status in _NOT_YET:
            return _NO_MOVEMENT
        fields = filled(row, self._roles, ("visit_id", "facility", "attending", *(PLACE_ROLES if has_place else ())))
        patient_class = None
        with self._noting_faults():
            patient_class = self._word(row, "patient_class", _CLASSES, "inpatient, emergency or outpatient")
            patient_class = patient_class or usual_class
        is_cancelled = status in _CANCELLED or key(self._cell(row, "event_type")) in _CANCELLATIONS
        visit = visit_of(movement=movement, patient_class=patient_class, **fields)
        return {"collected_at": at, "visit": visit, "status": "cancelled" if is_cancelled else "final"}

    def _span(self, row: list[str], first: str, last: str) -> tuple[datetime | None, datetime | None]:
        start, end = self._time(row, first), None
        with self._noting_faults():
            end = self._time(row, last, is_end=True)
        if start and end and end < start:
            raise Refused(Reason.BAD_TIME, "the row ends before it starts: correct its times, or the date order")
        return start, end

    def _time(self, row: list[str], name: str, is_end: bool = False) -> datetime | None:
        """A database exports a bare date as midnight, so an end at midnight means that day."""
        if name not in self._times or not (written := self._dates.time(self._times[name](row))):
            return None
        if is_end and written.time() == time() and not written.tzinfo:
            written = end_of_day(written)
        return instant(_TIME_NAMES.get(name, name), written, self._site, self._now)

    def _word(self, row: list[str], role: str, meanings: Mapping[str, Meaning], expected: str) -> Meaning | None:
        if is_missing(cell := self._cell(row, role)):
            return None
        if (word := key(cell.removesuffix(".0"))) not in meanings:
            raise Refused(Reason.BAD_VALUE, f"{role} is not {expected}: write one, or rename the column", found=cell)
        return meanings[word]

    def _cell(self, row: list[str], role: str) -> str:
        return row[self._roles[role]] if role in self._roles else ""
