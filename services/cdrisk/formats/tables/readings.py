"""Reads the results that one row of a table holds, whoever its patient is."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import NamedTuple

from cdrisk.clinical.labs.analytes import OF_BLOOD
from cdrisk.clinical.labs.specimens import names_other_material
from cdrisk.clinical.labs.suspects import C_DIFFICILE
from cdrisk.clinical.labs.units import unit_key
from cdrisk.contracts import limits
from cdrisk.contracts.errors import Doubt, Reason, Refused
from cdrisk.contracts.events import Result, Status
from cdrisk.formats.source import Context, PassedOver
from cdrisk.formats.tables.analyte_names import find_analyte, split_unit
from cdrisk.formats.tables.columns import TEST_ROLES, WHO_ROLES, Roles, find_roles, key, role_of
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.identity import read_status
from cdrisk.formats.tables.materials import is_blood
from cdrisk.formats.tables.values import is_missing, number_in, read_value

_CONTENT_ROLES = (*TEST_ROLES, "unit", "comparator", "flag", "lloq", "uloq", "status", "material")

_KNOWN_NAMES = 50_000
# These columns may say "Urine", or something else altogether, so they can only rule a result out.
_DESCRIPTIONS = {"source", "samplesource", "specimendescription", "bodysite", "procedure", "profile", "testgroup"}
# A match starts only at the first blank of a run, or a long run would cost the square of its length.
_UNIT_SUFFIX = re.compile(r"(?<![\s_])[\s_]*+\(?units?\)?$", re.IGNORECASE)
_BOUNDS = ("<", ">", "<=", ">=", "≤", "≥")
_COMPARATORS = {"LT": "<", "GT": ">", "LE": "<=", "GE": ">=", "EQ": "", "=": "", "-": ""}


class _Cell(NamedTuple):
    analyte: str
    text: str
    unit: str | None
    code: str | None = None
    unmapped_name: str | None = None
    """This is set where the code is not mapped. `analyte` is then only what the test may be."""


class Reading(NamedTuple):
    notes: list[PassedOver | Refused]
    status: Status
    results: tuple[Result, ...]
    evidence: bytes
    """These bytes stand for the status and the results in the id of an event."""


class Readings:
    """This knows where a table keeps its tests, values and units."""

    def __init__(self, grid: Grid, roles: Roles, context: Context) -> None:
        """Raises Refused."""
        self._grid, self._roles, self._context, self._catalogue = grid, roles, context, context.catalogue
        self.find_analyte = lru_cache(_KNOWN_NAMES)(lambda text: find_analyte(text, context.catalogue))
        self._units = self._units_row()
        self._titles = [n for n, name in enumerate(grid.header) if _may_name_material(name)]
        self.value_column = value_column(grid) if roles.keys() & TEST_ROLES else None
        named = {n: self.find_analyte(name) for n, name in enumerate(grid.header) if not role_of(name)}
        self._columns = {n: found for n, found in named.items() if found and not self._is_under_other_material(n)}
        labels = {n: _UNIT_SUFFIX.sub("", grid.header[n]) for n in named if not named[n]}
        self._unit_columns = {found[0]: n for n, label in labels.items() if (found := self.find_analyte(label))}
        used = {*self._columns, *self._unit_columns.values()}
        self.unknown_columns = [grid.header[n] for n in named if grid.header[n] and n not in used]
        self._unmapped = {
            n: cell
            for n in named
            if self.value_column is None and not named[n] and n not in used and (cell := self._unmapped_column(n))
        }
        self.has_units_row, self.has_analyte_columns = bool(self._units), bool(self._columns)
        self.numeric_columns = [*self._columns] if self.value_column is None else [*self._columns, self.value_column]
        cells = (cell for column in self.numeric_columns for cell in grid.distinct(column, sound_only=True))
        self._style = grid.number_style(map(number_in, cells))

    @cached_property
    def content_of(self) -> Callable[[list[str]], object]:
        """It picks the cells of a row that decide its reading."""
        used = [self._roles[role] for role in _CONTENT_ROLES if role in self._roles]
        return itemgetter(*{*used, *self._titles, *self.numeric_columns, *self._unit_columns.values(), *self._unmapped})

    def other_test(self, row: list[str]) -> PassedOver | None:
        """Gives a note if a long table's row is of no use. The value matters to this only where there is no unit."""
        with suppress(Refused):
            if self.value_column is not None and isinstance(note := self._long(row, self.value_column), PassedOver):
                return note
        return None

    def _units_row(self) -> list[str]:
        row = next(iter(self._grid.first_rows(1)), [])
        whose = [key(row[self._roles[role]]) for role in WHO_ROLES if row and role in self._roles]
        has_units = any("/" in cell for cell in row) and not any(map(number_in, row))
        if has_units and set(whose) <= {"", "unit", "units"}:
            return [cell[1:-1] if cell[:1] in ("(", "[") else cell for cell in row]
        return []

    def _is_under_other_material(self, column: int) -> bool:
        """A row of group names may stand above the header. What is in its first cell is a title."""
        above = [name for record in self._grid.preamble[-1:] for name in self._grid.sheet.cells(record)[1 : column + 1]]
        return names_other_material(next(filter(None, reversed(above)), ""))

    def _unmapped_column(self, column: int) -> _Cell | None:
        label, unit = split_unit(self._grid.header[column])
        is_other_material = names_other_material(label) or self._is_under_other_material(column)
        if is_other_material and not C_DIFFICILE.search(label):
            return None
        return self._suspect(label, "", "", unit or (self._units[column] if self._units else ""))

    def _suspect(self, code: str, name: str, text: str, unit: str) -> _Cell | None:
        code, name = code[: limits.ID_CHARACTERS], name[: limits.ID_CHARACTERS]
        if self._catalogue.ignores(code) and not self._context.is_resent:
            return None
        analyte = self._catalogue.suspects(code, name, text, unit)
        return _Cell(analyte, text, unit or None, code, name) if analyte else None

    def _code_of(self, name: str) -> str | None:
        return name if self._catalogue.coded(name) else None

    def cell(self, row: list[str], role: str) -> str:
        return row[self._roles[role]] if role in self._roles else ""

    def read(self, row: list[str]) -> Reading:
        notes: list[PassedOver | Refused] = []
        cells: list[tuple[_Cell, Doubt | None]] = []
        for cell in [*self._wide(row), *([] if self.value_column is None else [self._long(row, self.value_column)])]:
            if isinstance(cell, PassedOver):
                notes.append(cell)
            elif (note := self._unless_blood(cell, row)) is None:
                cells.append((cell, None))
            else:
                notes.append(note)
                cells += [(cell, Doubt.UNKNOWN_SPECIMEN)] if isinstance(note, Refused) else []
        status: Status = "final"
        try:
            status = read_status(self.cell(row, "status") if cells else "")
        except Refused as refused:
            notes.append(refused)
            cells = [(cell, Doubt.UNKNOWN_STATUS) for cell, _ in cells]
        if status == "preliminary" and not (cells := [c for c in cells if key(c[0].text) not in ("", "pending")]):
            notes.append(PassedOver("preliminary", "results that wait to be final"))
        if not cells and not notes:
            notes.append(PassedOver("empty", "rows with no result"))
        if status == "cancelled" and any(doubt for _, doubt in cells):
            status = "corrected"  # It may cancel the result of another specimen.
        results = []
        for cell, doubt in sorted(cells, key=lambda cell: cell[0].analyte):
            value = unit = None
            if cell.unmapped_name is not None:
                results.append(Result("", cell.text, cell.unit and cell.unit[:100], cell.code, cell.unmapped_name))
                continue
            try:
                if status != "cancelled" and not doubt:
                    value, unit = self._value(cell, row)
            except Refused as refused:
                notes.append(refused)
                doubt = Doubt.UNREADABLE
            as_sent = cell.text[:100] if value and cell.text != value else None
            results.append(Result(cell.analyte, value, unit and unit[:100], cell.code, doubt=doubt, as_sent=as_sent))
        evidence = ascii((status, [(one.analyte, one.value, unit_key(one.unit or "")) for one in results]))
        return Reading(notes, status, tuple(results), evidence.encode())

    def _wide(self, row: list[str]) -> Iterator[_Cell]:
        filled = [n for n in self._columns if not is_missing(row[n])]
        if (
            not filled
            and self._columns
            and self.value_column is None
            and read_status(self.cell(row, "status")) == "cancelled"
        ):
            filled = list(self._columns)
        for column in filled:
            analyte, unit = self._columns[column]
            beside = row[self._unit_columns[analyte]] if analyte in self._unit_columns else ""
            # A lone "Unit" in a table of several analytes is more likely the ward.
            shared = self.cell(row, "unit") if self.value_column is None and "/" in self.cell(row, "unit") else ""
            below = self._units[column] if self._units else ""
            code = self._code_of(split_unit(self._grid.header[column])[0])
            yield _Cell(analyte, row[column], beside or unit or below or shared or None, code)
        for column, cell in self._unmapped.items():
            # A number under the organism's name is its abundance in a profile.
            if not is_missing(row[column]) and (cell.unit or not number_in(row[column])):
                yield cell._replace(text=row[column])

    def _long(self, row: list[str], column: int) -> _Cell | PassedOver:
        """The most exact name decides: an unknown code is another test, whatever it is called."""
        names = [name for role in TEST_ROLES if (name := self.cell(row, role))]
        if not names:
            raise Refused(Reason.MALFORMED, "the row names no test")
        mapped = next((name for name in names if name in self._catalogue.local_codes), names[0])
        unit = self.cell(row, "unit")
        above = split_unit(self._grid.header[column])[1] or (self._units[column] if self._units else "")
        if not self._catalogue.ignores(mapped) and (found := self.find_analyte(mapped)):
            comparator, flag = self.cell(row, "comparator"), self.cell(row, "flag")
            # A comparator that is not understood stays in front of the value, which is then refused.
            bound = _COMPARATORS.get(comparator.upper(), comparator) or (flag if flag in _BOUNDS else "")
            text = row[column] if not row[column] or row[column].startswith(_BOUNDS) else bound + row[column]
            return _Cell(found[0], text, unit or found[1] or above or None, self._code_of(mapped))
        name = names[-1] if len(names) > 1 else ""
        suspect = self._suspect(names[0], name, row[column], unit or split_unit(names[-1])[1] or above)
        return suspect or PassedOver(names[0], name, unit)

    def _unless_blood(self, cell: _Cell, row: list[str]) -> PassedOver | Refused | None:
        material = self.cell(row, "material")
        if cell.analyte not in OF_BLOOD:
            return None
        # "WBC" is also a part of the test "Urinalysis".
        material = next(filter(names_other_material, (row[n] for n in self._titles)), material)
        try:
            return None if is_blood(material) else PassedOver(f"{cell.analyte} in {material}", "not blood")
        except Refused as refused:
            return refused

    def _value(self, cell: _Cell, row: list[str]) -> tuple[str, str | None]:
        if self._catalogue.analytes[cell.analyte].unit is None:
            return cell.text, None
        value, unit = read_value(cell.text, self._style, self.cell(row, "lloq"), self.cell(row, "uloq"))
        if unit and cell.unit and len({self._catalogue.conversion(cell.analyte, u) for u in (unit, cell.unit)}) > 1:
            raise Refused(Reason.AMBIGUOUS, f"{cell.analyte} has two units: remove one", found=cell.text)
        return value, unit or cell.unit


def _may_name_material(name: str) -> bool:
    return role_of(name) in ("analyte", "panel", "material", "well_type") or key(name) in _DESCRIPTIONS


def value_column(grid: Grid) -> int | None:
    """Finds a long table's column of values. Its name may carry the unit, as in `Result (pg/mL)`."""
    labels = [split_unit(name)[0] for name in grid.header]
    return find_roles(labels).get("value")
