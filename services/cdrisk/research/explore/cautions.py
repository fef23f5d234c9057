"""These checks find what would make a model of the cohort look better than it is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score

from cdrisk.research.explore.diversity import are_counts, shares_of
from cdrisk.research.explore.frames import CohortFrames, words
from cdrisk.research.explore.statistics import LEVEL, q_values
from cdrisk.training.cohorts.inputs.markers import Markers
from cdrisk.training.cohorts.table_file import text_key
from cdrisk.training.recipes.checks import ENOUGH_EVENTS

DEPTH = "sequencing depth"
_BATCH_AUROC, _OTHER_AUROC = 0.55, 0.7
_FOLDS, _AT_ONCE = 5, 1000
_SAME_PROFILE, _MIN_DIVERSITY, _MIN_VALUES = 0.999, 5, 4
_PATIENT_WORDS = {"patient", "subject", "participant", "isolate", "donor", "mrn"}


class Caution(NamedTuple):
    kind: str
    text: str


def associations(frames: CohortFrames) -> pd.DataFrame:
    """For each column, it finds the group that the column predicts best, and the AUROC on held-out samples."""
    columns = dict(frames.columns.drop(columns=_inputs(frames)).items())
    if frames.abundances is not None and are_counts(frames.abundances):
        columns[DEPTH] = frames.abundances.sum(axis=1)
    rows = []
    for name, column in columns.items():
        levels = _levels(column[frames.independent(column.dropna().index)], name in frames.batches)
        groups = frames.groups[levels.index]
        if groups.nunique() > 1 and 1 < levels.nunique() <= len(levels) / 2:
            aurocs = {group: _held_out_auroc(levels, groups == group) for group in [frames.case, *groups.unique()]}
            best = max(aurocs, key=lambda group: round(aurocs[group], 6))
            members = groups == best
            apart = int((members.groupby(levels).transform("all")).sum())
            p = stats.chi2_contingency(pd.crosstab(levels, groups)).pvalue
            rows.append((name, levels.nunique(), best, int(members.sum()), apart, aurocs[best], p))
    header = ["column", "levels", "group", "samples", "in levels of their own", "AUROC", "p"]
    table = pd.DataFrame(rows, columns=header)
    return table.assign(q=q_values(table["p"])).sort_values("AUROC", ascending=False)


def confounds(frames: CohortFrames, found: pd.DataFrame) -> Iterator[Caution]:
    others = []
    for name, _, group, size, apart, auroc, _, _ in found[found["q"] < LEVEL].itertuples(index=False):
        if name in (*frames.batches, DEPTH) and auroc >= _BATCH_AUROC:
            alone = f" {apart:,} of the {size:,} “{group}” samples share their {name} with no other group."
            yield Caution(
                "confounded",
                f"The label is confounded with {name}, which alone tells “{group}” from the rest with an AUROC of "
                f"{auroc:.2f}.{alone if apart > size / 10 else ''} A model can score well by recognising the {name}. "
                + _remedy(frames, name),
            )
        elif auroc >= _OTHER_AUROC:
            others.append(f"{name} (AUROC {auroc:.2f})")
    if others:
        yield Caution(
            "associated",
            f"The label also goes with {', '.join(others)}. That is no fault in another outcome or a sign of the "
            "disease. If it reflects how people were recruited or treated, a model may learn that instead.",
        )


def _remedy(frames: CohortFrames, batch: str) -> str:
    if batch == DEPTH:
        return "Thin the samples to one depth before you trust a figure."
    if text_key(batch) in {
        text_key(name or "") for name in (frames.cohort.section.group, *(v.time for v in frames.recipe.validation))
    }:
        return f"The recipe has a validation that tests on a new {batch}: trust that figure."
    return f"Test within one {batch}, or on a new one, before you trust a figure."


def missingness(frames: CohortFrames) -> pd.DataFrame:
    """It tests whether gaps predict the adverse class, overall and in each batch, because pooling can hide that."""
    inputs: dict[str, pd.Series] = {}
    for name, one in frames.cohort.inputs.items():
        inputs |= (
            dict(one.values.isna().items()) if isinstance(one, Markers) else {name: pd.Series(one.why_unusable).notna()}
        )
    gaps = inputs | dict(frames.columns.drop(columns=_inputs(frames)).isna().items())
    rows = frames.independent(frames.rows)
    strata = {"all samples": rows}
    for batch in frames.batches:
        levels = _levels(frames.columns.loc[rows, batch].dropna(), True)
        strata |= {f"{batch} {level}": part.index for level, part in levels.groupby(levels)}
    tests = []
    for name, gap in gaps.items():
        for stratum, within in strata.items() if gap.any() else ():
            counts = np.bincount(2 * gap[within] + frames.is_adverse[within], minlength=4).reshape(2, 2)
            if counts.sum(axis=0).all() and counts.sum(axis=1).all():
                (kept, lost), (kept_adverse, lost_adverse) = counts.sum(axis=1), counts[:, 1]
                p = stats.fisher_exact(counts).pvalue
                tests.append((name, name in inputs, stratum, lost, lost_adverse, kept, kept_adverse, p))
    header = ["missing", "input", "among", "without", "adverse without", "with", "adverse with", "p"]
    table = pd.DataFrame(tests, columns=header)
    return table.assign(q=q_values(table["p"])).sort_values("p", kind="stable")


def predictive_gaps(frames: CohortFrames, found: pd.DataFrame) -> Iterator[Caution]:
    adverse = " or ".join(f"“{frames.cohort.classes[one]}”" for one in frames.cohort.adverse[:3])
    worst = found[found["q"] < LEVEL].drop_duplicates("missing")
    alike = worst.groupby(["among", "without", "adverse without", "with", "adverse with"], sort=False)
    for counts, part in sorted(alike, key=lambda item: (-item[1]["input"].sum(), -len(item[1]))):
        (among, lost, lost_adverse, kept, kept_adverse), names = counts, list(part["missing"])
        what = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
        harm = (
            "A model that fills or flags these gaps learns who was measured, and one that drops them is tested on "
            "other people than it will meet."
            if part["input"].any()
            else "This recipe takes no such input, but one that did would learn who was measured."
        )
        yield Caution(
            "missingness",
            f"Missing {what} predicts the label. Among {among}, {lost_adverse:,} of {lost:,} without a value are "
            f"{adverse} ({lost_adverse / lost:.0%}), against {kept_adverse:,} of {kept:,} with one "
            f"({kept_adverse / kept:.0%}). {harm}",
        )


def duplicates(frames: CohortFrames) -> pd.DataFrame:
    """It lists each sample that repeats an earlier one and could fall on the other side of a split."""
    repeated = []
    if (abundances := frames.abundances) is not None:
        shares = shares_of(abundances).to_numpy()
        # Unrelated profiles also look alike when one taxon dominates them, so those are skipped.
        telling = np.exp(stats.entropy(shares, axis=1)) >= _MIN_DIVERSITY if shares.size else []
        roots, rows = np.sqrt(shares[telling], dtype=np.float32), abundances.index[telling]
        splits = frames.splits[rows].to_numpy()
        for start in range(0, len(rows), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            alike = np.tril((roots[some] @ roots.T >= _SAME_PROFILE) & (splits[some, None] != splits), start)
            repeated += [
                (rows[start + n], rows[alike[n].argmax()], "profile") for n in np.flatnonzero(alike.any(axis=1))
            ]
    values = pd.concat([frames.markers, frames.columns.drop(columns=_inputs(frames)).select_dtypes("number")], axis=1)
    for table in (frames.markers, values):
        if table is not None:
            table = table.loc[:, table.nunique() > 10].dropna(thresh=_MIN_VALUES)
            if table.size:
                first = (
                    table.index.to_series().groupby(pd.util.hash_pandas_object(table, index=False)).transform("first")
                )
                repeated += [(row, earlier, "values") for row, earlier in first.items()]
    found = [
        (frames.ids[row], frames.ids[earlier], same, frames.groups[row] != frames.groups[earlier])
        for row, earlier, same in repeated
        if frames.splits[row] != frames.splits[earlier]
    ]
    return pd.DataFrame(found, columns=["sample", "repeats", "same", "label differs"]).drop_duplicates("sample")


def repeats(frames: CohortFrames, repeated: pd.DataFrame) -> Iterator[Caution]:
    if len(repeated):
        yield Caution(
            "duplicates",
            f"Duplicate samples: {len(repeated):,} have the same measurements as another, or all but the same profile, "
            f"and {repeated['label differs'].sum():,} of those have another label. A split can put one in training "
            "and its twin in the test. Remove those in duplicates.csv, or tie them with cohort.group.",
        )
    for name, column in frames.columns.items():
        named = set(words(name).split()) - {"id"}
        # Where each isolate is a class of its own, no split can keep it whole.
        is_identifier = named and named <= _PATIENT_WORDS and column.nunique() > frames.groups.nunique()
        if is_identifier and (parted := int((frames.splits.groupby(column).nunique() > 1).sum())):
            yield Caution(
                "duplicates",
                f"{parted:,} values of {name} have several samples, which a split can part. A model is then tested "
                f'on what it has already met. Set cohort.group = "{name}".',
            )


def few_events(frames: CohortFrames) -> Iterator[Caution]:
    usable = (frames.cohort.complete & frames.cohort.judged)[frames.rows]
    sizes = frames.patients[usable].groupby(frames.classes).nunique().reindex(frames.cohort.classes, fill_value=0)
    if (events := int(sizes.min())) < ENOUGH_EVENTS:
        margin = _auroc_margin(events, int(sizes.sum()) - events)
        doubt = (
            f"An AUROC of 0.75 would be uncertain by about ±{margin:.2f}" if margin < 0.25 else "No AUROC will be firm"
        )
        yield Caution(
            "few events",
            f"Too few events: only {events} independent “{sizes.idxmin()}” samples can be tested on, where "
            f"{ENOUGH_EVENTS} are a usual minimum. {doubt}, so the best of several models may be the luckiest.",
        )


def _auroc_margin(events: int, others: int, auroc: float = 0.75) -> float:
    """It gives half the width of the 95% interval, as Hanley and McNeil do (Radiology, 1982)."""
    spread = auroc * (1 - auroc) + (events - 1) * (auroc / (2 - auroc) - auroc**2)
    spread += (others - 1) * (2 * auroc**2 / (1 + auroc) - auroc**2)
    return float(1.96 * np.sqrt(spread / (events * others))) if events and others else np.inf


def _inputs(frames: CohortFrames) -> list[str]:
    return [name for name in frames.columns if frames.markers is not None and name.lower() in frames.markers]


def _levels(column: pd.Series, is_batch: bool) -> pd.Series:
    """Measurements, and dates that few samples share, are grouped into fifths."""
    is_number = pd.api.types.is_numeric_dtype(column)
    if column.nunique() > (len(column) / 5 if is_batch else 10) and (is_number or is_batch):
        return np.ceil(column.rank(pct=True) * 5).map("(fifth {:.0f})".format)
    return column.map("{:.10g}".format) if is_number else column


def _held_out_auroc(levels: pd.Series, members: pd.Series) -> float:
    """A sample's score is the share of members among the training samples of its level."""
    folds = members.sample(frac=1, random_state=0).groupby(members).cumcount()[members.index] % _FOLDS
    aurocs = []
    for fold in range(_FOLDS):
        train, test = members[folds != fold], members[folds == fold]
        if test.nunique() == 2:
            scores = levels[test.index].map(train.groupby(levels).mean()).fillna(train.mean())
            aurocs.append(roc_auc_score(test, scores))
    return float(np.mean(aurocs)) if aurocs else 0.5
