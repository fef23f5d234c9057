"""What every kind of input offers: from a recipe's section to a manifest's inputs and rows of features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.manifest import AnyInput
from cdrisk.training.arrays import Ints
from cdrisk.training.cards.table import CardTable
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.fitting.dataset import Feature


class Measurements(ABC):
    """One input of a whole cohort, in the order of its samples."""

    learns_from_labels: ClassVar[bool] = False
    why_unusable: list[str | None]
    """For each sample, why no model could use its input. It names no patient."""

    @abstractmethod
    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        """The manifest's inputs, fitted to these training rows alone. `y` has one class for each."""

    @abstractmethod
    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        """Every sample's features, by serving's code, with NaN where serving would abstain.

        It is called for every fold, and also with the inputs of a model from another cohort.
        """

    @abstractmethod
    def features(self, specs: Sequence[AnyInput]) -> list[Feature]: ...

    def card_tables(self, specs: Sequence[AnyInput]) -> list[CardTable]:
        return []


class InputSection(BaseModel, ABC):
    """A recipe's `[inputs.NAME]`, where NAME is the module's. A subclass adds its options as fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    kind: ClassVar[str]
    """The `kind` of the manifest's inputs that it makes."""

    def expand(self, samples: Samples) -> None:
        """Before anything is loaded, it may repeat the samples that stand for several replicates."""

    @abstractmethod
    def load(self, samples: Samples) -> Measurements:
        """Raises CdriskError."""

    def manifest_fields(self) -> dict[str, Any]:
        """What else the manifest of a model on this input says, unless the recipe says otherwise."""
        return {}
