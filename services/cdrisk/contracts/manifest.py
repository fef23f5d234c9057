"""All that the service knows about a model. A new model is a new manifest, not new code."""

from collections import Counter
from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from cdrisk.contracts.inputs import ContextInput, LabInput, ProfileInput
from cdrisk.contracts.risks import Evidence
from cdrisk.contracts.spectrum_input import SpectrumInput

FORMAT_VERSION: Final = 2

Slug = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,63}$")]
AnyInput = Annotated[LabInput | ContextInput | ProfileInput | SpectrumInput, Field(discriminator="kind")]
Applies = Literal["episode", "tested-profile", "profile", "spectrum", "markers"]
CaveatRule = Literal["colonisation", "creatinine-alone", "low-wbc", "provisional"]


class GoldenRow(BaseModel):
    """An input and what the model gave for it when it was published."""

    features: list[float]
    scores: list[float]


class Distribution(BaseModel):
    """The training cohort's spread of a feature, or of `score`. Bin i ends at `edges[i]`, inclusive."""

    feature: str
    edges: list[float]
    shares: list[float]


class Manifest(BaseModel):
    """Describes `model.onnx`.

    The graph takes `features`, float64 [rows, features], in the order of `inputs`. It gives `scores`,
    [rows, 1] with a `threshold` and [rows, labels] without, and `contributions`, [rows, features].
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1, 2] = Field(
        default=FORMAT_VERSION, description="Version 2 added `held_within`, context inputs, the lowest pick and ratios."
    )
    name: Slug
    version: str = Field(default="", description="Set by the registry, as `sha256` is.")
    sha256: str = ""
    description: str
    evidence: Evidence

    question: Slug
    rank: int = Field(description="The lowest rank is asked first.")
    applies: Applies
    adults_only: bool = False
    valid_days: float = Field(default=14, gt=0)
    inputs: list[AnyInput] = Field(min_length=1)
    monotone: bool = Field(
        default=False,
        description="No lab value lowers the score by rising, so the rest may decide when one is unknown.",
    )

    labels: list[str] = Field(min_length=2)
    threshold: float | None = Field(default=None, description="A score at or above it gets the second label.")
    adverse_labels: list[str] = Field(default=[], description="Multi-class: their scores add up to `score`.")
    label_costs: list[list[float]] | None = Field(
        default=None, description="Multi-class, [true][called]: the label is the one of least expected cost."
    )
    min_confidence: float = Field(default=0, description="Multi-class: abstain below this winning score.")
    no_calls: dict[str, str] = Field(default={}, description="Labels that mean abstain, with their reasons.")
    alert_labels: list[str] = []
    calibrated: bool = Field(default=False, description="On consecutive patients: the score is a probability.")

    formula: str | None = None
    caveats: list[str] = Field(default=[], description="Repeated on every scored risk.")
    caveat_rules: list[CaveatRule] = []
    basis_features: list[str] = Field(default=[], description="Features shown in the basis, where not zero.")

    metrics: dict[str, JsonValue] = {}
    provenance: dict[str, JsonValue] = Field(default={}, description="Cohort, credit, recipe and the like.")
    data_sha256: str | None = None
    seed: int | None = None
    distributions: list[Distribution] = []
    golden: list[GoldenRow] = Field(min_length=1, description="Made-up rows, never a patient's.")

    @property
    def features(self) -> list[str]:
        return [feature for spec in self.inputs for feature in spec.features]

    @model_validator(mode="after")
    def _hold_together(self) -> Self:
        if self.threshold is not None and len(self.labels) != 2:
            raise ValueError("a threshold needs exactly two labels")
        if self.threshold is None and not self.adverse_labels:
            raise ValueError("a model needs a threshold or adverse_labels")
        if not {*self.adverse_labels, *self.alert_labels, *self.no_calls} <= set(self.labels):
            raise ValueError("adverse_labels, alert_labels and no_calls must be among the labels")
        if self.label_costs and {len(self.label_costs), *map(len, self.label_costs)} != {len(self.labels)}:
            raise ValueError("label_costs needs a row and a column for each label")
        twice = [name for name, count in Counter(self.features).items() if count > 1]
        if twice and self.format_version > 1:  # Version 1 allowed it.
            raise ValueError(f"two features are named {twice[0]}: give one of them another name")
        if unknown := {*self.basis_features, *(d.feature for d in self.distributions)} - {"score", *self.features}:
            raise ValueError(f"{', '.join(sorted(unknown))} is not among the features")
        return self
