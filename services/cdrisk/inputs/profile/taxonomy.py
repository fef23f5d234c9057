"""One name for a taxon, however a pipeline or its database spells it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cdrisk.inputs.profile.renamed_taxa import HIGHER_TAXA, MISPLACED, RENAMED, RENAMED_SPECIES, SPLIT_FROM

UNCLASSIFIED = "unclassified"

_RANKS = "kpcofgs"
_POOL_OF = {name.lower(): pool for name, pool in RENAMED.items()}
_PREFIX = re.compile(r"(?:([a-z])|D_(\d+))__?", re.IGNORECASE)
_NOISE = re.compile(r"\(\d+(?:\.\d+)?\)$|[\[\]\"']")
# NCBI has these between the usual ranks, where they would shift every name after them.
_UNRANKED = re.compile(r"(?i:root)|cellular.organisms|[A-Z][a-z]+ati|(?:Terrabacteria|FCB|PVC|\w+/\w+).group")
_NAMELESS = re.compile(
    r"^(?:na|nan|-1|other|unknown|unassigned|uncultured|unidentified|unclassified|metagenome|root|[cofg]gb\d+)?$"
    r"|^(?:unclassified|uncultured|unknown)_|_(?:unclassified|noname)$|incertae_sedis",
    re.IGNORECASE,
)
# SILVA and GTDB give a code, such as CAG-41, to a group that other databases leave at the rank above.
_PLACEHOLDER = re.compile(r"^(?![A-Z][a-z]{2})|-[A-Z]?\d|^Family_|_group$")
_BARE_GROUP = re.compile(r"unclassified_(\w+)|(\w+?)_(?:unclassified|noname)", re.IGNORECASE)
# GTDB adds letters to each part of a taxon that it splits. Greengenes2 and SILVA add a number.
_SUFFIX = re.compile(r"_(?:\d+|[A-Z]{1,2})$")
_BINOMIAL = re.compile(
    r"(?P<genus>(?P<plain>[A-Z][a-z]+)(?:_[A-Z]{1,2})?(?:_\d+)?)_(?!sensu_|incertae_|ge$)"
    r"(?P<epithet>[a-z]{2,}|sp\d+|SGB\d+)(?P<rest>[_.].*)?(?<!_group)"
)
_SPECIES_SUFFIX = re.compile(r"(?:_[A-Z]{1,2})?(?:_\d{5,6})?")
_NO_EPITHETS = ("sp", "bacterium", "phage")
_ENDINGS = {
    "f": ("aceae",),
    "o": ("ales",),
    "c": ("Clostridia", "Bacilli", "Bacteroidia", "proteobacteria", "Negativicutes"),
    "p": ("Firmicutes", "Bacteroidetes", "Proteobacteria", "Actinobacteria", "ota"),
    "k": ("Bacteria", "Archaea"),
}
_GENERA_THAT_END_AS_PHYLA = ("Massilimicrobiota",)
# The family is pooled as one genus. Charts written by cdrisk 0.2 may hold the others as phyla.
_GENUS_AT_ANY_RANK = ("Enterobacteriaceae", *_GENERA_THAT_END_AS_PHYLA)


@lru_cache(maxsize=200_000)
def short_lineage(lineage: str) -> str:
    """Gives the deepest named rank, as `f__X`, `g__X` or `g__X;s__X_y`. It reads back as itself."""
    ranks = _named_ranks(lineage)
    if species := ranks.pop("s", None):
        if "g" in ranks and species.lower().startswith(f"{ranks['g'].lower()}_"):
            species = ranks["g"] + species[len(ranks["g"]) :]
        elif species[0].islower():
            # A bare epithet names nothing, but `butyrate_producing_bacterium_SS3_4` is a whole name.
            species = f"{ranks['g']}_{species}" if "g" in ranks else species if species.count("_") > 1 else None
        elif not ranks and (binomial := _BINOMIAL.fullmatch(species)):
            ranks["g"] = binomial["genus"]
    if genus := MISPLACED.get((_pooled(ranks.get("f", "")), ranks.get("g", ""))):
        ranks["g"] = genus
    named = [rank for rank, name in ranks.items() if not _PLACEHOLDER.search(_pooled(name))]
    deepest = max(named or ranks, key=_RANKS.index, default=None)
    parts = [f"{deepest}__{ranks[deepest]}"] if deepest else []
    return ";".join([*parts, f"s__{species}"] if species else parts) or UNCLASSIFIED


@lru_cache(maxsize=200_000)
def taxon_at(level: str, lineage: str) -> str:
    """Names the feature that a lineage counts towards, at `genus`, `species` or `otu` level."""
    if level == "otu":
        return lineage
    ranks = {part[0]: part[3:] for part in short_lineage(lineage).split(";") if "__" in part}
    species = ranks.pop("s", "")
    binomial = _BINOMIAL.fullmatch(species)
    if level == "species":
        # What follows `sp` or a strain's species tells it from others, and is no database's suffix.
        if binomial and binomial["epithet"] not in _NO_EPITHETS and _SPECIES_SUFFIX.fullmatch(binomial["rest"] or ""):
            return _pooled_species(binomial)
        return species or UNCLASSIFIED
    if binomial and (species := _pooled_species(binomial)) in RENAMED:
        ranks = {"g": species}
    if not ranks:
        return UNCLASSIFIED
    [(rank, name)] = ranks.items()
    name = _pooled(name)
    is_genus = rank == "g" and name not in HIGHER_TAXA and not _higher_taxon(name)
    return name if is_genus or name in _GENUS_AT_ANY_RANK else f"{name}_{UNCLASSIFIED}"


def spellings(lineage: str) -> Iterator[str]:
    """Gives the names of a lineage's deepest ranks as its database has them, and without their last suffix."""
    for part in reversed(short_lineage(lineage).split(";")):
        ending = "" if part[0] in "gs" else f"_{UNCLASSIFIED}"
        yield from (name + ending for name in (part[3:], _SUFFIX.sub("", part[3:])))


def _pooled(name: str) -> str:
    """Suffixes go one at a time, since `Ruminococcus_B` is no *Ruminococcus*."""
    while (key := re.sub("[-./]", "_", name).lower()) not in _POOL_OF and _SUFFIX.search(name):
        name = _SUFFIX.sub("", name)
    if key in _POOL_OF:
        return _POOL_OF[key]
    name = _higher_taxon(name) or name
    return RENAMED.get(name, name)


def _pooled_species(binomial: re.Match[str]) -> str:
    genus, epithet = binomial["plain"], binomial["epithet"]
    return RENAMED_SPECIES.get(f"{genus}_{epithet}", f"{SPLIT_FROM.get(genus, genus)}_{epithet}")


def _higher_taxon(name: str) -> str | None:
    """Finds the family or higher taxon that a name such as `Lachnospiraceae_UCG-004` is made from."""
    return next((word for word in re.findall("[A-Z][a-z]+", name) if _rank_by_ending(word) != "g"), None)


def _rank_by_ending(name: str) -> str:
    if name in _GENERA_THAT_END_AS_PHYLA:
        return "g"
    return next((rank for rank, endings in _ENDINGS.items() if name.endswith(endings)), "g")


def _named_ranks(lineage: str) -> dict[str, str]:
    parts = [part.strip() for part in re.split("[;|]", lineage.strip().rstrip(";"))]
    parts = [part for part in parts if not _UNRANKED.fullmatch(part)]
    ranks: dict[str, str] = {}
    for depth, part in enumerate(parts):
        prefix = _PREFIX.match(part)
        name = "_".join(_NOISE.sub("", part[prefix.end() :] if prefix else part).split()).strip("_")
        if name.isupper() and name.replace("_", "").isalpha():
            name = name.capitalize()
        if prefix and prefix[1]:
            rank = prefix[1].lower().replace("d", "k")
        elif prefix or len(parts) >= 6 or parts[0].partition("(")[0].capitalize() in _ENDINGS["k"]:
            position = int(prefix[2]) if prefix else depth
            rank = _RANKS[position : position + 1]
        else:
            rank, name = _rank_of_bare(name)
        # Charts written by cdrisk 0.2 hold GTDB's bare species as genera.
        if rank == "g" and len(parts) == 1 and _BINOMIAL.fullmatch(name):
            rank = "s"
        if _NAMELESS.search(name):
            if higher := _higher_taxon(name):
                ranks.setdefault(_rank_by_ending(higher), higher)
        elif rank and rank in _RANKS:
            ranks[rank] = name if rank == "s" else name[0].upper() + name[1:]
    return ranks


def _rank_of_bare(name: str) -> tuple[str, str]:
    """A name outside a whole lineage shows its rank only by its form."""
    if name.islower() or name.isupper():
        name = name.capitalize()
    if group := _BARE_GROUP.fullmatch(name):
        name = group[1] or group[2]
    elif _BINOMIAL.fullmatch(name):
        return "s", name
    return _rank_by_ending(name), name
