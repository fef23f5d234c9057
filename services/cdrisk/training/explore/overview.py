"""The sections on the cohort as a whole: its hazards, its groups, and the structure of its samples."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from cdrisk.contracts.arrays import Floats
from cdrisk.training.cards.page import Bullets, Text
from cdrisk.training.explore import diversity, hazards, plots, ranks
from cdrisk.training.explore.parts import LeftOut, Parts, Sheet, shown
from cdrisk.training.explore.view import View

MAX_ORDINATED = 2000
MIN_SAMPLES = 6


def warnings(view: View) -> Parts:
    tied, gaps, twins = hazards.associations(view), hazards.missingness(view), hazards.duplicates(view)
    found = [*hazards.confounds(view, tied), *hazards.leaks(view, gaps), *hazards.repeats(view, twins)]
    found = sorted([*found, *hazards.few_events(view)], key=lambda hazard: hazard.kind == "associated")
    if view.cohort.part.is_synthetic:
        found.insert(0, hazards.Hazard("synthetic", "These patients are made up. Nothing here is a finding."))
    yield from (Text(hazard.text, warning=hazard.kind != "associated") for hazard in found)
    batches = ", ".join(view.batches) or "none; name such a column batch, run, site, study or year"
    yield Text(
        f"{'' if found else 'Nothing was found. '}The checks are for confounding, for missingness that predicts the "
        "label, for duplicates and for too few events. They see only what the cohort records. "
        f"Batch columns: {batches}."
    )
    yield Sheet("hazards", pd.DataFrame(found, columns=list(hazards.Hazard._fields)))
    yield Sheet("duplicates", twins)
    yield Sheet("missingness", gaps)
    note = "The AUROC is of that column alone, cross-validated, for the group that it gives away best."
    yield from shown("associations", "What else tells the groups apart", tied, note)


def cohort(view: View) -> Parts:
    table = pd.DataFrame({"group": view.groups, "class": view.classes, "usable": view.cohort.complete[view.rows]})
    sizes = table.groupby(["group", "class"]).agg(samples=("usable", "size"), usable=("usable", "sum"))
    yield from shown("groups", "", sizes.reset_index(), "A usable sample has every input of the recipe.")
    notes = [f"{count:,} cannot be trained on: {why}." for why, count in view.cohort.left_out().items()]
    if (alone := len(view.independent(view.rows))) < len(view.rows):
        notes.append(f"Tests use {alone:,} independent samples: the first of each patient or isolate in each group.")
    notes.append(
        "q is p corrected for the number of tests in its table (Benjamini-Hochberg). Below 0.05 counts as found."
    )
    notes.append("This report has seen every sample. Features that you pick from it will test too well on this cohort.")
    yield Bullets([*notes, *filter(None, [view.cohort.part.credit])])


def profiles_of(view: View) -> pd.DataFrame:
    """One for each patient and group."""
    if view.abundances is None:
        raise LeftOut("the recipe has no stool profile")
    return enough(view, view.abundances, "a usable profile")


def markers_of(view: View) -> pd.DataFrame:
    if view.markers is None:
        raise LeftOut("the recipe has no markers or spectra")
    return enough(view, view.markers.dropna(how="all"), "markers")


def enough(view: View, table: pd.DataFrame, what: str) -> pd.DataFrame:
    rows = view.independent(table.index)
    if len(rows) < MIN_SAMPLES or view.groups[rows].nunique() < 2:
        raise LeftOut(f"{MIN_SAMPLES} independent samples of two groups need {what}, and {len(rows)} samples have")
    return table.loc[rows]


def alpha_diversity(view: View) -> Parts:
    tested = profiles_of(view).index
    assert view.abundances is not None
    values = diversity.alpha_diversity(view.abundances)
    yield Sheet("alpha-diversity", pd.concat([view.ids, view.groups, values], axis=1, join="inner"))
    yield plots.boxes(values.loc[tested], view.groups)
    note = "Samples are not thinned, so richness and Chao1 rise with depth."
    note = note if "Chao1" in values else "Chao1 is left out: it needs counts of reads, and these are shares."
    yield from by_group("alpha", values.loc[tested], view.groups, note)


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
            f"{name}-dunn", "Pairs of groups that differ, by Dunn's test", pairs, note, pairs[pairs["q"] < 0.05]
        )


def beta_diversity(view: View) -> Parts:
    abundances = profiles_of(view)
    rows = _at_most(view, abundances.index)
    yield Text(f"Bray-Curtis distances between the shares of {len(rows):,} of {len(abundances):,} samples.")
    yield from _structure(view, "profile", "PCoA", diversity.bray_curtis(abundances.loc[rows]), rows)


def marker_components(view: View) -> Parts:
    markers = markers_of(view)
    values = enough(view, markers.dropna(), "every marker")
    values = values.loc[_at_most(view, values.index), values.nunique() > 1]
    if values.shape[1] < 2:
        raise LeftOut("it needs two markers that vary")
    skewed = values.columns[(values > 0).all() & (values.skew() > 1)]
    values = pd.concat([values.drop(columns=skewed), np.log(values[skewed])], axis=1)
    yield Text(
        f"{values.shape[1]:,} standardised features of {len(values):,} of {len(markers):,} samples, "
        f"with logarithms for the {len(skewed):,} that are positive and skewed. A sample with a gap is left out."
    )
    scaled = np.ascontiguousarray((values - values.mean()) / values.std().replace(0, 1))
    yield from _structure(view, "marker", "PC", squareform(pdist(scaled)), values.index)


def _at_most(view: View, rows: pd.Index) -> pd.Index:
    """Distances grow with the square of the samples, so a larger cohort is sampled at random."""
    return rows.to_series().sample(min(len(rows), MAX_ORDINATED), random_state=view.recipe.seed).sort_values().index


def _structure(view: View, name: str, axis: str, distances: Floats, rows: pd.Index) -> Parts:
    if not distances.any():
        raise LeftOut("all samples are alike")
    points, explained = diversity.principal_coordinates(distances)
    axes = pd.DataFrame(points, rows, [f"{axis} 1", f"{axis} 2"])
    yield Sheet(f"{name}-ordination", pd.concat([view.ids, view.groups, axes], axis=1, join="inner"))
    label = view.groups[rows].rename(view.cohort.part.label)
    batches = [batch for batch in view.batches if 1 < view.columns.loc[rows, batch].nunique() <= len(rows) / 5]
    yield plots.ordination(axis, points, explained, pd.concat([label, view.columns.loc[rows, batches[:1]]], axis=1))
    terms = pd.concat([label, view.covariates_for(rows)], axis=1)
    known = terms.notna().all(axis=1).to_numpy()
    table = diversity.permanova(distances[np.ix_(known, known)], terms[known], np.random.default_rng(view.recipe.seed))
    note = (
        f"{known.sum():,} samples with every term, {diversity.PERMUTATIONS} permutations. R2 is the share of the "
        "variation that a term explains. A blank row has nothing of its own left to test. "
        "Groups that differ only in spread also give a small p."
    )
    yield from shown(f"{name}-permanova", "PERMANOVA", table, note + view.unused_covariates(rows))
