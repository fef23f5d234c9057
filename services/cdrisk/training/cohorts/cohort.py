"""A cohort has samples, their classes and groups, and each input's measurements. Nothing is imputed."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.site import Site
from cdrisk.training.base.arrays import Bools, Ints
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.section import CohortSection
from cdrisk.training.cohorts.table_file import text_key

UNLABELLED = -1


@dataclass(frozen=True)
class Cohort:
    section: CohortSection
    samples: Samples
    classes: tuple[str, ...]
    """If there are two, the adverse one is second."""
    adverse: tuple[int, ...]
    y: Ints
    """It is UNLABELLED where the label is blank or left out."""
    groups: Ints
    replicate_sets: Ints
    """Replicates have the same number here."""
    judged: Bools
    inputs: dict[str, Measurements]
    sha256: str

    @property
    def title(self) -> str:
        return self.section.title or self.samples.folder.resolve().name

    @property
    def labels(self) -> list[str]:
        """They are spelt as in the samples table."""
        return self.samples.column(self.section.label)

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
        """It counts the samples that cannot be tested on, by reason."""
        why_unusable = zip(*(one.why_unusable for one in self.inputs.values()), strict=True)
        reasons = (
            "no label, or one that the recipe leaves out" if y == UNLABELLED else next(filter(None, row), None)
            for y, row in zip(self.y, why_unusable, strict=True)
        )
        return dict(Counter(filter(None, reasons)).most_common())


def read_cohort(
    section: CohortSection, input_sections: dict[str, InputSection], folder: Path, site: Site | None
) -> Cohort:
    samples = Samples(folder, section, site or Site())
    if "spectrum" in input_sections and not (section.group or section.replicates_of):
        raise CdriskError("Spectra are split by isolate: name its column in cohort.replicates_of.")
    for one in input_sections.values():
        one.expand(samples)
    for covariate in section.covariates:
        samples.column(covariate)
    classes, adverse, y = classify(section, samples.column(section.label))
    replicate_sets = _numbered(samples, section.replicates_of)
    groups = _numbered(samples, section.group) if section.group else replicate_sets
    for what, values in ((section.label, y), (section.group, groups)):
        if pd.Series(values).groupby(replicate_sets).nunique().max() > 1:
            raise CdriskError(f"Replicates of one {section.replicates_of} differ in {what}.")
    labels, wanted = [text_key(label) for label in samples.column(section.label)], set(map(text_key, section.judge_on))
    if not wanted <= set(labels):
        raise CdriskError(f"cohort.judge_on names a label that the column {section.label} does not have.")
    judged = np.array([not wanted or label in wanted for label in labels])
    inputs, errors = {}, []
    for name, one in input_sections.items():
        try:
            inputs[name] = one.load(samples)
        except CdriskError as error:
            errors.append(str(error))
    if errors:
        raise CdriskError("\n".join(errors))
    return Cohort(section, samples, classes, adverse, y, groups, replicate_sets, judged, inputs, samples.sha256())


def classify(section: CohortSection, labels: list[str]) -> tuple[tuple[str, ...], tuple[int, ...], Ints]:
    """It gives the classes, the adverse ones among them, and each label's class."""
    skipped = {"", *map(text_key, section.leave_out)}
    found = sorted({text_key(label): label for label in reversed(labels) if text_key(label) not in skipped}.values())
    members = section.classes or {label: [label] for label in found}
    names = list(members)
    if not 2 <= len(names) <= 100:
        raise CdriskError(f"The column {section.label} gives {len(names)} classes, where 2 to 100 are needed.")
    adverse = [name for name in names if text_key(name) in map(text_key, section.adverse)]
    if not adverse or len(adverse) != len(section.adverse) or len(adverse) == len(names):
        raise CdriskError(f"Say in cohort.adverse which class is the worse, among: {', '.join(names)}.")
    if len(names) == 2:
        names.sort(key=adverse.__contains__)
    pairs = [(text_key(label), names.index(name)) for name in names for label in members[name]]
    class_of = dict(pairs)
    if len(class_of) < len(set(pairs)):
        raise CdriskError("cohort.classes gives one label to two classes.")
    rest = class_of.get("*")
    if rest is None and (unknown := [label for label in found if text_key(label) not in class_of]):
        raise CdriskError(
            f"The column {section.label} has labels that are in no class: {', '.join(unknown[:8])}. "
            "Add them to cohort.classes or cohort.leave_out."
        )
    y = [UNLABELLED if text_key(label) in skipped else class_of.get(text_key(label), rest) for label in labels]
    return tuple(names), tuple(map(names.index, adverse)), np.array(y)


def _numbered(samples: Samples, column: str | None) -> Ints:
    if column is None:
        return np.arange(len(samples.ids))
    values = [text_key(value) for value in samples.column(column)]
    if "" in values:
        raise CdriskError(f"{samples.where(values.index(''))}: {column} is blank, so the sample has no group.")
    return np.unique(values, return_inverse=True)[1]
