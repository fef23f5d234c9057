"""A cohort: its samples, their classes and groups, and each input's measurements. Gaps stay as gaps."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pydantic import ValidationError

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.site import Site
from cdrisk.training.arrays import Bools, Ints
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.simulate import simulate
from cdrisk.training.cohorts.table_file import key
from cdrisk.training.recipes.parts import CohortPart, ExternalPart
from cdrisk.training.recipes.recipe import Recipe, explain

UNLABELLED = -1


@dataclass(frozen=True)
class Cohort:
    part: CohortPart
    samples: Samples
    classes: tuple[str, ...]
    """Of two, the adverse one is second."""
    adverse: tuple[int, ...]
    y: Ints
    """UNLABELLED where the label is blank or left out."""
    groups: Ints
    replicate_sets: Ints
    """Replicates share one."""
    judged: Bools
    inputs: dict[str, Measurements]
    sha256: str

    @property
    def title(self) -> str:
        return self.part.title or self.samples.folder.resolve().name

    @property
    def labels(self) -> list[str]:
        """As the samples table has them."""
        return self.samples.column(self.part.label)

    @property
    def complete(self) -> Bools:
        return np.array([not any(row) for row in zip(*(one.why_unusable for one in self.inputs.values()), strict=True)])

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero(self.y != UNLABELLED)

    @property
    def testable(self) -> Ints:
        return np.flatnonzero((self.y != UNLABELLED) & self.judged & self.complete)

    def left_out(self) -> dict[str, int]:
        """Why samples cannot be tested on, and how many."""
        why_unusable = zip(*(one.why_unusable for one in self.inputs.values()), strict=True)
        reasons = (
            "no label, or one that the recipe leaves out" if y == UNLABELLED else next(filter(None, row), None)
            for y, row in zip(self.y, why_unusable, strict=True)
        )
        return dict(Counter(filter(None, reasons)).most_common())


def load_cohort(recipe: Recipe, cohorts: Path | None = None, site: Site | None = None) -> Cohort:
    """The recipe's folder is looked for in `cohorts`, or without it beside the recipe."""
    if not recipe.cohort.simulate:
        return _load(recipe.cohort, recipe.inputs, _folder(recipe, recipe.cohort, cohorts), site)
    with TemporaryDirectory() as folder:
        simulate(recipe.cohort.simulate, Path(folder), recipe.seed)
        return _load(recipe.cohort, recipe.inputs, Path(folder), site)


def load_external(recipe: Recipe, part: ExternalPart, cohorts: Path | None, site: Site | None) -> Cohort:
    try:
        sections = {
            name: type(one).model_validate(part.inputs[name]) if name in part.inputs else one
            for name, one in recipe.inputs.items()
        }
    except ValidationError as error:
        raise CdriskError(f"The inputs of an external cohort are not valid. {explain(error)}.") from None
    inherited = {"classes": part.classes or recipe.cohort.classes, "adverse": recipe.cohort.adverse}
    return _load(part.model_copy(update=inherited), sections, _folder(recipe, part, cohorts), site)


def _folder(recipe: Recipe, part: CohortPart, cohorts: Path | None) -> Path:
    folder = (cohorts or recipe.home) / part.folder
    if not folder.is_dir():
        raise CdriskError(f"There is no cohort folder {part.folder}. Name the folder that holds it with --cohorts.")
    return folder


def _load(part: CohortPart, sections: dict[str, InputSection], folder: Path, site: Site | None) -> Cohort:
    samples = Samples(folder, part, site or Site())
    if "spectrum" in sections and not (part.group or part.replicates_of):
        raise CdriskError("Spectra are split by isolate: name its column in cohort.replicates_of.")
    for section in sections.values():
        section.expand(samples)
    for covariate in part.covariates:
        samples.column(covariate)
    classes, adverse, y = classify(part, samples.column(part.label))
    replicate_sets = _numbered(samples, part.replicates_of)
    groups = _numbered(samples, part.group) if part.group else replicate_sets
    for what, values in ((part.label, y), (part.group, groups)):
        if pd.Series(values).groupby(replicate_sets).nunique().max() > 1:
            raise CdriskError(f"Replicates of one {part.replicates_of} differ in {what}.")
    labels, wanted = [key(label) for label in samples.column(part.label)], set(map(key, part.judge_on))
    if not wanted <= set(labels):
        raise CdriskError(f"cohort.judge_on names a label that the column {part.label} does not have.")
    judged = np.array([not wanted or label in wanted for label in labels])
    inputs, errors = {}, []
    for name, section in sections.items():
        try:
            inputs[name] = section.load(samples)
        except CdriskError as error:
            errors.append(str(error))
    if errors:
        raise CdriskError("\n".join(errors))
    return Cohort(part, samples, classes, adverse, y, groups, replicate_sets, judged, inputs, samples.sha256())


def classify(part: CohortPart, labels: list[str]) -> tuple[tuple[str, ...], tuple[int, ...], Ints]:
    """The classes, the adverse ones among them, and each label's class."""
    skipped = {"", *map(key, part.leave_out)}
    found = sorted({key(label): label for label in reversed(labels) if key(label) not in skipped}.values())
    members = part.classes or {label: [label] for label in found}
    names = list(members)
    if not 2 <= len(names) <= 100:
        raise CdriskError(f"The column {part.label} gives {len(names)} classes, where 2 to 100 are needed.")
    adverse = [name for name in names if key(name) in map(key, part.adverse)]
    if not adverse or len(adverse) != len(part.adverse) or len(adverse) == len(names):
        raise CdriskError(f"Say in cohort.adverse which class is the worse, among: {', '.join(names)}.")
    if len(names) == 2:
        names.sort(key=adverse.__contains__)
    pairs = [(key(label), names.index(name)) for name in names for label in members[name]]
    class_of = dict(pairs)
    if len(class_of) < len(set(pairs)):
        raise CdriskError("cohort.classes gives one label to two classes.")
    rest = class_of.get("*")
    if rest is None and (unknown := [label for label in found if key(label) not in class_of]):
        raise CdriskError(
            f"The column {part.label} has labels that are in no class: {', '.join(unknown[:8])}. "
            "Add them to cohort.classes or cohort.leave_out."
        )
    y = [UNLABELLED if key(label) in skipped else class_of.get(key(label), rest) for label in labels]
    return tuple(names), tuple(map(names.index, adverse)), np.array(y)


def _numbered(samples: Samples, column: str | None) -> Ints:
    if column is None:
        return np.arange(len(samples.ids))
    values = [key(value) for value in samples.column(column)]
    if "" in values:
        raise CdriskError(f"{samples.where(values.index(''))}: {column} is blank, so the sample has no group.")
    return np.unique(values, return_inverse=True)[1]
