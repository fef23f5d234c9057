"""A reference is a clustering that new sequences are fitted to. Its digest covers all that decides a fit."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cdrisk.contracts.errors import CdriskError
from cdrisk.research.otu.distances import Indices
from cdrisk.research.otu.files import read_fasta, read_list, write_fasta, write_list
from cdrisk.research.otu.optimise import Tally

LIST, SUMMARY, SEQUENCES = "otus.list", "reference.json", "reference.fasta"


@dataclass(frozen=True)
class Reference:
    otu_of: dict[str, str]
    """It is sorted by the names of the sequences."""
    sequences: list[str]
    """It is empty if only distances were given."""
    cutoff: float
    tally: Tally

    @cached_property
    def otus(self) -> list[str]:
        return sorted(set(self.otu_of.values()))

    @cached_property
    def columns(self) -> Indices:
        """It gives the place in `otus` of each sequence's OTU."""
        return np.searchsorted(self.otus, list(self.otu_of.values())).astype(np.int32)

    @cached_property
    def digest(self) -> str:
        content = json.dumps([self.otu_of, self.sequences, self.cutoff, self.tally])
        return "ref-" + hashlib.sha256(content.encode()).hexdigest()[:16]

    def save(self, folder: Path) -> None:
        summary = {"digest": self.digest, "cutoff": self.cutoff, "pairs": self.tally._asdict()}
        (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        write_list(folder / LIST, self.digest, self.otu_of, self.otus)
        if self.sequences:
            write_fasta(folder / SEQUENCES, list(self.otu_of), self.sequences)

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        if not (folder / SUMMARY).is_file():
            raise CdriskError(f"{folder} has no {SUMMARY}. Give the folder that `cdrisk otu cluster` wrote")
        changed = CdriskError(
            f"{folder} no longer matches its digest, so its OTUs are not those that a model knows. "
            f"Restore {LIST}, {SUMMARY} and {SEQUENCES} from a copy"
        )
        _, members = read_list(folder / LIST)
        otu_of = dict(sorted((name, otu) for otu, names in members.items() for name in names))
        fasta = read_fasta(folder / SEQUENCES) if (folder / SEQUENCES).exists() else None
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            sequences = [fasta[name] for name in otu_of] if fasta else []
            reference = cls(otu_of, sequences, summary["cutoff"], Tally(**summary["pairs"]))
            if reference.digest == summary["digest"]:
                return reference
        except (KeyError, TypeError, ValueError):
            raise changed from None
        raise changed
