"""Facts about the patient are read from columns, in the words that people write."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.inputs import ContextInput, PatientFact
from cdrisk.contracts.manifest import AnyInput
from cdrisk.inputs.context import OLDEST
from cdrisk.inputs.description import FACTS
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Feature
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import NO_YES, text_key

_UNKNOWN = dict.fromkeys(("", "unknown"), math.nan)
# A plus sign is not among these, as the minus sign beside it would be read as a blank.
_ANSWERS = _UNKNOWN | NO_YES | {"negative": 0, "neg": 0, "not detected": 0, "positive": 1, "pos": 1, "detected": 1}
_SEXES = _UNKNOWN | {"f": 0, "female": 0, "m": 1, "male": 1} | dict.fromkeys(("u", "o", "other"), math.nan)


class ContextSection(InputSection):
    """Each fact names its column."""

    kind = "context"

    age: str | None = None
    male: str | None = None
    toxin_positive: str | None = None
    dialysis: str | None = None
    recurrent: str | None = None
    hours_before: float = Field(default=48, ge=0, description="The window is the toxin's. No other fact has one.")
    hours_after: float = Field(default=48, ge=0)

    @property
    def columns(self) -> dict[PatientFact, str]:
        return {fact: column for fact in FACTS if (column := getattr(self, fact))}

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if not self.columns:
            raise ValueError(f"give the column of at least one of {', '.join(FACTS)}")
        return self

    def load(self, samples: Samples) -> "Facts":
        return Facts(self, {fact: np.array(_read(samples, fact, column)) for fact, column in self.columns.items()})


def _read(samples: Samples, fact: PatientFact, column: str) -> list[float]:
    found: list[float | None]
    if fact == "age":
        wanted = f"an age in years, from 0 to {OLDEST}"
        found = [None if age < 0 or age >= OLDEST + 1 else age // 1 for age in samples.numbers(column)]
    else:
        words, wanted = _words(fact, column)
        found = [words.get(text_key(cell)) for cell in samples.column(column)]
    if None in found:
        raise CdriskError(f"{samples.where(found.index(None), column)}: {column} must be blank, or {wanted}.")
    return [float(one) for one in found if one is not None]


def _words(fact: PatientFact, column: str) -> tuple[dict[str, float], str]:
    if fact != "male":
        return _ANSWERS, "yes or no, true or false, 1 or 0, or positive or negative"
    if text_key(column) == "male":
        return _SEXES | NO_YES, "yes or no, true or false, 1 or 0, or F or M"
    return _SEXES, "F, M, female or male. A number does not say which sex it means, unless its column is named male"


class Facts(Measurements):
    def __init__(self, section: ContextSection, values: dict[PatientFact, Floats]) -> None:
        self._section, self._values = section, values
        columns, gaps = list(section.columns.values()), np.isnan(np.column_stack(list(values.values())))
        self.why_unusable = [f"no {columns[row.argmax()]}" if row.any() else None for row in gaps]

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        window = self._section.model_dump(include={"hours_before", "hours_after"})
        return [ContextInput(fact=fact, **(window if fact == "toxin_positive" else {})) for fact in self._values]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        return np.column_stack(list(map(self._column, specs)))

    def _column(self, spec: AnyInput) -> Floats:
        assert isinstance(spec, ContextInput)
        if spec.fact not in self._values:
            raise CdriskError(f"The model needs {spec.fact}: add it to inputs.context.")
        return self._values[spec.fact]

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        return [Feature(name, "context", "real") for spec in specs for name in spec.features]


SECTION = ContextSection
