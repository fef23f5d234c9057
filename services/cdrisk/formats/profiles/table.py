"""What every profile format is read into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Profile
from cdrisk.formats.tables.grid import Grid

UNKNOWN_METHOD = "unknown"
_BLOCK_CELLS = 250_000


@dataclass
class ProfileTable:
    samples: list[str]
    """An empty name is the only sample of a file that does not name it."""
    features: list[str]
    """As the file has them: OTU or ASV ids, or lineages."""
    amounts: Floats
    """Samples by features. In lineages with `|` a clade includes those below it, as `tidy_profile` knows."""
    lineages: list[str] | None = None
    method: str = ""
    reference: str | None = None
    """The digest of the OTU reference that `features` are labels of."""
    problems: dict[int, Refusal] = field(default_factory=dict)
    """Why some samples cannot be used."""
    grid: Grid | None = None
    """Set where each row is a sample, so that other columns may say whose it is."""
    ignored: list[str] = field(default_factory=list)
    """The columns that hold no numbers."""

    def __post_init__(self) -> None:
        if not self.amounts.size:
            raise Refused(Reason.EMPTY, "the profile table has no samples or no taxa")
        unsound = ~((self.amounts >= 0) & (self.amounts < np.inf))
        for sample in np.flatnonzero(unsound.any(axis=1)).tolist():
            message = "an abundance is empty, negative or not a number: write 0 for a taxon that is absent"
            found = f"{self.samples[sample]}: {self.features[unsound[sample].argmax()][-40:]}"[:80]
            self.problems.setdefault(sample, Refusal(reason=Reason.BAD_VALUE, message=message, found=found))

    def profiles(self, by_otu: bool = False) -> Iterator[Profile]:
        """One for each sample, keyed by lineage or, with `by_otu` or without lineages, by feature id."""
        return (profile for profile, _ in self.fingerprinted(by_otu))

    def fingerprinted(self, by_otu: bool) -> Iterator[tuple[Profile, bytes]]:
        """Each profile, and bytes that differ wherever profiles do. An unusable sample's is empty."""
        by_otu = by_otu or self.lineages is None
        given = self.features if by_otu or self.lineages is None else self.lineages
        order = sorted(range(len(given)), key=given.__getitem__)
        firsts = [n for n, column in enumerate(order) if not n or given[column] != given[order[n - 1]]]
        names, reference = [given[order[n]] for n in firsts], self.reference if by_otu else None
        kind = blake2b(ascii((names, self.method, reference)).lower().encode(), digest_size=16).digest()
        empty = Profile(self.method, {}, reference)
        self.amounts[list(self.problems)] = 0
        keys = np.array(names, dtype=object)
        step = _BLOCK_CELLS // len(given) + 1
        for start in range(0, len(self.amounts), step):
            block = self.amounts[start : start + step].take(order, axis=1)
            if len(firsts) < len(order):
                with np.errstate(over="ignore"):
                    block = np.add.reduceat(block, firsts, axis=1)
            places = np.flatnonzero(block != 0)
            taxa, values = keys.take(places % len(names)).tolist(), block.take(places).tolist()
            ends = places.searchsorted(np.arange(1, len(block) + 1) * len(names)).tolist()
            for row, begin, end in zip(block, [0, *ends], ends, strict=False):
                if end - begin > limits.TAXA_PER_PROFILE:
                    message = f"a sample has over {limits.TAXA_PER_PROFILE:,} taxa: collapse it to species"
                    raise Refused(Reason.TOO_LARGE, message)
                abundances = dict(zip(taxa[begin:end], values[begin:end], strict=True))
                yield _like(empty, abundances), kind + row.tobytes()

    def classify(self, taxonomy: Mapping[str, str]) -> None:
        """Raises Refused."""
        folded = {feature.casefold(): lineage for feature, lineage in taxonomy.items()}
        lineages = [taxonomy.get(name, folded.get(name.casefold())) for name in self.features]
        present = np.count_nonzero(self.amounts > 0, axis=0).tolist()
        if missing := [name for n, name in enumerate(self.features) if lineages[n] is None and present[n]]:
            message = (
                f"{len(missing)} of the table's {len(lineages)} features are not in the taxonomy: "
                "give the taxonomy of the same run"
            )
            raise Refused(Reason.MALFORMED, message, found=missing[0])
        self.lineages = [lineage or "unclassified" for lineage in lineages]


def _like(empty: Profile, abundances: dict[str, float]) -> Profile:
    """Skips validation, which would copy each of a large table's numbers to learn that they are floats."""
    profile = object.__new__(Profile)
    for name, value in (("method", empty.method), ("abundances", abundances), ("reference", empty.reference)):
        object.__setattr__(profile, name, value)
    return profile
