"""The sections of a recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) or hasattr(value, "isoformat") else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Share = Annotated[float, Field(gt=0, lt=1)]
Cost = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CohortPart(Part):
    folder: str = "."
    simulate: Literal["immune", "host-response"] | None = None
    samples: str = "samples.csv"
    id: str = "sample_id"
    label: str = "label"
    classes: dict[str, Texts] = Field(default={}, description="Each class's labels; `*` is all others.")
    adverse: Texts = []
    leave_out: Texts = []
    judge_on: Texts = Field(default=[], description="The labels of the patients that the model will meet.")
    join: Texts = Field(default=[], description="More tables by `id`, whose columns count as the samples' own.")
    where: dict[str, Texts] = {}
    at_least: dict[str, FiniteFloat] = Field(default={}, description="Keeps the rows whose column reaches a number.")
    group: str | None = Field(default=None, description="The column that no split may cut across.")
    replicates_of: str | None = Field(default=None, description="Rows that share it are scored as one.")
    covariates: Texts = []
    consecutive: bool = False
    synthetic: bool = False
    title: str = ""
    credit: str = ""

    @property
    def is_synthetic(self) -> bool:
        return self.synthetic or self.simulate is not None


class ExternalPart(CohortPart):
    inputs: dict[str, dict[str, Any]] = Field(default={}, description="Those whose files differ.")


class Validation(Part):
    kind: Literal["holdout", "folds", "temporal"] = "folds"
    repeats: int = Field(default=5, ge=1, le=1000)
    folds: int = Field(default=5, ge=2, le=100, description="A holdout tests on one of these.")
    time: str | None = Field(default=None, description="The column of years or ISO dates.")
    test_from: Text | None = Field(default=None, description="Default: about the last fifth.")

    @model_validator(mode="after")
    def _time_is_for_temporal(self) -> Self:
        if (self.kind == "temporal") != (self.time is not None):
            raise ValueError('kind = "temporal" and time, the column of dates, go together')
        return self


class Decision(Part):
    """How a score becomes a label. Default: the errors of each class weigh alike."""

    alert_rate: Share | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    costs: dict[str, dict[str, Cost]] | None = Field(default=None, description="True class, called class.")
    number_needed_to_treat: float | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.alert_rate, self.sensitivity, self.specificity, self.costs)) > 1:
            raise ValueError("give one of alert_rate, sensitivity, specificity and costs")
        return self


class CardPart(Part):
    use: str = ""
    limits: Texts = []
    published: dict[str, Text] = Field(default={}, description="Others' figures, shown beside ours.")
    appendix: Literal["hipca"] | None = None
