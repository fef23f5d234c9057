"""A microbiome profile as a model's features. Training and serving both come through here."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.contracts.observations import ChartedProfile
from cdrisk.inputs.profile.taxonomy import UNCLASSIFIED, spellings, taxon_at

# Older databases leave C. difficile at its family.
C_DIFFICILE_GENUS, UNRESOLVED_FAMILY = "Clostridioides", "Peptostreptococcaceae_unclassified"


def takes_method(spec: ProfileInput, profile: ChartedProfile) -> bool:
    if profile.reference != spec.reference:
        return False
    methods = spec.methods
    return (
        not methods or profile.method in methods or ("shotgun" in methods and profile.method not in ("16s", "unknown"))
    )


class Shares:
    """Turns charted profiles into the features that a ProfileInput declares."""

    def __init__(self, spec: ProfileInput) -> None:
        self._spec = spec
        columns = _Columns(spec)
        self._column_of = columns.__getitem__
        self._genus = spec.taxa.index(C_DIFFICILE_GENUS) if C_DIFFICILE_GENUS in spec.taxa else None
        self._family = columns.of_taxon[UNRESOLVED_FAMILY]

    def __call__(self, profiles: Sequence[ChartedProfile]) -> tuple[Floats, dict[int, str]]:
        """Gives a row for each profile, and says why some of the rows cannot be used."""
        return self._shares(profiles, self._sums(profiles))

    def both_ways(self, profiles: Sequence[ChartedProfile]) -> tuple[Floats, dict[int, str], dict[int, Floats]]:
        """Adds a second row for each profile that may hold C. difficile under its family, counting the family as it."""
        sums = self._sums(profiles)
        table, reasons = self._shares(profiles, sums)
        if self._genus is None or not (rows := np.flatnonzero(sums[:, self._family])).size:
            return table, reasons, {}
        moved = sums[rows]
        moved[:, self._genus] += moved[:, self._family]
        moved[:, self._family] = 0
        known = moved[:, :-2]
        return table, reasons, dict(zip(rows.tolist(), known / known.sum(axis=1, keepdims=True), strict=True))

    def _sums(self, profiles: Sequence[ChartedProfile]) -> Floats:
        width = len(self._spec.taxa) + 2
        taxa = [profile.taxa for profile in profiles]
        amounts = np.frombuffer(b"".join([profile.amounts for profile in profiles]))
        cells = np.fromiter(map(self._column_of, chain.from_iterable(taxa)), np.intp, len(amounts))
        cells += np.arange(0, len(taxa) * width, width).repeat(list(map(len, taxa)))
        return np.bincount(cells, amounts, len(taxa) * width).reshape(-1, width).astype(np.float64, copy=False)

    def _shares(self, profiles: Sequence[ChartedProfile], sums: Floats) -> tuple[Floats, dict[int, str]]:
        spec, reasons = self._spec, {}
        knowns = sums[:, :-2].sum(axis=1)
        for row, (known, total) in enumerate(zip(knowns.tolist(), sums.sum(axis=1).tolist(), strict=True)):
            if total == 0:
                reasons[row] = "the profile is empty"
            elif total < spec.min_reads and _are_counts(profiles[row], total):
                reasons[row] = f"the profile has too few reads: {total:.0f}, where {spec.min_reads} are needed"
            elif known == 0 or known < spec.min_coverage * total:
                reasons[row] = (
                    f"too little of the profile is known to the model: {known / total:.0%}, "
                    f"where {spec.min_coverage:.0%} is needed"
                )
        if reasons:
            knowns[list(reasons)] = np.nan
        return sums[:, :-2] / knowns[:, None], reasons


class _Columns(dict[str, int]):
    """Maps lineages to columns. Two follow the model's taxa: the unresolved family, and all that is unknown."""

    def __init__(self, spec: ProfileInput) -> None:
        self._level = spec.level
        self.of_taxon = {taxon: column for column, taxon in enumerate(spec.taxa)}
        # A model that was trained before two names were pooled still gets each under its own.
        self._unpooled = {}
        for column, taxon in enumerate(spec.taxa):
            pooled = taxon_at(spec.level, f"s__{taxon}" if spec.level == "species" else taxon)
            if pooled not in (taxon, UNCLASSIFIED):
                self._unpooled[taxon] = column
                self.of_taxon.setdefault(pooled, column)
        # A model that learnt from an older database knows C. difficile only within its family.
        self.of_taxon.setdefault(C_DIFFICILE_GENUS, self.of_taxon.setdefault(UNRESOLVED_FAMILY, len(spec.taxa)))
        self._unknown = len(spec.taxa) + 1

    def __missing__(self, lineage: str) -> int:
        column = self.of_taxon.get(taxon_at(self._level, lineage), self._unknown)
        if self._unpooled:
            column = next((self._unpooled[name] for name in spellings(lineage) if name in self._unpooled), column)
        if len(self) < limits.TAXA_PER_PROFILE:
            self[lineage] = column
        return column


def _are_counts(profile: ChartedProfile, total: float) -> bool:
    """Whole numbers are reads, unless they add up to 100 as rounded percentages do."""
    return not (99 <= total <= 101 or (np.frombuffer(profile.amounts) % 1).any())
