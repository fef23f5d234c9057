"""This repeats the analyses of the hiPCA paper (Zhu et al., Microbiome 2023) for the card."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.base.metrics import auroc
from cdrisk.training.cohorts.cohort import UNLABELLED, Cohort
from cdrisk.training.evaluation.results import Study
from cdrisk.training.export.parity import margins_graph, run_graph
from cdrisk.training.fitting.narrowed import Narrowed
from cdrisk.training.fitting.trained import dataset_of
from cdrisk.training.learner import Fitted
from cdrisk.training.learners.hipca import Index, candidates

_SHARES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# The paper's mean leaves these out, as the smallest, the best and the worst.
_NOT_AVERAGED = ("SA", "CD", "IGT")
_PUBLISHED_MEAN = (0.602, 0.658, 0.683, 0.701, 0.694, 0.721, 0.698, 0.659, 0.664)
_FOLDS = 5


def appendix(study: Study) -> list[CardTable]:
    return [at_the_nominal_limit(study)] + ([] if study.is_quick else [by_disease(study)])


def nominal_limit(fitted: Fitted) -> float:
    while isinstance(fitted, Narrowed):
        fitted = fitted.inner
    if not isinstance(fitted, Index):
        raise CdriskError("The hipca appendix needs the hipca learner.")
    return fitted.nominal_limit


def at_the_nominal_limit(study: Study) -> CardTable:
    limit = nominal_limit(study.trained.fitted)
    rows: list[list[str | float]] = []
    for cohort in (study.cohort, *(result.cohort for result in study.external)):
        dataset = _tested(study, cohort)
        index = study.trained.scores(dataset)
        false_alarms, found = (float((index[dataset.y == y] > limit).mean()) for y in (0, 1))
        title = cohort.title + " (those it was fitted to)" * (cohort is study.cohort)
        rows.append([title, (found + 1 - false_alarms) / 2, auroc(index, dataset.y), false_alarms])
    header = ["Cohort", "Balanced accuracy", "AUROC", "Healthy flagged"]
    return CardTable(
        "At the paper's limit", header, rows, f"The limit is {limit:.4g}. It is meant to flag a tenth of the healthy."
    )


def by_disease(study: Study) -> CardTable:
    cohort, fitted = study.cohort, study.trained.fitted
    dataset = dataset_of(cohort, study.trained.specs).rows(cohort.testable)
    labels = np.array(cohort.labels)[cohort.testable]
    contributions = run_graph(margins_graph(fitted, len(dataset.features)), dataset.x)[1]
    fixed = [np.flatnonzero(contributions.any(axis=0)), candidates(dataset.x)]
    areas = {}
    for disease in sorted(set(labels[dataset.y == 1].tolist())):
        is_case = labels == disease
        rows = np.flatnonzero(is_case | ((dataset.y == 0) & np.isin(dataset.groups, dataset.groups[is_case])))
        if np.bincount(dataset.y[rows], minlength=2).min() >= _FOLDS:
            areas[disease] = _areas(
                Dataset.plain(dataset.x[rows], dataset.y[rows]), contributions[rows], fixed, study.recipe.seed
            )
    averaged = [one for disease, one in areas.items() if disease not in _NOT_AVERAGED]
    areas[f"Mean of {len(averaged)}, without {', '.join(_NOT_AVERAGED)}"] = np.mean(averaged, axis=0).tolist()
    areas["The paper's mean"] = list(_PUBLISHED_MEAN)
    return CardTable(
        "The paper's table of diseases",
        ["Disease", *map(str, _SHARES), f"The index's {len(fixed[0])}", f"All {len(fixed[1])}"],
        [[disease, *one] for disease, one in areas.items()],
        "AUROC of a random forest in 5-fold cross-validation, against the healthy of the same studies, on the species "
        "that make up each share of the training cases' contributions. The index itself has seen every sample. "
        "The paper's own controls and folds are not known to us.",
    )


def _areas(dataset: Dataset, contributions: Floats, fixed: list[Ints], seed: int) -> list[float]:
    votes = np.zeros((len(_SHARES) + len(fixed), len(dataset.y), 1))
    for train, test in dataset.folds(_FOLDS, seed):
        mean = contributions[train[dataset.y[train] == 1]].mean(axis=0)
        order = np.argsort(-mean, kind="stable")
        leading = [order[: np.searchsorted(mean[order].cumsum() / mean.sum(), share, "right") + 1] for share in _SHARES]
        for n, columns in enumerate([*leading, *fixed]):
            x = dataset.x[:, columns]
            votes[n, test] = (
                RandomForestClassifier(random_state=seed).fit(x[train], dataset.y[train]).predict_proba(x[test])[:, 1:]
            )
    return [auroc(one, dataset.y) for one in votes]


def _tested(study: Study, cohort: Cohort) -> Dataset:
    dataset = dataset_of(cohort, study.trained.specs)
    return dataset.rows(dataset.judged & (dataset.y != UNLABELLED))
