"""A microbiome profile as a model's features. Training and serving both come through here."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refused
from cdrisk.contracts.events import Profile
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.contracts.observations import ChartedProfile
from cdrisk.inputs.profile.taxonomy import UNCLASSIFIED, short_lineage, spellings, taxon_at

MOST_READS = 1e18
# Older databases leave C. difficile at its family.
C_DIFFICILE_GENUS, UNRESOLVED_FAMILY = "Clostridioides", "Peptostreptococcaceae_unclassified"


def charted_profile(profile: Profile) -> ChartedProfile:
    """Raises Refused."""
    abundances = profile.abundances
    if not sum(abundances.values()) < MOST_READS or min(abundances.values(), default=0) < 0:
        raise Refused(Reason.BAD_VALUE, "the profile has an abundance that is negative or impossibly large")
    names = "".join(abundances)
    if len(names) > limits.TAXON_CHARACTERS and max(map(len, abundances)) > limits.TAXON_CHARACTERS:
        raise Refused(Reason.TOO_LARGE, f"a taxon's name is over {limits.TAXON_CHARACTERS} characters long")
    if "|" in names:
        abundances = _without_subtotals(abundances)
    name = str if profile.reference else short_lineage
    pooled: dict[str, float] = {}
    for lineage, abundance in abundances.items():
        if abundance:
            key = name(lineage)
            pooled[key] = pooled.get(key, 0.0) + abundance
    return ChartedProfile(profile.method.lower(), pooled, profile.reference)


def _without_subtotals(abundances: dict[str, float]) -> dict[str, float]:
    """In MetaPhlAn's lineages a clade includes those below it. Leave it only what they do not explain."""
    below: dict[str, float] = defaultdict(float)
    for lineage, abundance in abundances.items():
        parent = lineage.rpartition("|")[0]
        while parent and parent not in abundances:
            parent = parent.rpartition("|")[0]
        below[parent] += abundance
    own = {lineage: abundance - below.get(lineage, 0.0) for lineage, abundance in abundances.items()}
    # The tables are rounded, so a sliver is no remainder.
    return {lineage: rest for lineage, rest in own.items() if rest > 1e-3 * abundances[lineage]}


def takes_method(spec: ProfileInput, profile: ChartedProfile) -> bool:
    if profile.reference != spec.reference:
        return False
    methods = spec.methods
    return (
        not methods or profile.method in methods or ("shotgun" in methods and profile.method not in ("16s", "unknown"))
    )


class Shares:
    """Turns tidy profiles into the features that a ProfileInput declares."""

    def __init__(self, spec: ProfileInput) -> None:
        self._spec = spec
        columns = _Columns(spec)
        self._column_of = columns.__getitem__
        self._genus = spec.taxa.index(C_DIFFICILE_GENUS) if C_DIFFICILE_GENUS in spec.taxa else None
        self._family = columns.of_taxon[UNRESOLVED_FAMILY]

    def __call__(self, profiles: Sequence[ChartedProfile]) -> tuple[Floats, dict[int, str]]:
        """A row for each profile, and why some of the rows cannot be used."""
        return self._shares(profiles, self._sums(profiles))

    def both_ways(self, profiles: Sequence[ChartedProfile]) -> tuple[Floats, dict[int, str], dict[int, Floats]]:
        """Also a second row for each profile that may hold C. difficile under its family, with that counted as it."""
        sums = self._sums(profiles)
        table, faults = self._shares(profiles, sums)
        if self._genus is None or not (rows := np.flatnonzero(sums[:, self._family])).size:
            return table, faults, {}
        moved = sums[rows]
        moved[:, self._genus] += moved[:, self._family]
        moved[:, self._family] = 0
        known = moved[:, :-2]
        return table, faults, dict(zip(rows.tolist(), known / known.sum(axis=1, keepdims=True), strict=True))

    def _sums(self, profiles: Sequence[ChartedProfile]) -> Floats:
        width = len(self._spec.taxa) + 2
        each = [profile.abundances for profile in profiles]
        sizes = list(map(len, each))
        cells = np.fromiter(map(self._column_of, chain.from_iterable(each)), np.intp, sum(sizes))
        cells += np.arange(0, len(each) * width, width).repeat(sizes)
        amounts = np.fromiter(chain.from_iterable(map(dict.values, each)), np.float64, len(cells))
        return np.bincount(cells, amounts, len(each) * width).reshape(-1, width).astype(np.float64, copy=False)

    def _shares(self, profiles: Sequence[ChartedProfile], sums: Floats) -> tuple[Floats, dict[int, str]]:
        spec, each = self._spec, [profile.abundances for profile in profiles]
        knowns = sums[:, :-2].sum(axis=1)
        faults = {}
        for row, known in enumerate(knowns.tolist()):
            total = math.fsum(each[row].values())
            if total == 0:
                faults[row] = "the profile is empty"
            elif total < spec.min_reads and _are_counts(each[row].values(), total):
                faults[row] = f"the profile has too few reads: {total:.0f}, where {spec.min_reads} are needed"
            elif known == 0 or known < spec.min_coverage * total:
                faults[row] = (
                    f"too little of the profile is known to the model: {known / total:.0%}, "
                    f"where {spec.min_coverage:.0%} is needed"
                )
        if faults:
            knowns[list(faults)] = np.nan
        return sums[:, :-2] / knowns[:, None], faults


class _Columns(dict[str, int]):
    """Each lineage's column. Two more follow the model's taxa: the unresolved family, and all that it does not know."""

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


def _are_counts(amounts: Collection[float], total: float) -> bool:
    """Whole numbers are reads, unless they add up to 100 as rounded percentages do."""
    return all(amount % 1 == 0 for amount in amounts) and not 99 <= total <= 101
