from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from cdrisk.contracts.risks import Evidence
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.performance import Performance
from cdrisk.training.fitting.trained import TrainedModel
from cdrisk.training.recipes.recipe import Recipe


class ValidationResult(NamedTuple):
    """This is the result of one validation or of one external cohort."""

    title: str
    cohort: Cohort
    performances: dict[str, Performance]
    """The keys are the learners' headings, and the published learner is first."""
    asked: int
    """The model was asked for this many answers over all the splits."""

    @property
    def own(self) -> Performance:
        return next(iter(self.performances.values()))

    def comparison(self) -> CardTable:
        rows: list[list[str | float]] = []
        for heading, performance in self.performances.items():
            figures = performance.figures
            difference = "" if performance is self.own else str(self.own.figures["auroc"] - figures["auroc"])
            loss = figures["log_loss"].value if "log_loss" in figures else ""
            rows.append([heading, str(figures["auroc"]), str(figures["balanced_accuracy"]), loss, difference])
        header = ["Learner", "AUROC", "Balanced accuracy", "Log loss", "Lead of the first in AUROC"]
        tested = ", ".join(f"{n} {name}" for name, n in zip(self.cohort.classes, self.own.counts, strict=True))
        note = f"Tested on {tested}."
        if abstained := self.asked - len(self.own.pooled.rows):
            note += f" It abstained on {abstained} of {self.asked}, which the figures leave out."
        return CardTable(self.title[0].upper() + self.title[1:], header, rows, note)


@dataclass(frozen=True)
class Study:
    recipe: Recipe
    cohort: Cohort
    trained: TrainedModel
    internal: list[ValidationResult]
    external: list[ValidationResult]
    cautions: list[str]
    is_quick: bool

    @property
    def evidence(self) -> Evidence:
        if self.cohort.section.is_synthetic:
            return "synthetic"
        return "external" if self.external else "internal"

    def metrics(self) -> dict[str, JsonValue]:
        first, *others = self.internal
        summary = f"AUROC {first.own.figures['auroc']} in {first.title}"
        if self.external:
            summary += f"; {self.external[0].own.figures['auroc']} in {self.external[0].title}"
        if self.evidence == "synthetic":
            return {"summary": "Fitted to simulated patients: it has no measured performance."}
        found: dict[str, JsonValue] = {"summary": summary + " (a quick run)" * self.is_quick} | rounded(first.own)
        found["auroc_of_others"] = {name: _auroc(one) for name, one in list(first.performances.items())[1:]}
        if others or self.external:
            found["auroc_elsewhere"] = {one.title: _auroc(one.own) for one in (*others, *self.external)}
        if self.external:
            found["external_balanced_accuracy"] = rounded(self.external[0].own)["balanced_accuracy"]
        return found


def rounded(performance: Performance) -> dict[str, JsonValue]:
    figures = performance.all_figures
    return {name: round(one.value, 3) for name, one in figures.items() if one.value == one.value}


def _auroc(performance: Performance) -> float:
    return round(performance.figures["auroc"].value, 3)
