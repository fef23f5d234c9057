"""A row's patient and times come from its own cells, and from the sample sheet."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import cached_property, lru_cache
from hashlib import sha256
from operator import itemgetter
from typing import Any

import orjson
from pydantic import ValidationError

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import LabEvent, Status, validate_event
from cdrisk.contracts.site import Site
from cdrisk.formats import native
from cdrisk.formats.source import Context
from cdrisk.formats.tables.columns import Roles, find_roles, key
from cdrisk.formats.tables.dates import Dates
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.materials import names_material
from cdrisk.formats.tables.values import is_missing

Fields = dict[str, Any]

SHEET_CONTEXT = ("sex", "visit")

_NAMES = ("patient_id", "authority", "sample", "specimen_id", "order_id", "event_id")
_TIMES = {"collected_at": "collected_time", "reported_at": "reported_time"}
_KNOWN_CELLS = 4096
_MANGLED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+|\d+\.0")
_WITH_DATE = re.compile(r"\d{8}|[^:]{6,30}[T ]\d\d?:")
# A database exports a bare date with this time.
_MIDNIGHT = re.compile(r"[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$", re.IGNORECASE)
_ZONED_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$", re.IGNORECASE)
_STATUS_WORDS: dict[Status, str] = {
    "final": """final f finalized finalised verified validated complete completed released authorised authorized
        finalresult resulted authverified""",
    "corrected": "corrected c amended a appended b revised modified edited editedresultfinal",
    "preliminary": """preliminary p prelim partial s unverified r pending i inprogress registered ordered
        preliminaryresult inprocess""",
    "cancelled": "cancelled canceled x deleted d wrongpatient w enteredinerror inerror rejected void retracted",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
# Pipelines add these to a sample's name, in a file's name or a merged table's header.
_SUFFIX = re.compile(
    r"[._-](?:gz|txt|tsv|csv|xlsx|biom|profiled?|profiled_metagenome|metaphlan\d?|mpa|k2?report2?|report"
    r"|krak(?:en2?)?|bracken(?:_species|_genuses)?)$",
    re.IGNORECASE,
)


def read_status(cell: str) -> Status:
    """Raises Refused."""
    if cell and key(cell) not in _STATUSES:
        message = (
            "the status is not final, corrected, preliminary or cancelled: "
            "write one of these, or rename the column if it is not the status of a result"
        )
        raise Refused(Reason.MALFORMED, message, found=cell)
    return _STATUSES.get(key(cell), "final")


def without_suffixes(name: str) -> list[str]:
    """Gives the whole name, and then the name with one suffix after another taken off."""
    names = [name]
    while len(names) < 8 and (bare := _SUFFIX.sub("", names[-1])) and bare != names[-1]:
        names.append(bare)
    return names


class RowFields:
    """Reads the cells that name a patient, a specimen and times."""

    def __init__(self, grid: Grid, site: Site) -> None:
        self.roles: Roles = find_roles(grid.header)
        roles = self.roles
        for role in ("specimen_id", "sample"):
            # "Specimen" heads a column of ids in one lab, and of "Serum" and "Urine" in another.
            if role in roles and not key(grid.header[roles[role]]).endswith("id"):
                cells = set(grid.distinct(roles[role]))
                # If "Lavender" were taken for an id, it would make each day's count a version of the first.
                is_wordy = key(grid.header[roles[role]]) == "specimen" and not re.search(r"\d", "".join(cells))
                if 2 * sum(map(names_material, cells)) >= len(cells) > 0 or (is_wordy and "patient_id" in roles):
                    roles.setdefault("material", roles.pop(role))
        self.names_patients = "patient_id" in roles and not all(map(is_missing, grid.distinct(roles["patient_id"])))
        self._names = [(role, roles[role]) for role in _NAMES if role in roles]
        dated = [roles[role] for role in (*_TIMES, *_TIMES.values(), "birth_date") if role in roles]
        dates = Dates(site.date_order, (cell for column in dated for cell in grid.distinct(column)))
        # Neighbouring rows often share their times, and their events then share one object.
        time, birthday = lru_cache(_KNOWN_CELLS)(dates.time), lru_cache(_KNOWN_CELLS)(dates.birthday)
        self._dated: list[tuple[str, Callable[[list[str]], str], Callable[[str], date | None]]] = [
            (field, cell_getter(columns), time)
            for field, clock in _TIMES.items()
            if (columns := [roles[role] for role in (field, clock) if role in roles])
        ]
        if "birth_date" in roles:
            self._dated.append(("birth_date", itemgetter(roles["birth_date"]), birthday))

    def __call__(self, row: list[str]) -> Fields:
        """Raises Refused."""
        fields, fault = self.readable(row)
        if fault:
            raise fault
        return fields

    def readable(self, row: list[str]) -> tuple[Fields, Refused | None]:
        """Leaves out each date that cannot be read, and gives the first fault. Raises Refused for a bad id."""
        fields: Fields = {}
        for role, column in self._names:
            if row[column]:
                fields[role] = row[column]
        if "patient_id" in fields and not names_a_patient(fields["patient_id"]):
            del fields["patient_id"]
        fault = None
        for field, cell_of, read in self._dated:
            try:
                if value := read(cell_of(row)):
                    fields[field] = value
            except Refused as refused:
                fault = fault or refused
        return fields, fault


@lru_cache(_KNOWN_CELLS)
def names_a_patient(cell: str) -> bool:
    """Raises Refused."""
    if _MANGLED.fullmatch(cell):
        message = "a patient id has become a number such as 1.2E+11 or 12.0: export its column as text"
        raise Refused(Reason.NO_PATIENT, message, found=cell)
    return not is_missing(cell)


def cell_getter(columns: list[int]) -> Callable[[list[str]], str]:
    """A date and its time of day may have a column each."""
    return itemgetter(columns[0]) if len(columns) == 1 else lambda row: _joined(row[columns[0]], row[columns[1]])


def _joined(day: str, clock: str) -> str:
    if _WITH_DATE.match(clock):
        return clock
    day = _MIDNIGHT.sub("", day)
    # A spreadsheet drops the first digit of 0830.
    if re.fullmatch(r"\d{3,4}", clock):
        clock = f"{clock[:-2]:0>2}:{clock[-2:]}"
    if _ZONED_MIDNIGHT.search(day) and not (is_missing(clock) or _MIDNIGHT.search(f" {clock}")):
        message = "the date is midnight with an offset, and the time of day differs: export the date without a time"
        raise Refused(Reason.AMBIGUOUS, message, found=f"{day}, {clock}")
    return day if ":" in day or is_missing(clock) else f"{day} {clock}"


class Events:
    """Makes the event of a row. Its id is a digest of all that the row says, so only a resent row shares it."""

    def __init__(self, context: Context, names_patients: bool) -> None:
        self._context, self._names_patients = context, names_patients
        self._sheet: Mapping[str, Mapping[str, Any]] = context.samples or {}

    def __call__(self, fields: Fields, evidence: bytes, **content: Any) -> LabEvent:
        """`evidence` stands for `content` in the id. It changes `fields`. Raises Refused."""
        sample = fields.pop("sample", None) or fields.get("specimen_id")
        if sample and sample not in self._sheet:
            sample = self._as_listed(sample, fields.get("specimen_id"))
        if listed := self._sheet.get(sample or ""):
            if fields.get("patient_id", listed["patient_id"]) != listed["patient_id"]:
                message = "the table and the sample sheet give one sample to two patients: correct one"
                raise Refused(Reason.AMBIGUOUS, message, found=sample or "")
            fields = {**listed, **fields}
            # The sheet's context is no part of the id, so adding a ward to the sheet repeats no result.
            content |= {name: fields.pop(name) for name in SHEET_CONTEXT if name in fields}
        # One instant gives one id, in whichever zone it is written.
        said = [sample and ascii(sample), *fields]
        for value in fields.values():
            said.append(value.timestamp() if type(value) is datetime and value.tzinfo else value)
        event_id = fields.pop("event_id", None) or "table-" + sha256(evidence + orjson.dumps(said)).hexdigest()[:24]
        try:
            if "patient_id" in fields:
                fields.update(content, event_id=event_id)
                fields.setdefault("specimen_id", sample)
                return validate_event(fields)
            if not sample:
                raise Refused(Reason.NO_PATIENT, "the row names no patient and no sample")
            if self._names_patients and self._context.samples is None:
                raise Refused(Reason.NO_PATIENT, "the row has no patient id, as others do: fill it in on every row")
            # Without a patient, an authority would let the sample's name pass for a real id.
            fields.pop("authority", None)
            return self._context.sample_event(sample, event_id, None, **fields, **content)
        except ValidationError as error:
            refusal = native.refusal_of(error)
            raise Refused(refusal.reason, refusal.message) from None

    def _as_listed(self, sample: str, specimen: str | None) -> str:
        if not self._sheet:
            return sample
        names = [*without_suffixes(sample), specimen or ""]
        found = (name if name in self._sheet else self._folded.get(name.casefold()) for name in names)
        return next(filter(None, found), sample)

    @cached_property
    def _folded(self) -> dict[str, str]:
        """It maps the sheet's names from lower case, unless two differ only in their case."""
        counts = Counter(map(str.casefold, self._sheet))
        return {name.casefold(): name for name in self._sheet if counts[name.casefold()] == 1}


def placed(refused: Refused, where: str) -> Refusal:
    return refused.refusal.model_copy(update={"where": refused.refusal.where or where})
