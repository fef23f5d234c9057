"""This presents a cohort's labelled samples as data frames, all indexed by the sample's row in the cohort."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cdrisk.contracts.errors import CdriskError
from cdrisk.training.cohorts.cohort import UNLABELLED, Cohort
from cdrisk.training.cohorts.inputs.context import Facts
from cdrisk.training.cohorts.inputs.markers import Markers
from cdrisk.training.cohorts.inputs.profile import Profiles
from cdrisk.training.cohorts.table_file import spelt_alike, text_key
from cdrisk.training.recipes.recipe import Recipe

MAX_LABELS = 6
MAX_PER_PATIENT = 30
_BATCH_WORDS = re.compile(
    r"\b(?:arm|batch|cent(?:er|re)|(?:sub)?cohort|country|date|hospital|instrument|kit|lab|lane|month|operator"
    r"|plate|platform|run|site|study|year)(?: +(?:id|name|no|number|code))? *$|^(?:batch|date|year)\b"
)


def words(column: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", column).lower()


@dataclass(frozen=True)
class CohortFrames:
    recipe: Recipe
    cohort: Cohort

    @cached_property
    def rows(self) -> pd.Index:
        return pd.Index(np.flatnonzero(self.cohort.y != UNLABELLED))

    @cached_property
    def ids(self) -> pd.Series:
        return pd.Series(self.cohort.samples.ids, name="sample")[self.rows]

    @cached_property
    def classes(self) -> pd.Series:
        return pd.Series(np.array(self.cohort.classes)[self.cohort.y[self.rows]], self.rows)

    @cached_property
    def is_adverse(self) -> pd.Series:
        return pd.Series(np.isin(self.cohort.y[self.rows], self.cohort.adverse), self.rows)

    @cached_property
    def groups(self) -> pd.Series:
        """The groups are the cohort's own labels, or its classes if there are too many labels."""
        labels = _one_spelling(pd.Series(self.cohort.labels)[self.rows])
        groups = labels if labels.nunique() <= MAX_LABELS else self.classes
        if groups.nunique() < 2 or self.is_adverse.nunique() < 2:
            raise CdriskError(
                f"The column {self.cohort.section.label} needs samples of the adverse class and of another."
            )
        return groups.rename("group")

    @cached_property
    def case(self) -> str:
        """The other groups are compared with this one."""
        return str(self.groups[self.is_adverse].mode()[0])

    @cached_property
    def splits(self) -> pd.Series:
        """Samples that have the same number here are never on both sides of a split."""
        return pd.Series(self.cohort.groups)[self.rows]

    @cached_property
    def is_split_by_batch(self) -> bool:
        """It is true if the recipe's groups are studies or sites rather than patients."""
        is_named_so = _BATCH_WORDS.search(words(self.cohort.section.group or ""))
        return bool(is_named_so or len(self.rows) > MAX_PER_PATIENT * self.splits.nunique())

    @cached_property
    def patients(self) -> pd.Series:
        return pd.Series(self.cohort.replicate_sets)[self.rows] if self.is_split_by_batch else self.splits

    def independent(self, rows: pd.Index) -> pd.Index:
        """It keeps the first row of each patient and group, because every test here assumes independent samples."""
        return rows[~pd.concat([self.patients[rows], self.groups[rows]], axis=1).duplicated()]

    @cached_property
    def columns(self) -> pd.DataFrame:
        """These are the other columns of the samples table. A column is numeric if all its values are numbers."""
        section, samples = self.cohort.section, self.cohort.samples
        table = samples.frame.loc[self.rows]
        own = {text_key(name) for name in (section.id, section.label, section.replicates_of) if name}
        typed = {name: _typed(table[name], samples.amounts(name)) for name in table if text_key(name) not in own}
        return pd.DataFrame(typed, self.rows)

    @cached_property
    def batches(self) -> list[str]:
        """These columns say where or when a sample was made."""
        named = [one.time for one in self.recipe.validation] + [self.is_split_by_batch and self.cohort.section.group]
        keys = {text_key(name) for name in named if name}
        return [name for name in self.columns if text_key(name) in keys or _BATCH_WORDS.search(words(name))]

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """These are the recipe's covariates and the batch columns."""
        keys = set(map(text_key, [*self.cohort.section.covariates, *self.batches]))
        table = self.columns[[name for name in self.columns if text_key(name) in keys]]
        # A run's number is a name and not an amount.
        coded = [name for name in table if name in self.batches and table[name].nunique() <= len(table) / 5]
        return table.astype(dict.fromkeys(coded, "category"))

    def covariates_for(self, rows: pd.Index) -> pd.DataFrame:
        """It keeps the covariates that these samples can be adjusted for."""
        table = self.covariates.loc[rows]
        levels = table.select_dtypes(exclude="number").nunique().reindex(table.columns, fill_value=0)
        return table.loc[:, (table.nunique() > 1) & (table.notna().mean() >= 0.5) & (levels <= len(rows) / 3)]

    def unused_covariates(self, rows: pd.Index) -> str:
        unused = ", ".join(self.covariates.columns.difference(self.covariates_for(rows).columns))
        return unused and f" Not used, being constant, mostly blank or of too many levels: {unused}."

    @cached_property
    def abundances(self) -> pd.DataFrame | None:
        """It has only the samples whose profile a model could use."""
        profiles = self.cohort.inputs.get("profile")
        if not isinstance(profiles, Profiles):
            return None
        table = profiles.counts.loc[[row for row in self.rows if not profiles.why_unusable[row]]]
        return table.loc[:, table.any()]

    @cached_property
    def markers(self) -> pd.DataFrame | None:
        """It has the lab values and the features of spectra, with NaN for a gap."""
        parts = []
        for one in self.cohort.inputs.values():
            if isinstance(one, Markers):
                parts.append(one.values)
            elif not isinstance(one, Profiles | Facts):
                specs = one.declare(self.rows.to_numpy(), self.cohort.y[self.rows])
                parts.append(pd.DataFrame(one.matrix(specs), columns=[f.name for f in one.features(specs)]))
        return pd.concat(parts, axis=1).loc[self.rows] if parts else None


def _one_spelling(text: pd.Series) -> pd.Series:
    return pd.Series(spelt_alike(text), text.index)


def _typed(text: pd.Series, amounts: list[float]) -> pd.Series:
    given, numbers = text != "", pd.Series(amounts).loc[text.index]
    return (numbers if np.isfinite(numbers[given]).all() else _one_spelling(text)).where(given)
