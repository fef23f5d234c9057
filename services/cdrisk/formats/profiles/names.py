"""Tells taxa and the ids of OTUs from other names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# An id that is computed from the sequence means the same in every run. A numbered OTU does not.
SEQUENCE_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[ACGTN]{50,}", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:\w{0,10}otu|asv|sv|denovo|phylo|seq)[_ .-]?\d+", re.IGNORECASE)
# mOTUs and viral OTUs are made from shotgun reads.
_SHOTGUN_ID = re.compile(r"(?:^|_)[mv]otu", re.IGNORECASE)
_UNASSIGNED = ("-1", "unassigned", "unclassified", "unknown")
_RANKED = re.compile(r"(?:^|[;|] ?)(?:[dkpcofgs]|D_\d)__|^(?:root;)?(?:Bacteria|Archaea)\b[^;|]{0,6}[;|]", re.I)
# Any stool profile names one of these residents of the gut. A panel for pathogens may name the last few.
_GENUS = re.compile(
    r"(?:Bacteroides|Phocaeicola|Parabacteroides|Prevotella|Alistipes|Faecalibacterium|Blautia|Roseburia"
    r"|Ruminococcus|Eubacterium|Bifidobacterium|Akkermansia|Veillonella|Lactobacillus|Lachnospiraceae"
    r"|Enterobacteriaceae|Enterococcus)(?![a-z])",
    re.IGNORECASE,
)


def is_feature_id(name: str) -> bool:
    return bool(_NUMBERED.fullmatch(name) or SEQUENCE_ID.fullmatch(name))


def are_feature_ids(names: Sequence[str]) -> bool:
    return 2 * sum(map(is_feature_id, names)) > len(names)


def are_amplicons(features: Sequence[str], lineages: Sequence[str]) -> bool:
    """Tells whether the features are OTUs or ASVs.

    Plain numbers may be NCBI's ids in a shotgun table. Those have a lineage each, where many OTUs share one.
    """
    sharing = Counter(lineages)
    shown = (
        sharing[lineage] > 1 if name.isdecimal() else is_feature_id(name) and not _SHOTGUN_ID.search(name)
        for name, lineage in zip(features, lineages, strict=True)
    )
    return 2 * sum(shown) > len(features)


def is_taxon(name: str) -> bool:
    """Tells whether a row that starts with this name holds reads, and so is no header."""
    return name.lower() in _UNASSIGNED or are_taxa([name])


def are_taxa(names: Iterable[str]) -> bool:
    return any(_RANKED.search(name) or _GENUS.match(name) for name in names)
