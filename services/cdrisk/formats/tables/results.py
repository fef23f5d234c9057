"""Turns the rows of a table of results into events. A long table has a row for each result, a wide one a column."""

import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from cdrisk.contracts.errors import Doubt, Reason, Refusal, Refused
from cdrisk.formats.budget import LOCAL
from cdrisk.formats.source import Context, Found, Item, Items, Notes, PassedOver
from cdrisk.formats.tables.beside import ContextBeside
from cdrisk.formats.tables.blocks import Records, composed
from cdrisk.formats.tables.columns import TEST_ROLES, WHO_ROLES, key, role_of
from cdrisk.formats.tables.context_columns import roles_beside
from cdrisk.formats.tables.grid import Grid
from cdrisk.formats.tables.identity import SHEET_CONTEXT, Events, RowFields, placed
from cdrisk.formats.tables.readings import Reading, Readings

OTHER_COLUMN = "a column that names no analyte"
_PLATE = PassedOver("plate", "standards, controls and blanks")
# Luminex software gives these names and types to a plate's standards, controls and blanks.
_PLATE_WELL = re.compile(r"(?i:(?:standard|std|background|blank|control|qc)[ _-]?\d{0,2})")
_PLATE_TYPE = re.compile(rf"B|[SC]\d\d?|{_PLATE_WELL.pattern}")
_MOST_REMEMBERED = 50_000


class ResultsTable:
    def __init__(self, grid: Grid, context: Context) -> None:
        """Raises Refused."""
        # The cells are not kept, so a local file needs no limit on them.
        if grid.allowance is not LOCAL:
            grid.check_size()
        self._grid, self._context = grid, context
        self._fields_of = RowFields(grid, context.site)
        self._event = Events(context, self._fields_of.names_patients)
        self._roles = self._fields_of.roles
        self._readings = Readings(grid, self._roles, context)
        # Most rows repeat another's test, value and unit, so each reading is made once.
        self._known: dict[object, Reading] = {}
        self._notes: dict[str, PassedOver | None] = {}
        self._beside: ContextBeside | None = None

    def items(self) -> Items:
        grid, context = self._grid, self._context
        try:
            roles = roles_beside(grid.header, has_values=True)
        except Refused as refused:
            roles = {}
            yield refused.refusal
        if roles or any(name in listed for listed in (context.samples or {}).values() for name in SHEET_CONTEXT):
            self._beside = ContextBeside(roles, context.site)
        if self._readings.value_column is None:
            used = {grid.header[column] for column in roles.values()}
            yield from (PassedOver(name, OTHER_COLUMN) for name in self._readings.unknown_columns if name not in used)
        yield from self._read_rows()
        if self._beside:
            yield from self._beside.rest()

    def _read_rows(self) -> Items:
        grid, readings, roles = self._grid, self._readings, self._roles
        if not readings.numeric_columns:
            return
        first = int(readings.has_units_row)
        if (yield from self._read(Records(grid.start.lines[first:], grid.start.texts[first:]))):
            return
        value, unit = readings.value_column, roles.get("unit")
        if value is None or readings.has_analyte_columns:
            for records in grid.later_rows():
                if (yield from self._read(records)):
                    return
        else:
            yield from self._read_long(value, unit)

    def _read_long(self, value: int, unit: int | None) -> Items:
        """Most rows of a large table are of other tests. They are dropped in bulk, and only counted."""
        test = [self._roles[role] for role in TEST_ROLES if role in self._roles]
        wells = [self._roles[role] for role in ("sample", "well_type", "material") if role in self._roles]
        for block in self._grid.later_blocks([*test, *wells, value, *([] if unit is None else [unit])]):
            block.keep(wells, _PLATE_TYPE.pattern)
            kept, dropped = block.sift(test, unit, value, self._note_on)
            end = yield from self._read(self._grid.rows_in(kept, block.is_last))
            yield from (Notes((note,), times) for note, times in dropped.counts(before=end).items())
            if end:
                return

    def _note_on(self, test: str, record: str) -> PassedOver | None:
        if test not in self._notes:
            if len(self._notes) > _MOST_REMEMBERED:
                self._notes.clear()
            row = self._grid.cells(0, composed(record))
            self._notes[test] = None if self._is_header(row) else self._readings.other_test(row)
        return self._notes[test]

    def _read(self, records: Records) -> Generator[Item, None, int | None]:
        """Returns the line on which another table starts, if one does."""
        grid, known, content_of = self._grid, self._known, self._readings.content_of
        patient = self._roles.get("patient_id")
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        for line, record in zip(*records, strict=True):
            where = grid.name_line(line)
            try:
                row = grid.cells(line, record)
                if (patient is None or not row[patient]) and self._is_plate_well(row):
                    yield _PLATE
                    continue
                if (reading := known.get(content := content_of(row))) is None:
                    if self._is_header(row):
                        if list(map(key, row)) == list(map(key, grid.header)):
                            continue
                        yield other_table(where)
                        return line
                    reading = known[content] = self._readings.read(row)
                notes, status, results, evidence = reading
                for note in notes:
                    yield note if isinstance(note, PassedOver) else placed(note, where)
                if results:
                    fields, fault = self._fields_of.readable(row)
                    if fault:
                        yield placed(fault, where)
                        results = tuple(replace(one, doubt=one.doubt or Doubt.UNREADABLE) for one in results)
                    event = self._event(fields, evidence, status=status, results=results)
                    if self._beside:
                        yield from self._beside.around(event, row, where)
                    else:
                        yield Found(event, where)
            except Refused as refused:
                yield placed(refused, where)
                yield from self._doubts_of_slipped(record, where)
        return None

    def _doubts_of_slipped(self, record: str, where: str) -> Items:
        """A slipped row's values cannot be trusted. Its patient, time and test may still show what is unknown."""
        for row in self._grid.alignments(record):
            with suppress(Refused):
                reading, (fields, fault) = self._readings.read(row), self._fields_of.readable(row)
                if reading.results and not fault:
                    doubts = tuple(replace(one, value=None, doubt=Doubt.UNREADABLE) for one in reading.results)
                    yield Found(self._event(fields, reading.evidence, status="final", results=doubts), where)

    def _is_header(self, row: list[str]) -> bool:
        """A report repeats its header on each page, and so do files that were joined."""
        if not any(role_of(cell) in WHO_ROLES for cell in row):
            return False
        return 2 * sum(bool(role_of(cell) or self._readings.find_analyte(cell)) for cell in row) > sum(map(bool, row))

    def _is_plate_well(self, row: list[str]) -> bool:
        if (sample := self._readings.cell(row, "sample")) in (self._context.samples or ()):
            return False
        kinds = (self._readings.cell(row, "well_type"), self._readings.cell(row, "material"))
        return bool(_PLATE_WELL.fullmatch(sample)) or any(map(_PLATE_TYPE.fullmatch, kinds))


def other_table(where: str) -> Refusal:
    message = "a table with other columns starts here, and is not read: give it as a file of its own"
    return Refusal(reason=Reason.AMBIGUOUS, message=message, where=where)
