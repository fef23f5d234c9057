"""What every profile format is read into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from cdrisk.contracts import limits
from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.observations import ChartedProfile
from cdrisk.formats.tables.grid import Grid
from cdrisk.inputs.profile.charting import charted_profiles, pooled

UNKNOWN_METHOD = "unknown"
_BLOCK_CELLS = 1_000_000


@dataclass
class ProfileTable:
    samples: list[str]
    """An empty name is the only sample of a file that does not name it."""
    features: list[str]
    """As the file has them: OTU or ASV ids, or lineages."""
    amounts: Floats
    """Samples by features. In lineages with `|` a clade includes those below it, as `charted_profiles` knows."""
    lineages: list[str] | None = None
    method: str = ""
    reference: str | None = None
    """The digest of the OTU reference that `features` are labels of."""
    refusals: dict[int, Refusal] = field(default_factory=dict)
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
            self.refusals.setdefault(sample, Refusal(reason=Reason.BAD_VALUE, message=message, found=found))

    def profiles(self, by_otu: bool = False) -> Iterator[tuple[ChartedProfile | Refusal, bytes]]:
        """Gives each sample's profile, and bytes that differ wherever profiles do. An unusable sample's is empty.

        Its taxa are the lineages or, with `by_otu` or without lineages, the feature ids.
        """
        given = self.features if by_otu or self.lineages is None else self.lineages
        reference = self.reference if given is self.features else None
        kind = blake2b(ascii((sorted(set(given)), self.method, reference)).lower().encode(), digest_size=16).digest()
        self.amounts[list(self.refusals)] = 0
        step = _BLOCK_CELLS // len(given) + 1
        for start in range(0, len(self.amounts), step):
            names, block = pooled(given, self.amounts[start : start + step])
            if np.count_nonzero(block, axis=1).max() > limits.TAXA_PER_PROFILE:
                message = f"a sample has over {limits.TAXA_PER_PROFILE:,} taxa: collapse it to species"
                raise Refused(Reason.TOO_LARGE, message)
            fingerprints = (kind + row.tobytes() for row in block)
            yield from zip(charted_profiles(self.method, names, block, reference), fingerprints, strict=True)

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
