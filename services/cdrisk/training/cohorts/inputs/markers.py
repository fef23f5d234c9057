"""Lab values are read from columns, and converted by the catalogue that serving uses."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.units import unit_key
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.site import Analyte
from cdrisk.formats.tables.analyte_names import find_analyte
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Feature
from cdrisk.training.base.section import Section
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import TableFile, text_key

_ERRORS_SHOWN = 10


class Column(Section):
    unit: str
    column: str | None = None


def _column(written: Any) -> Any:
    return {"unit": written} if isinstance(written, str) else written


class MarkersSection(InputSection):
    kind = "lab"

    file: str | None = Field(default=None, description="Default: the table of samples.")
    analytes: dict[str, Annotated[Column, BeforeValidator(_column)]] = Field(default={})
    unit: str | None = Field(default=None, description="Take every column of `file`, outside the catalogue.")
    floors: dict[str, FiniteFloat] = Field(default={}, description="Lower values score as these. In canonical units.")
    pick: Literal["peak", "nearest"] = "nearest"
    hours_before: float = Field(default=48, ge=0)
    hours_after: float = Field(default=48, ge=0)

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if bool(self.analytes) == bool(self.unit) or (self.unit and not self.file):
            raise ValueError("give `analytes`, or a `file` and the one `unit` of all its columns")
        if unknown := sorted(set(self.floors) - set(self.analytes)):
            raise ValueError(f"floors names {', '.join(unknown)}, which analytes does not")
        return self

    def load(self, samples: Samples) -> "Markers":
        table = samples.read_table(self.file or samples.file)
        rows = samples.join(table.name, table.rows_by(samples.id_column))
        columns, catalogue = self.analytes, Catalogue(samples.site)
        if self.unit:
            names = [name.lower() for name in table.header if text_key(name) != text_key(samples.id_column)]
            columns = dict.fromkeys(names, Column(unit=self.unit))
            extra = dict.fromkeys(names, Analyte(unit=self.unit, low=-1e9))
            catalogue = Catalogue(samples.site.model_copy(update={"analytes": extra}))
        values, bounded, errors = {}, {}, []
        for written, column in columns.items():
            name = catalogue.named(written)
            if name is None or catalogue.analytes[name].unit is None:
                raise CdriskError(f"{written} is not a measured analyte. Add it to the setting analytes.")
            cells = table.column(column.column or _heading(table, written, name, column.unit, catalogue))
            values[name], bounded[name] = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
            for sample, row in enumerate(rows):
                if row is not None and cells[row] != "":
                    value, unit = table.value(row, cells[row])
                    try:
                        values[name][sample], comparator = catalogue.read(name, value, unit or column.unit)
                        bounded[name][sample] = comparator is not None
                    except Refused as refused:
                        errors.append(f"{table.where(row)}: {refused.refusal.message}.")
        if errors:
            more = [f"And {len(errors) - _ERRORS_SHOWN} more."] if len(errors) > _ERRORS_SHOWN else []
            raise CdriskError("\n".join(errors[:_ERRORS_SHOWN] + more))
        return Markers(self, catalogue, pd.DataFrame(values), pd.DataFrame(bounded))


def _heading(table: TableFile, written: str, name: str, unit: str, catalogue: Catalogue) -> str:
    """If the recipe's column is not there, it finds the lab's own name for it, such as `IL-6 (pg/mL)`."""
    if table.has(written):
        return written
    named = {one: found[1] for one in table.header if (found := find_analyte(one, catalogue)) and found[0] == name}
    if len(named) != 1:
        return written
    [(heading, own_unit)] = named.items()
    if own_unit and unit_key(own_unit) != unit_key(unit):
        raise CdriskError(f"{table.name} has {name} in {own_unit}, and the recipe says {unit}.")
    return heading


class Markers(Measurements):
    """`values` are in canonical units, NaN where missing. Where `censored`, the value is the assay's limit."""

    def __init__(
        self, section: MarkersSection, catalogue: Catalogue, values: pd.DataFrame, censored: pd.DataFrame
    ) -> None:
        self.section, self.analytes, self.values, self.censored = section, catalogue.analytes, values, censored
        self._floors = {catalogue.named(written): floor for written, floor in section.floors.items()}
        gaps = values.isna().to_numpy()
        self.why_unusable = [f"no {values.columns[row.argmax()]}" if row.any() else None for row in gaps]

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        censored = self.censored.to_numpy()[rows].any(axis=0)
        return [
            LabInput(
                analyte=name,
                unit=str(self.analytes[name].unit),
                censored="limit" if is_censored else "abstain",
                **self.section.model_dump(include={"pick", "hours_before", "hours_after"}),
            )
            for name, is_censored in zip(self.values.columns, censored, strict=True)
        ]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        columns = []
        for spec in specs:
            assert isinstance(spec, LabInput)
            if spec.analyte not in self.values or spec.unit != self.analytes[spec.analyte].unit:
                raise CdriskError(f"The model needs {spec.analyte} in {spec.unit}: add it to inputs.markers.")
            unusable = self.censored[spec.analyte].to_numpy() & (spec.censored == "abstain")
            columns.append(np.where(unusable, np.nan, self.values[spec.analyte]))
        return np.column_stack(columns)

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        names = [name for spec in specs for name in spec.features]
        return [
            Feature(
                name, "markers", "amount" if self.analytes[name].low >= 0 else "real", self._floors.get(name, -np.inf)
            )
            for name in names
        ]


SECTION = MarkersSection
