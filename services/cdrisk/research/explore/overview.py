"""These sections of the report cover the whole cohort: its cautions, its groups and its diversity."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from cdrisk.contracts.arrays import Floats
from cdrisk.research.explore import cautions, diversity, plots, ranks
from cdrisk.research.explore.frames import CohortFrames
from cdrisk.research.explore.parts import CsvTable, LeftOut, Parts, shown
from cdrisk.research.explore.statistics import LEVEL
from cdrisk.training.cards.page import Bullets, Text

MAX_ORDINATED = 2000
MIN_SAMPLES = 6


def cautions_found(frames: CohortFrames) -> Parts:
    tied, gaps, repeated = cautions.associations(frames), cautions.missingness(frames), cautions.duplicates(frames)
    found = [
        *cautions.confounds(frames, tied),
        *cautions.predictive_gaps(frames, gaps),
        *cautions.repeats(frames, repeated),
    ]
    found = sorted([*found, *cautions.few_events(frames)], key=lambda caution: caution.kind == "associated")
    if frames.cohort.section.is_synthetic:
        found.insert(0, cautions.Caution("synthetic", "These patients are made up. Nothing here is a finding."))
    yield from (Text(caution.text, warning=caution.kind != "associated") for caution in found)
    batches = ", ".join(frames.batches) or "none; name such a column batch, run, site, study or year"
    yield Text(
        f"{'' if found else 'Nothing was found. '}The checks are for confounding, for missingness that predicts the "
        "label, for duplicates and for too few events. They see only what the cohort records. "
        f"Batch columns: {batches}."
    )
    yield CsvTable("hazards", pd.DataFrame(found, columns=list(cautions.Caution._fields)))
    yield CsvTable("duplicates", repeated)
    yield CsvTable("missingness", gaps)
    note = "The AUROC is of that column alone, cross-validated, for the group that it gives away best."
    yield from shown("associations", "What else tells the groups apart", tied, note)


def cohort(frames: CohortFrames) -> Parts:
    table = pd.DataFrame(
        {"group": frames.groups, "class": frames.classes, "usable": frames.cohort.complete[frames.rows]}
    )
    sizes = table.groupby(["group", "class"]).agg(samples=("usable", "size"), usable=("usable", "sum"))
    yield from shown("groups", "", sizes.reset_index(), "A usable sample has every input of the recipe.")
    notes = [f"{count:,} cannot be trained on: {why}." for why, count in frames.cohort.left_out().items()]
    if (alone := len(frames.independent(frames.rows))) < len(frames.rows):
        notes.append(f"Tests use {alone:,} independent samples: the first of each patient or isolate in each group.")
    notes.append(
        "q is p corrected for the number of tests in its table (Benjamini-Hochberg). Below 0.05 counts as found."
    )
    notes.append("This report has seen every sample. Features that you pick from it will test too well on this cohort.")
    yield Bullets([*notes, *filter(None, [frames.cohort.section.credit])])


def profiles_of(frames: CohortFrames) -> pd.DataFrame:
    """It gives one profile for each patient and group."""
    if frames.abundances is None:
        raise LeftOut("the recipe has no stool profile")
    return enough(frames, frames.abundances, "a usable profile")


def markers_of(frames: CohortFrames) -> pd.DataFrame:
    if frames.markers is None:
        raise LeftOut("the recipe has no markers or spectra")
    return enough(frames, frames.markers.dropna(how="all"), "markers")


def enough(frames: CohortFrames, table: pd.DataFrame, what: str) -> pd.DataFrame:
    rows = frames.independent(table.index)
    if len(rows) < MIN_SAMPLES or frames.groups[rows].nunique() < 2:
        raise LeftOut(f"{MIN_SAMPLES} independent samples of two groups need {what}, and {len(rows)} samples have")
    return table.loc[rows]


def alpha_diversity(frames: CohortFrames) -> Parts:
    tested = profiles_of(frames).index
    assert frames.abundances is not None
    values = diversity.alpha_diversity(frames.abundances)
    yield CsvTable("alpha-diversity", pd.concat([frames.ids, frames.groups, values], axis=1, join="inner"))
    yield plots.boxes(values.loc[tested], frames.groups)
    note = "Samples are not thinned, so richness and Chao1 rise with depth."
    note = note if "Chao1" in values else "Chao1 is left out: it needs counts of reads, and these are shares."
    yield from by_group("alpha", values.loc[tested], frames.groups, note)


def by_group(name: str, values: pd.DataFrame, groups: pd.Series, note: str) -> Parts:
    tests = ranks.compare_groups(values, groups)
    top = tests.sort_values("p").filter(regex="^(?!median, )" if groups.nunique() > 4 else ".")
    title = (
        f"Between the groups, by {' or '.join(filter(None, tests['test'].unique())) or 'no test, as nothing varies'}"
    )
    yield from shown(f"{name}-tests", title, tests, note, top.drop(columns="test"))
    if groups.nunique() > 2:
        pairs = ranks.dunn(values, groups).sort_values("p")
        note = "z is above 0 where the first group ranks higher."
        yield from shown(
            f"{name}-dunn", "Pairs of groups that differ, by Dunn's test", pairs, note, pairs[pairs["q"] < LEVEL]
        )


def beta_diversity(frames: CohortFrames) -> Parts:
    abundances = profiles_of(frames)
    rows = _at_most(frames, abundances.index)
    yield Text(f"Bray-Curtis distances between the shares of {len(rows):,} of {len(abundances):,} samples.")
    yield from _structure(frames, "profile", "PCoA", diversity.bray_curtis(abundances.loc[rows]), rows)


def marker_components(frames: CohortFrames) -> Parts:
    markers = markers_of(frames)
    values = enough(frames, markers.dropna(), "every marker")
    values = values.loc[_at_most(frames, values.index), values.nunique() > 1]
    if values.shape[1] < 2:
        raise LeftOut("it needs two markers that vary")
    skewed = values.columns[(values > 0).all() & (values.skew() > 1)]
    values = pd.concat([values.drop(columns=skewed), np.log(values[skewed])], axis=1)
    yield Text(
        f"{values.shape[1]:,} standardised features of {len(values):,} of {len(markers):,} samples, "
        f"with logarithms for the {len(skewed):,} that are positive and skewed. A sample with a gap is left out."
    )
    scaled = np.ascontiguousarray((values - values.mean()) / values.std().replace(0, 1))
    yield from _structure(frames, "marker", "PC", squareform(pdist(scaled)), values.index)


def _at_most(frames: CohortFrames, rows: pd.Index) -> pd.Index:
    """Distances grow with the square of the samples, so a larger cohort is sampled at random."""
    return rows.to_series().sample(min(len(rows), MAX_ORDINATED), random_state=frames.recipe.seed).sort_values().index


def _structure(frames: CohortFrames, name: str, axis: str, distances: Floats, rows: pd.Index) -> Parts:
    if not distances.any():
        raise LeftOut("all samples are alike")
    points, explained = diversity.principal_coordinates(distances)
    axes = pd.DataFrame(points, rows, [f"{axis} 1", f"{axis} 2"])
    yield CsvTable(f"{name}-ordination", pd.concat([frames.ids, frames.groups, axes], axis=1, join="inner"))
    label = frames.groups[rows].rename(frames.cohort.section.label)
    batches = [batch for batch in frames.batches if 1 < frames.columns.loc[rows, batch].nunique() <= len(rows) / 5]
    yield plots.ordination(axis, points, explained, pd.concat([label, frames.columns.loc[rows, batches[:1]]], axis=1))
    terms = pd.concat([label, frames.covariates_for(rows)], axis=1)
    known = terms.notna().all(axis=1).to_numpy()
    table = diversity.permanova(
        distances[np.ix_(known, known)], terms[known], np.random.default_rng(frames.recipe.seed)
    )
    note = (
        f"{known.sum():,} samples with every term, {diversity.PERMUTATIONS} permutations. R2 is the share of the "
        "variation that a term explains. A blank row has nothing of its own left to test. "
        "Groups that differ only in spread also give a small p."
    )
    yield from shown(f"{name}-permanova", "PERMANOVA", table, note + frames.unused_covariates(rows))
