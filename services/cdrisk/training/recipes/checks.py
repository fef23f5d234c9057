"""These checks say what is wrong with a recipe or its cohort before any slow work starts."""

from collections.abc import Iterator

import numpy as np
from pydantic import ValidationError

from cdrisk.contracts.errors import CdriskError
from cdrisk.formats.tables.columns import role_of
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.fitting.decision import cost_matrix
from cdrisk.training.fitting.fit import tuned
from cdrisk.training.fitting.trained import Specs
from cdrisk.training.learner import Learner
from cdrisk.training.recipes.recipe import Recipe, explain

# The outer and the inner folds each hold out one group, and one must be left to train on.
LEAST_GROUPS = 3
ENOUGH_EVENTS = 100


def check_cohort(cohort: Cohort) -> None:
    if not cohort.section.group:
        _refuse_repeated_patients(cohort)
    testable = cohort.testable
    for y, name in enumerate(cohort.classes):
        if (count := len(np.unique(cohort.groups[testable[cohort.y[testable] == y]]))) < LEAST_GROUPS:
            left_out = "; ".join(f"{number} with {reason}" for reason, number in cohort.left_out().items())
            raise CdriskError(
                f"The class {name} has {count} usable patients or groups, where at least {LEAST_GROUPS} are needed. "
                "Check its spelling, or see cohort.classes and cohort.leave_out."
                + (f" Left out: {left_out}." if left_out else "")
            )


def check_recipe(recipe: Recipe, cohort: Cohort, specs: Specs) -> None:
    cost_matrix(recipe.decision, cohort.classes)
    features = {feature for some in specs.values() for spec in some for feature in spec.features}
    for learner in (one for top in (recipe.learner, *recipe.compare) for one in _with_members(top)):
        if unknown := [*(set(learner.without) - features), *(set(learner.inputs) - set(specs))]:
            raise CdriskError(f"{learner.heading} names {', '.join(sorted(unknown))}, not among the recipe's inputs.")
        try:
            tuned(learner)
        except ValidationError as error:
            raise CdriskError(f"{learner.heading} cannot be tuned so. {explain(error)}.") from None


def _with_members(learner: Learner) -> Iterator[Learner]:
    yield learner
    for _, value in learner:
        for member in value if isinstance(value, list) else ():
            if isinstance(member, Learner):
                yield from _with_members(member)


def cautions(cohort: Cohort) -> list[str]:
    """It says what may make the figures mislead. The card repeats it."""
    testable, found = cohort.testable, []
    counts = np.bincount(cohort.y[testable], minlength=len(cohort.classes))
    if counts.min() < ENOUGH_EVENTS:
        found.append(f"Only {counts.min()} samples are {cohort.classes[counts.argmin()]}, so the intervals are wide.")
    gaps = np.setdiff1d(cohort.labelled[cohort.judged[cohort.labelled]], testable)
    if len(gaps) >= 20:
        with_inputs, without = (np.isin(cohort.y[rows], cohort.adverse).mean() for rows in (testable, gaps))
        found.append(
            f"{len(gaps)} labelled samples lack an input and were not tested on: {without:.1%} of them are "
            f"adverse, against {with_inputs:.1%} of the rest. The figures hold for patients who have every input."
        )
    return found


def _refuse_repeated_patients(cohort: Cohort) -> None:
    for column in cohort.samples.header:
        if role_of(column) == "patient_id":
            cells = cohort.samples.column(column)
            pairs = {(cells[row], cohort.replicate_sets[row]) for row in cohort.labelled if cells[row]}
            if len(dict(pairs)) < len(pairs):
                raise CdriskError(
                    f"Some patients have several samples, which would be both learnt from and tested on. "
                    f'Add group = "{column}" to the recipe\'s [cohort].'
                )
