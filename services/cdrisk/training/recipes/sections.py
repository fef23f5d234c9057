from typing import Literal, Self

from pydantic import Field, model_validator

from cdrisk.training.base.section import Section, Text, Texts


class Validation(Section):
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


class CardSection(Section):
    use: str = ""
    limits: Texts = Field(default=[])
    published: dict[str, Text] = Field(default={}, description="Others' figures, shown beside ours.")
    appendix: Literal["hipca"] | None = None
