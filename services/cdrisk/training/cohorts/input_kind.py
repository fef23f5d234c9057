"""Each kind of input turns its section of a recipe into a manifest's inputs and rows of features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.manifest import AnyInput
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Feature
from cdrisk.training.base.section import Section
from cdrisk.training.cohorts.samples import Samples


class Measurements(ABC):
    """This holds one input of a whole cohort, in the order of its samples."""

    why_unusable: list[str | None]
    """For each sample, it says why no model could use the input. It names no patient."""

    @abstractmethod
    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        """It fits the manifest's inputs to these training rows alone. `y` has the class of each row."""

    @abstractmethod
    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        """It builds every sample's features with serving's code, and gives NaN where serving would abstain.

        It is called for every fold, and also with the inputs of a model from another cohort.
        """

    @abstractmethod
    def features(self, specs: Sequence[AnyInput]) -> list[Feature]: ...

    def card_tables(self, specs: Sequence[AnyInput]) -> list[CardTable]:
        return []


class InputSection(Section, ABC):
    """This is a recipe's `[inputs.NAME]`, where NAME is the module's name. A subclass adds its options as fields."""

    kind: ClassVar[str]
    """This is the `kind` of the manifest's inputs that it makes."""

    def expand(self, samples: Samples) -> None:
        """Before anything is loaded, it may repeat the samples that stand for several replicates."""

    @abstractmethod
    def load(self, samples: Samples) -> Measurements:
        """It raises CdriskError if a file cannot be used."""

    def manifest_fields(self) -> dict[str, Any]:
        """A model on this input gets these fields in its manifest, unless the recipe sets them."""
        return {}
