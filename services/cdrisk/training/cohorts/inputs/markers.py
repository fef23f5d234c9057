"""Lab values are read from columns, and converted by the catalogue that serving uses."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, FiniteFloat, ValidationError, model_validator

from cdrisk.clinical.baseline import Baseline
from cdrisk.clinical.labs.analytes import CREATININE
from cdrisk.clinical.labs.catalogue import Catalogue
from cdrisk.clinical.labs.units import unit_key
from cdrisk.clinical.picks import Pick
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError, Refused
from cdrisk.contracts.inputs import LabInput, LabPick
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.observations import UNDATED, Observation
from cdrisk.contracts.site import Analyte
from cdrisk.formats.tables.analyte_names import find_analyte
from cdrisk.inputs.description import scale_of
from cdrisk.inputs.lab import Lab, results_of
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Feature
from cdrisk.training.base.section import Section
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import TableFile, text_key

_ERRORS_SHOWN = 10
_HOW_TAKEN = {"pick", "hours_before", "hours_after"}


class AnalyteColumn(Section):
    unit: str
    column: str | None = None
    analyte: str | None = Field(default=None, description="With it, the entry's key is the name of the feature.")
    baseline: str | None = Field(default=None, description="The column to divide by, in the same unit.")
    pick: LabPick | None = Field(default=None, description="This and the window default to the section's.")
    hours_before: float | None = Field(default=None, ge=0)
    hours_after: float | None = Field(default=None, ge=0)


class LabColumn(NamedTuple):
    spec: LabInput
    picks: list[Pick]
    """Each sample has what serving would have picked from its chart."""
    floor: float


def _column(written: Any) -> Any:
    return {"unit": written} if isinstance(written, str) else written


class MarkersSection(InputSection):
    kind = "lab"

    file: str | None = Field(default=None, description="Default: the table of samples.")
    analytes: dict[str, Annotated[AnalyteColumn, BeforeValidator(_column)]] = Field(default={})
    unit: str | None = Field(default=None, description="Take every column of `file`, outside the catalogue.")
    floors: dict[str, FiniteFloat] = Field(default={}, description="Lower values score as these. In canonical units.")
    pick: LabPick = "nearest"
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
        labs: dict[str, LabColumn] = {}
        errors: list[str] = []

        def read(heading: str, analyte: str, unit: str) -> Iterator[Observation | None]:
            cells = table.column(heading)
            for row in rows:
                result = None
                if row is not None and cells[row] != "":
                    value, own_unit = table.value(row, cells[row])
                    try:
                        result = _result(catalogue, analyte, value, own_unit or unit)
                    except Refused as refused:
                        errors.append(f"{table.where(row)}: {refused.refusal.message}.")
                yield result

        for written, column in columns.items():
            spec = self._spec(written, column, catalogue)
            if (feature := spec.features[0]) in labs:
                raise CdriskError(f"inputs.markers has two features named {feature}. Give one of them another key.")
            # A feature with a name of its own must not fall back on the column of its analyte's peak.
            is_plain = catalogue.named(written) is not None
            heading = column.column or (
                _heading(table, written, spec.analyte, column.unit, catalogue) if is_plain else written
            )
            picks = [Pick((one,) if one else ()) for one in read(heading, spec.analyte, column.unit)]
            if column.baseline:
                picks = list(map(_over, picks, read(column.baseline, spec.analyte, column.unit)))
            labs[feature] = LabColumn(spec, picks, self.floors.get(written, -np.inf))
        if errors := list(dict.fromkeys(errors)):
            more = [f"And {len(errors) - _ERRORS_SHOWN} more."] if len(errors) > _ERRORS_SHOWN else []
            raise CdriskError("\n".join(errors[:_ERRORS_SHOWN] + more))
        return Markers(catalogue, labs)

    def _spec(self, written: str, column: AnalyteColumn, catalogue: Catalogue) -> LabInput:
        analyte, keyed = catalogue.named(column.analyte or written), catalogue.named(written)
        if analyte is None or (unit := catalogue.analytes[analyte].unit) is None:
            raise CdriskError(
                f"{column.analyte or written} is not a measured analyte. Add it to the setting analytes, "
                "or give its entry the `analyte` that it is a value of."
            )
        if keyed not in (None, analyte):
            raise CdriskError(f"{written} is another analyte, so it cannot name a value of {analyte}.")
        if column.baseline and analyte != CREATININE:
            raise CdriskError(f"{written} cannot have a baseline: only creatinine has one.")
        taken = self.model_dump(include=_HOW_TAKEN) | column.model_dump(include=_HOW_TAKEN, exclude_none=True)
        name = None if keyed else written
        try:
            return LabInput(analyte=analyte, unit=unit, name=name, ratio_to_baseline=bool(column.baseline), **taken)
        except ValidationError:
            raise CdriskError(
                f"{written} cannot name a feature. Use small letters, digits and _, as in wbc_day_2."
            ) from None


def _over(pick: Pick, baseline: Observation | None) -> Pick:
    known = Baseline(float(baseline.value), (baseline,)) if baseline and baseline.value else Baseline(None)
    return Pick(pick.observations, baseline=known)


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
    def __init__(self, catalogue: Catalogue, labs: dict[str, LabColumn]) -> None:
        self._analytes, self._labs = catalogue.analytes, labs
        self._columns: dict[LabInput, Floats] = {}
        self.values = pd.DataFrame(
            {name: self._column(_at_limits(lab.spec)) for name, lab in labs.items()}, dtype=float
        )
        """Each feature is in its canonical unit or is a ratio, with a bound at its limit and NaN for a gap."""
        gaps = self.values.isna().to_numpy()
        self.why_unusable = [f"no {self.values.columns[row.argmax()]}" if row.any() else None for row in gaps]

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        return [_at_limits(lab.spec) if _has_bound(lab.picks, rows) else lab.spec for lab in self._labs.values()]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        return np.column_stack(list(map(self._column, specs)))

    def _column(self, spec: AnyInput) -> Floats:
        """A sample has a feature only where serving would run the model on one known value."""
        assert isinstance(spec, LabInput)
        lab = self._labs.get(spec.features[0])
        if lab is None or _meaning(lab.spec) != _meaning(spec):
            taken = "" if spec.features == [spec.analyte] else f"{spec.features[0]}, the {spec.pick} "
            scale = scale_of(spec.model_copy(update={"held_within": None}))
            raise CdriskError(f"The model needs {taken}{spec.analyte} {scale}: add it to inputs.markers.")
        if spec not in self._columns:
            values, rows = Lab(spec, is_monotone=False).read(lab.picks)
            unknown = {sample for sample, one in rows.items() if one.missing or one.unknown}
            self._columns[spec] = np.array([np.nan if n in unknown else one[0] for n, one in enumerate(values)])
        return self._columns[spec]

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        labs = {name: self._labs[name] for spec in specs for name in spec.features}
        return [
            Feature(name, "markers", "amount" if self._analytes[lab.spec.analyte].low >= 0 else "real", lab.floor)
            for name, lab in labs.items()
        ]


def _at_limits(spec: LabInput) -> LabInput:
    return spec.model_copy(update={"censored": "limit"})


def _meaning(spec: LabInput) -> tuple[str, str, bool, bool]:
    """Another cohort may differ from a model in its window, but a peak is never taken for a lowest value."""
    return spec.analyte, spec.unit, spec.ratio_to_baseline, spec.pick == "lowest"


def _has_bound(picks: list[Pick], rows: Ints) -> bool:
    return any(one.comparator for row in rows.tolist() for one in results_of(picks[row]))


SECTION = MarkersSection
