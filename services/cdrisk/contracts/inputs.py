"""The inputs that a model declares."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LabPick = Literal["peak", "lowest", "nearest"]
PatientFact = Literal["age", "male", "toxin_positive", "dialysis", "recurrent"]


class Input(BaseModel):
    """An input is taken from a window around the opening test, or around the specimen asked about."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    hours_before: float = Field(default=48, ge=0)
    hours_after: float = Field(default=48, ge=0)


class LabInput(Input):
    """A lab gives one feature: its value, in the analyte's canonical unit."""

    kind: Literal["lab"] = "lab"
    analyte: str
    unit: str
    pick: LabPick = "nearest"
    ratio_to_baseline: bool = Field(default=False, description="For creatinine: the value over the patient's baseline.")
    name: str | None = Field(
        default=None,
        pattern=r"^[a-z][a-z0-9_]{0,63}$",
        description="Of the feature, where a model takes one analyte twice.",
    )
    censored: Literal["abstain", "limit"] = Field(
        default="abstain", description="`limit` takes `<5` as 5. Only for a model that was trained so."
    )
    held_within: tuple[float, float] | None = Field(
        default=None,
        description="The graph holds the value within this range, so the score is constant beyond either end.",
    )

    @property
    def features(self) -> list[str]:
        default = self.analyte + "_lowest" * (self.pick == "lowest") + "_ratio" * self.ratio_to_baseline
        return [self.name or default]

    @model_validator(mode="after")
    def _range_is_in_order(self) -> Self:
        if self.held_within and not self.held_within[0] <= self.held_within[1]:
            raise ValueError("held_within is the lower end, then the upper")
        return self

    @model_validator(mode="after")
    def _has_a_baseline(self) -> Self:
        if self.ratio_to_baseline and self.analyte != "creatinine":
            raise ValueError("only creatinine has a baseline")
        return self


class ContextInput(Input):
    """A fact about the patient gives one feature. Age is in whole years, and any other is 1 for yes and 0 for no.

    `dialysis` and `recurrent` are 0 unless the chart shows them. `toxin_positive` is taken from the window.
    """

    kind: Literal["context"] = "context"
    fact: PatientFact

    @property
    def features(self) -> list[str]:
        return [self.fact]


class ProfileInput(Input):
    """A profile gives one feature for each of `taxa`: its share, from 0 to 1, of all that it has of those taxa."""

    kind: Literal["profile"] = "profile"
    level: Literal["genus", "species", "otu"] = "genus"
    taxa: tuple[str, ...]
    methods: tuple[str, ...] = Field(default=(), description="Empty takes any. `shotgun` takes every method but `16s`.")
    reference: str | None = Field(default=None, description="The digest of the OTU reference.")
    min_coverage: float = Field(default=0.5, description="The least share of a profile within `taxa`.")
    min_reads: int = 500

    @property
    def features(self) -> list[str]:
        return list(self.taxa)
