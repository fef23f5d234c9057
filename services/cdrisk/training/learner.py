"""What every learner offers. Calibration, thresholds, tuning and selection are added around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, SerializeAsAny

from cdrisk.contracts.arrays import Floats
from cdrisk.training.arrays import Bools, Ints
from cdrisk.training.cards.table import CardTable
from cdrisk.training.export.graph import Value
from cdrisk.training.fitting.dataset import Dataset
from cdrisk.training.recipes.plugins import plugin


class Fitted(ABC):
    """A fitted learner, in NumPy and in ONNX. Publishing checks that the two agree on every row."""

    held_out: Floats | None = None
    """Each training row's margins from a fit that did not see it. None has them cross-validated."""
    used: Ints | None = None
    """The columns that matter. None is all. An input with none of them is not asked for when serving."""
    is_index: bool = False
    """The margin is itself the score, and is not calibrated."""
    limits: Floats | None = None
    """[2, columns]: the margins are constant below the first row and above the second. None promises nothing."""
    rising: Bools | None = None
    """The columns whose rise cannot lower the score, by construction. None promises nothing."""

    @abstractmethod
    def margins(self, x: Floats) -> Floats:
        """Like log-odds: [rows, 1] for the second of two classes, else [rows, classes]."""

    @abstractmethod
    def emit(self, x: Value) -> tuple[Value, Value]:
        """The same margins, and [rows, features] of how far each moves `margins @ table.direction`."""

    def formula(self, slope: float = 1, intercept: Floats | float = 0) -> str | None:
        """The score in words, once the margin is calibrated with these."""
        return None

    def card_tables(self) -> list[CardTable]:
        return []

    def limits_and_rising(self, width: int) -> tuple[Floats, Bools]:
        """`limits` and `rising`, spelt out for every column."""
        limits = np.repeat([[-np.inf], [np.inf]], width, axis=1) if self.limits is None else self.limits
        return limits, np.zeros(width, bool) if self.rising is None else self.rising


class Selection(BaseModel):
    """Features ranked by permutation importance."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    count: int | None = Field(default=None, ge=1, description="Default: by the one-standard-error rule.")


class Learner(BaseModel, ABC):
    """A recipe's `[learner]`. A subclass adds its options as fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    takes_gaps: ClassVar[bool] = False
    """Whether `fit` is also given the rows that lack an input, as NaN."""

    name: str
    title: str = ""
    inputs: list[str] = Field(default=[], description="The inputs that it sees. Default: all.")
    without: list[str] = Field(default=[], description="Features that it does not see.")
    tune: dict[str, list[JsonValue]] = Field(default={}, description="Options, with values to choose from.")
    select: Selection | None = None

    @abstractmethod
    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        """The same table and seed give the same fit. Every class has rows. Uses one core."""

    @property
    def heading(self) -> str:
        return self.title or self.name


def learner_from(written: Any) -> Any:
    """A learner from its name, or from its name and options."""
    if isinstance(written, str):
        written = {"name": written}
    if isinstance(written, Learner):
        return written
    if not isinstance(written, dict) or "name" not in written:
        raise ValueError("a learner needs a name")
    return plugin("learners", written["name"]).LEARNER.model_validate(written)


AnyLearner = Annotated[SerializeAsAny[Learner], BeforeValidator(learner_from)]


def by_heading(learners: list[Learner]) -> dict[str, Learner]:
    """A heading that is already taken gets the learner's number."""
    named: dict[str, Learner] = {}
    for n, learner in enumerate(learners):
        named[f"{learner.heading} ({n + 1})" if learner.heading in named else learner.heading] = learner
    return named


def by_occlusion(
    x: Value, margins_of: Callable[[Value], Value], typical: Floats, direction: Floats
) -> tuple[Value, Value]:
    """An `emit` for any graph: a contribution is what is lost when that feature takes its typical value.

    It runs the graph once a feature, so it suits narrow models.
    """
    width, margins = len(typical), margins_of(x)
    swap = np.eye(width)
    variants = (x.reshape(-1, 1, width) * (1 - swap) + swap * typical).reshape(-1, width)
    towards = direction[:, None]
    return margins, margins @ towards - (margins_of(variants) @ towards).reshape(-1, width)
