"""A recipe describes its patients in `[cohort]` and `[[external]]`."""

from typing import Any, Literal

from pydantic import Field, FiniteFloat

from cdrisk.training.base.section import Section, Texts


class CohortSection(Section):
    folder: str = "."
    simulate: Literal["immune", "host-response"] | None = None
    samples: str = "samples.csv"
    id: str = "sample_id"
    label: str = "label"
    classes: dict[str, Texts] = Field(default={}, description="Each class's labels; `*` is all others.")
    adverse: Texts = Field(default=[])
    leave_out: Texts = Field(default=[])
    judge_on: Texts = Field(default=[], description="The labels of the patients that the model will meet.")
    join: Texts = Field(default=[], description="More tables by `id`, whose columns count as the samples' own.")
    where: dict[str, Texts] = Field(default={})
    at_least: dict[str, FiniteFloat] = Field(default={}, description="Keeps the rows whose column reaches a number.")
    group: str | None = Field(default=None, description="The column that no split may cut across.")
    replicates_of: str | None = Field(default=None, description="Rows that share it are scored as one.")
    covariates: Texts = Field(default=[])
    consecutive: bool = False
    synthetic: bool = False
    title: str = ""
    credit: str = ""

    @property
    def is_synthetic(self) -> bool:
        return self.synthetic or self.simulate is not None


class ExternalSection(CohortSection):
    inputs: dict[str, dict[str, Any]] = Field(default={}, description="Those whose files differ.")
