"""This plans the outer splits, and gathers what each learner predicts for the patients held out."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.splits import folds
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.performance import Predictions
from cdrisk.training.fitting.decision import Decision, DecisionRule
from cdrisk.training.fitting.trained import TrainedModel, dataset_of, declare
from cdrisk.training.learner import Learner
from cdrisk.training.recipes.sections import Validation

# Starting processes costs a few seconds.
_WORTH_PROCESSES_SECONDS = 10


class Split(NamedTuple):
    train: Ints
    test: Ints
    seed: int


class Plan(NamedTuple):
    title: str
    splits: list[Split]
    by_median: bool = False
    """Repeated holdouts are summed up by their median, as the field reports them, and folds by their mean."""


def plan(validation: Validation, cohort: Cohort, seed: int) -> Plan:
    if validation.time is not None:
        return _temporal(validation.time, validation.test_from, cohort, seed)
    testable, splits = cohort.testable, []
    for repeat in range(validation.repeats):
        made = folds(cohort.y[testable], cohort.groups[testable], validation.folds, seed + repeat)
        wanted = made if validation.kind == "folds" else [next(made)]
        splits += [_split(cohort, cohort.labelled, testable[test], seed + repeat) for _, test in wanted]
    if validation.kind == "folds":
        title = f"{validation.folds}-fold cross-validation" + f" × {validation.repeats}" * (validation.repeats > 1)
    else:
        tested = round(100 / validation.folds)
        title = f"{validation.repeats} splits of {100 - tested}/{tested}"
    group = cohort.section.group or cohort.section.replicates_of
    return Plan(f"{title}, grouped by {group}" if group else title, splits, validation.kind == "holdout")


def _split(cohort: Cohort, candidates: Ints, test: Ints, seed: int) -> Split:
    return Split(candidates[~np.isin(cohort.groups[candidates], cohort.groups[test])], test, seed)


def _temporal(column: str, test_from: str | None, cohort: Cohort, seed: int) -> Plan:
    cells = cohort.samples.column(column)
    dated = np.flatnonzero(list(map(bool, cells)))
    labelled, testable = np.intersect1d(cohort.labelled, dated), np.intersect1d(cohort.testable, dated)
    if not len(testable):
        raise CdriskError(f"The column {column} is blank.")
    days = np.zeros(len(cells), int)
    days[labelled] = [_day(cells[row], f"{cohort.samples.where(row)}: {column}") for row in labelled]
    test_from = test_from or cells[testable[np.argsort(days[testable])[len(testable) * 4 // 5]]][:10]
    is_later = days >= _day(test_from, "test_from")
    split = _split(cohort, labelled[~is_later[labelled]], testable[is_later[testable]], seed)
    for side in (np.intersect1d(split.train, testable), split.test):
        if np.bincount(cohort.y[side], minlength=len(cohort.classes)).min() < 2:
            raise CdriskError(f"Each class needs samples both before {test_from} and after. Set another test_from.")
    return Plan(f"a test from {test_from} on, after training on the time before", [split])


def _day(text: str, what: str) -> int:
    try:
        return date.fromisoformat(f"{text}-01-01"[:10].replace("/", "-")).toordinal()
    except ValueError:
        raise CdriskError(f"{what} is neither a year nor a date such as 2026-03-01.") from None


def predicted(cohort: Cohort, rows: Ints, scores: Floats, rule: DecisionRule) -> Predictions:
    """Abstentions are left out, and replicates are averaged onto the first of them."""
    answered = np.isfinite(scores).all(axis=1)
    _, first, set_of_row = np.unique(cohort.replicate_sets[rows[answered]], return_index=True, return_inverse=True)
    means = np.zeros((len(first), scores.shape[1]))
    np.add.at(means, set_of_row, scores[answered] / np.bincount(set_of_row)[set_of_row, None])
    return Predictions(rows[answered][first], means, rule(means))


@dataclass(frozen=True)
class SplitRunner:
    """It runs every learner on one split."""

    cohort: Cohort
    learners: Sequence[Learner]
    decision: Decision

    def __call__(self, split: Split) -> list[Predictions]:
        specs = declare(self.cohort, split.train)
        test, found = dataset_of(self.cohort, specs).rows(split.test), []
        for learner in self.learners:
            trained = TrainedModel.fit(learner, self.decision, self.cohort, split.train, specs, split.seed)
            found.append(predicted(self.cohort, split.test, trained.scores(test), trained.rule))
        return found


def run_splits(runner: SplitRunner, splits: Sequence[Split], jobs: int | None) -> Iterator[list[Predictions]]:
    """The results do not depend on `jobs`. If that is None, all cores are used when the work is long."""
    started = time.process_time()
    yield runner(splits[0])
    if jobs is None:
        is_long = (time.process_time() - started) * (len(splits) - 1) > _WORTH_PROCESSES_SECONDS
        jobs = min(os.cpu_count() or 1, 8) if is_long else 1
    if jobs == 1:
        yield from map(runner, splits[1:])
        return
    # Unlike the standard pool, this one does not run the caller's script again in each process.
    with ProcessPoolExecutor(jobs, initializer=_receive, initargs=(runner,)) as pool:
        yield from pool.map(_run_received, splits[1:])


_received: list[Callable[[Split], list[Predictions]]] = []


def _receive(runner: SplitRunner) -> None:
    """A worker gets the cohort once, not with every split."""
    threadpool_limits(1)
    _received.append(runner)


def _run_received(split: Split) -> list[Predictions]:
    return _received[0](split)
