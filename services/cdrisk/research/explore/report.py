"""This runs the sections of the report in order, and saves the page and its tables."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib import rc_context

from cdrisk.formats.tables.risk_csv import as_text
from cdrisk.research.explore import features, overview
from cdrisk.research.explore.frames import CohortFrames
from cdrisk.research.explore.parts import CsvTable, LeftOut
from cdrisk.research.explore.plots import STYLE
from cdrisk.training.base.progress import Progress
from cdrisk.training.cards.page import Block, Heading, Text, page

PAGE, TABLES = "report.html", "tables"
SECTIONS = {
    "What could flatter a model": overview.cautions_found,
    "The cohort": overview.cohort,
    "Diversity within samples": overview.alpha_diversity,
    "Differences between profiles": overview.beta_diversity,
    "Taxa that differ": features.differential_abundance,
    "Markers that differ": features.markers,
    "Principal components of the markers": overview.marker_components,
    "Taxa and markers": features.taxa_with_markers,
    "Networks of taxa": features.taxon_networks,
}


@dataclass(frozen=True)
class Report:
    html: bytes
    tables: dict[str, pd.DataFrame]

    def save(self, folder: Path) -> None:
        (folder / TABLES).mkdir(parents=True, exist_ok=True)
        for stale in (folder / TABLES).glob("*.csv"):
            stale.unlink()
        (folder / PAGE).write_bytes(self.html)
        for name, table in self.tables.items():
            safe = table.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).rename(columns=as_text)
            safe.to_csv(folder / TABLES / f"{name}.csv", index=False, float_format="%.10g")


def explore(frames: CohortFrames, progress: Progress) -> Report:
    blocks: list[Block] = []
    tables = {}
    with rc_context(STYLE), progress("Exploring", len(SECTIONS)) as advance:
        for title, section in SECTIONS.items():
            blocks.append(Heading(title))
            try:
                for part in section(frames):
                    if isinstance(part, CsvTable):
                        tables[part.name] = part.table
                    else:
                        blocks.append(part)
            except LeftOut as why:
                blocks.append(Text(f"Left out: {why}."))
            advance(1)
        label = frames.cohort.section.label
        subtitle = f"{len(frames.rows):,} samples by {label}, for {frames.recipe.name}. For research use."
        return Report(page(frames.cohort.title, subtitle, blocks), tables)
