"""Stool profiles come from any file that `cdrisk score` reads."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError, Refusal, Refused
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.contracts.observations import ChartedProfile
from cdrisk.formats.profiles.lineages import read_lineages
from cdrisk.formats.profiles.load import read_profile_table
from cdrisk.formats.profiles.table import UNKNOWN_METHOD
from cdrisk.inputs.profile.shares import Shares, takes_method
from cdrisk.inputs.profile.taxonomy import UNCLASSIFIED, taxon_at
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.dataset import Feature
from cdrisk.training.cohorts.input_kind import InputSection, Measurements
from cdrisk.training.cohorts.samples import Samples
from cdrisk.training.cohorts.table_file import reading


class ProfileSection(InputSection):
    kind = "profile"

    file: str
    taxonomy: str | None = None
    method: str | None = Field(default=None, description="Where the file does not show it.")
    level: Literal["genus", "species", "otu"] = "genus"
    reference: str | None = Field(default=None, description="A name for OTUs that another tool made.")
    methods: list[str] | None = Field(default=None, description="Served. Default: the cohort's. `[]`: any.")
    min_prevalence: float = Field(default=0.05, ge=0, le=1, description="Rarer taxa are not features.")
    min_coverage: float = Field(default=0.5, ge=0, le=1)
    min_reads: int = Field(default=500, ge=0)
    hours: float = Field(default=48, ge=0)

    def load(self, samples: Samples) -> "Profiles":
        lineages = None
        if self.taxonomy:
            with reading(self.taxonomy):
                lineages = read_lineages(samples.source(self.taxonomy))
        with reading(self.file):
            table = read_profile_table(samples.source(self.file), lineages, self.method)
            table.reference = table.reference or self.reference
            if self.level == "otu" and not table.reference:
                raise CdriskError(f"{self.file} names no OTU reference. Make it with `cdrisk otu cluster`.")
            if self.level != "otu" and table.lineages is None:
                raise CdriskError(f'{self.file} has OTUs but no taxa. Give its `taxonomy`, or level = "otu".')
            found = {}
            for sample, (profile, _) in zip(table.samples, table.profiles(self.level == "otu"), strict=True):
                if isinstance(profile, Refusal):
                    raise Refused(profile.reason, profile.message)
                found[sample] = profile
        if table.method == UNKNOWN_METHOD:
            raise CdriskError(
                f'{self.file} does not show how it was made. Give a `method`, such as "16s" or "shotgun".'
            )
        if len(found) < len(table.samples):
            raise CdriskError(f"{self.file} has two profiles of one sample. Keep one of them.")
        return Profiles(self, samples.join(self.file, found))


class Profiles(Measurements):
    def __init__(self, section: ProfileSection, profiles: list[ChartedProfile | None]) -> None:
        self.section, self.profiles = section, profiles
        self._last: tuple[AnyInput, Floats] | None = None
        every = self._spec(tuple(filter(self._is_nameable, self.counts.columns)))
        self.why_unusable = _why_unusable(every, profiles) if every.taxa else ["no taxa"] * len(profiles)

    @cached_property
    def counts(self) -> pd.DataFrame:
        """It has samples by taxa at the recipe's level, in the file's own unit. A missing profile is all zeros."""
        rows = []
        for profile in self.profiles:
            row: dict[str, float] = {}
            for lineage, abundance in profile.abundances.items() if profile else ():
                taxon = taxon_at(self.section.level, lineage)
                row[taxon] = row.get(taxon, 0) + abundance
            rows.append(row)
        return pd.DataFrame(rows, dtype=float).fillna(0).sort_index(axis=1).copy()

    def declare(self, rows: Ints, y: Ints) -> list[AnyInput]:
        prevalence = (self.counts.to_numpy()[rows] > 0).mean(axis=0)
        # If `min_prevalence` is 0, every fold keeps all taxa and so shares one matrix.
        common = self.counts.columns[prevalence >= self.section.min_prevalence]
        if not (taxa := tuple(filter(self._is_nameable, common))):
            raise CdriskError("No taxon is common enough to learn from. Lower inputs.profile.min_prevalence.")
        return [self._spec(taxa)]

    def matrix(self, specs: Sequence[AnyInput]) -> Floats:
        [spec] = specs
        assert isinstance(spec, ProfileInput)
        if self._last is None or self._last[0] != spec:
            x = np.full((len(self.profiles), len(spec.taxa)), np.nan)
            taken = {row: one for row, one in enumerate(self.profiles) if one and takes_method(spec, one)}
            x[list(taken)] = Shares(spec)(list(taken.values()))[0]
            self._last = spec, x
        return self._last[1]

    def features(self, specs: Sequence[AnyInput]) -> list[Feature]:
        return [Feature(taxon, "profile", "share") for taxon in specs[0].features]

    def _is_nameable(self, taxon: str) -> bool:
        """A taxon can be a feature only if its name means the same in every profile."""
        return taxon.startswith("Otu") if self.section.level == "otu" else taxon != UNCLASSIFIED

    def _spec(self, taxa: tuple[str, ...]) -> ProfileInput:
        section, present = self.section, [profile for profile in self.profiles if profile]
        methods = Counter(profile.method for profile in present) if section.methods is None else section.methods
        return ProfileInput(
            level=section.level,
            taxa=taxa,
            methods=tuple(method.lower() for method in methods),
            reference=present[0].reference,
            min_coverage=section.min_coverage,
            min_reads=section.min_reads,
            hours_before=section.hours,
            hours_after=section.hours,
        )


def _why_unusable(spec: ProfileInput, profiles: list[ChartedProfile | None]) -> list[str | None]:
    present = {row: profile for row, profile in enumerate(profiles) if profile}
    unusable = Shares(spec)(list(present.values()))[1]
    reasons: list[str | None] = ["no profile"] * len(profiles)
    for n, row in enumerate(present):
        reasons[row] = f"an unfit profile ({unusable[n].partition(':')[0]})" if n in unusable else None
    return reasons


SECTION = ProfileSection
