"""Every learner implements these classes. Calibration, thresholds, tuning and selection are added around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, JsonValue, SerializeAsAny

from cdrisk.contracts.arrays import Floats
from cdrisk.training.base.arrays import Bools, Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.graph import Value
from cdrisk.training.base.plugins import plugin
from cdrisk.training.base.section import Section


class Fitted(ABC):
    """A fitted learner runs in NumPy and in ONNX. Publishing checks that the two agree on every row."""

    held_out: Floats | None = None
    """These are each training row's margins from a fit that did not see it. If None, they are cross-validated."""
    used: Ints | None = None
    """Only these columns matter, or all if it is None. Serving does not ask for an input that has none of them."""
    is_index: bool = False
    """The margin is itself the score, and is not calibrated."""
    limits: Floats | None = None
    """The margins are constant below the first row and above the second of [2, columns]. None guarantees nothing."""
    rising: Bools | None = None
    """By construction, a rise in these columns cannot lower the score. None guarantees nothing."""

    @abstractmethod
    def margins(self, x: Floats) -> Floats:
        """Margins are like log-odds. They are [rows, 1] for the second of two classes, or else [rows, classes]."""

    @abstractmethod
    def emit(self, x: Value) -> tuple[Value, Value]:
        """It builds the same margins, and [rows, features] of how far each moves `margins @ dataset.direction`."""

    def formula(self, slope: float = 1, intercept: Floats | float = 0) -> str | None:
        """It writes out the score as it is after calibration with this slope and intercept."""
        return None

    def card_tables(self) -> list[CardTable]:
        return []

    def limits_and_rising(self, width: int) -> tuple[Floats, Bools]:
        """It gives `limits` and `rising` for every column, even where they are None."""
        limits = np.repeat([[-np.inf], [np.inf]], width, axis=1) if self.limits is None else self.limits
        return limits, np.zeros(width, bool) if self.rising is None else self.rising


class Selection(Section):
    """A learner's `select` keeps the features that rank highest by permutation importance."""

    count: int | None = Field(default=None, ge=1, description="Default: by the one-standard-error rule.")


class Learner(Section, ABC):
    """This is a recipe's `[learner]`. A subclass adds its options as fields."""

    takes_gaps: ClassVar[bool] = False
    """If it is true, `fit` also gets the rows that lack an input, with NaN."""

    name: str
    title: str = ""
    inputs: list[str] = Field(default=[], description="The inputs that it sees. Default: all.")
    without: list[str] = Field(default=[], description="Features that it does not see.")
    tune: dict[str, list[JsonValue]] = Field(default={}, description="Options, with values to choose from.")
    select: Selection | None = None

    @abstractmethod
    def fit(self, dataset: Dataset, seed: int) -> Fitted:
        """It must use one core, and give the same fit for the same dataset and seed. Every class has rows."""

    @property
    def heading(self) -> str:
        return self.title or self.name


def learner_from(written: Any) -> Any:
    """It makes a learner from a name, or from a name and options."""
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
    """It explains any graph. A contribution is what is lost when that feature takes its typical value.

    It runs the graph once a feature, so it suits narrow models.
    """
    width, margins = len(typical), margins_of(x)
    swap = np.eye(width)
    variants = (x.reshape(-1, 1, width) * (1 - swap) + swap * typical).reshape(-1, width)
    towards = direction[:, None]
    return margins, margins @ towards - (margins_of(variants) @ towards).reshape(-1, width)
