"""Reads the reports of Kraken 1 and 2 and KrakenUniq, and those that Bracken writes in their layout."""

import re

import numpy as np

from cdrisk.contracts.errors import Reason, Refused
from cdrisk.formats.profiles.table import ProfileTable
from cdrisk.formats.tables.sheets import Sheet

# A row has the percent, the clade's reads, its own reads, any figures on k-mers, rank and id, and an indented name.
# Kraken writes a letter for the rank and then the id. KrakenUniq writes the id and then the rank in words.
_ROW = re.compile(
    r" *[\d.e+-]+\t\d+\t(?P<reads>\d{1,15})\t(?:(?:[\d.e+-]+|NA|-?nan)\t){0,6}"
    r"(?:(?P<letter>[A-Z]\d*|-)\t\d+|\d+\t(?P<word>[a-z][a-z ]*))\t(?P<indent> *+)(?P<name>.+)"
)
_WORDS = ("domain", "phylum", "class", "order", "family", "genus", "species")
_RANKS = {name: word[0] for word in _WORDS for name in (word, word[0].upper())} | {"superkingdom": "d"}


def is_report(sheet: Sheet) -> bool:
    return any(_ROW.fullmatch(record) for record in sheet.head[:10])


def read_report(sheet: Sheet) -> ProfileTable:
    """Takes each taxon's own reads, so that none is counted again in the clades above it."""
    lineages: list[str] = []
    reads, size = [], 0
    above: list[tuple[int, dict[str, str]]] = [(-1, {})]
    for line, record in zip(*sheet.whole, strict=True):
        if not (row := _ROW.fullmatch(record)):
            if not lineages and not record.lstrip()[:1].isdigit():
                continue
            raise Refused(Reason.MALFORMED, "this is not a row of a Kraken report", where=f"line {line}")
        depth = len(row["indent"])
        while above[-1][0] >= depth:
            above.pop()
        ranks = above[-1][1]
        if rank := _RANKS.get(row["letter"] or row["word"]):
            ranks = ranks | {rank: row["name"].strip()[:100]}
        above.append((depth, ranks))
        lineages.append(";".join(f"{rank}__{name}" for rank, name in ranks.items()) or "unclassified")
        # Each row repeats the names above it.
        sheet.allowance.check("unpacked", size := size + len(lineages[-1]))
        reads.append(float(row["reads"]))
    return ProfileTable([""], lineages, np.array([reads]), lineages, "kraken")
