"""Lab values are read from columns, and converted by the catalogue that serving uses."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.units import unit_key
from cdrisk.clinical.picks import Pick
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.inputs import LabInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.observations import UNDATED, Observation
from cdrisk.contracts.site import Analyte
from cdrisk.formats.tables.analyte_names import find_analyte
from cdrisk.inputs.lab import Lab
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Feature
from cdrisk.training.base.section import Section
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import TableFile, text_key

_ERRORS_SHOWN = 10


class AnalyteColumn(Section):
    unit: str
    column: str | None = None


def _column(written: Any) -> Any:
    return {"unit": written} if isinstance(written, str) else written


class MarkersSection(InputSection):
    kind = "lab"

    file: str | None = Field(default=None, description="Default: the table of samples.")
    analytes: dict[str, Annotated[AnalyteColumn, BeforeValidator(_column)]] = Field(default={})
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
            columns = dict.fromkeys(names, AnalyteColumn(unit=self.unit))
            extra = dict.fromkeys(names, Analyte(unit=self.unit, low=-1e9))
            catalogue = Catalogue(samples.site.model_copy(update={"analytes": extra}))
        results: dict[str, list[Observation | None]] = {}
        errors = []
        for written, column in columns.items():
            name = catalogue.named(written)
            if name is None or catalogue.analytes[name].unit is None:
                raise CdriskError(f"{written} is not a measured analyte. Add it to the setting analytes.")
            cells = table.column(column.column or _heading(table, written, name, column.unit, catalogue))
            results[name] = [None] * len(rows)
            for sample, row in enumerate(rows):
                if row is not None and cells[row] != "":
                    value, unit = table.value(row, cells[row])
                    try:
                        results[name][sample] = _result(catalogue, name, value, unit or column.unit)
                    except Refused as refused:
                        errors.append(f"{table.where(row)}: {refused.refusal.message}.")
        if errors:
            more = [f"And {len(errors) - _ERRORS_SHOWN} more."] if len(errors) > _ERRORS_SHOWN else []
            raise CdriskError("\n".join(errors[:_ERRORS_SHOWN] + more))
        return Markers(self, catalogue, results)


def _result(catalogue: Catalogue, analyte: str, value: str, unit: str) -> Observation:
    number, comparator = catalogue.read(analyte, value, unit)
    charted_unit = catalogue.analytes[analyte].unit
    return Observation(analyte, "", UNDATED, "", value=number, comparator=comparator, unit=charted_unit)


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
    def __init__(
        self, section: MarkersSection, catalogue: Catalogue, results: dict[str, list[Observation | None]]
    ) -> None:
        self.section, self.analytes, self._results = section, catalogue.analytes, results
        values = {name: [one.value if one else np.nan for one in column] for name, column in results.items()}
        self.values = pd.DataFrame(values, dtype=float)
        """They are in canonical units, with a bound at its limit and NaN for a gap."""
        self._columns: dict[LabInput, Floats] = {}
        self._floors = {catalogue.named(written): floor for written, floor in section.floors.items()}
        gaps = self.values.isna().to_numpy()
        self.why_unusable = [f"no {self.values.columns[row.argmax()]}" if row.any() else None for row in gaps]

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        return [
            LabInput(
                analyte=name,
                unit=str(self.analytes[name].unit),
                censored="limit" if _has_bound(column, rows) else "abstain",
                **self.section.model_dump(include={"pick", "hours_before", "hours_after"}),
            )
            for name, column in self._results.items()
        ]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        return np.column_stack(list(map(self._column, specs)))

    def _column(self, spec: AnyInput) -> Floats:
        """A sample has a feature only where serving would run the model on one known value."""
        assert isinstance(spec, LabInput)
        if spec.analyte not in self._results or spec.unit != self.analytes[spec.analyte].unit:
            raise CdriskError(f"The model needs {spec.analyte} in {spec.unit}: add it to inputs.markers.")
        if spec not in self._columns:
            picks = [Pick((one,) if one else ()) for one in self._results[spec.analyte]]
            values, rows = Lab(spec, is_monotone=False).read(picks)
            unknown = {sample for sample, one in rows.items() if one.missing or one.unknown}
            self._columns[spec] = np.array([np.nan if n in unknown else one[0] for n, one in enumerate(values)])
        return self._columns[spec]

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        names = [name for spec in specs for name in spec.features]
        return [
            Feature(
                name, "markers", "amount" if self.analytes[name].low >= 0 else "real", self._floors.get(name, -np.inf)
            )
            for name in names
        ]


def _has_bound(results: list[Observation | None], rows: Ints) -> bool:
    return any(one.comparator for row in rows.tolist() if (one := results[row]))


SECTION = MarkersSection
