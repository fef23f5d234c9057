"""A study carries out a recipe. It validates the model on held-out patients, and fits it to all of them."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import Manifest
from cdrisk.contracts.site import Site
from cdrisk.models.registry import CARD, Registry
from cdrisk.training.base.arrays import Ints
from cdrisk.training.base.progress import Progress, no_progress
from cdrisk.training.cards.card import model_card
from cdrisk.training.cohorts.cohort import Cohort
from cdrisk.training.evaluation.performance import Performance, Predictions
from cdrisk.training.evaluation.results import Study, ValidationResult
from cdrisk.training.evaluation.validation import SplitRunner, plan, predicted, run_splits
from cdrisk.training.export.export import check_manifest_fields, export
from cdrisk.training.export.guarantees import check_floors
from cdrisk.training.fitting.trained import TrainedModel, dataset_of, declare
from cdrisk.training.learner import by_heading, learner_from
from cdrisk.training.recipes.checks import cautions, check_cohort, check_recipe
from cdrisk.training.recipes.loading import load_cohort, load_external
from cdrisk.training.recipes.recipe import Recipe

_QUICK_REPEATS = {"holdout": 5, "folds": 1, "temporal": 1}
_BASELINES = ({"name": "single-marker", "title": "best single feature"}, {"name": "no-skill", "title": "no skill"})


@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def run_study(
    recipe: Recipe,
    cohorts: Path | None = None,
    *,
    site: Site | None = None,
    quick: bool = False,
    jobs: int | None = 1,
    progress: Progress = no_progress,
    on_warning: Callable[[str], None] = lambda message: None,
) -> Study:
    """`quick` runs fewer splits. The model itself is the same."""
    cohort = load_cohort(recipe, cohorts, site)
    externals = [load_external(recipe, section, cohorts, site) for section in recipe.external]
    check_cohort(cohort)
    specs = declare(cohort, cohort.labelled)
    check_recipe(recipe, cohort, specs)
    check_manifest_fields(recipe, cohort, specs)
    outside = [dataset_of(external, specs) for external in externals]
    for external, dataset in zip(externals, outside, strict=True):
        if external.classes != cohort.classes or not dataset.judged[external.labelled].any():
            raise CdriskError(f"{external.title} needs the recipe's classes, and inputs that its model can use.")
    validations = [
        one.model_copy(update={"repeats": min(one.repeats, _QUICK_REPEATS[one.kind])}) if quick else one
        for one in recipe.validation
    ]
    plans = [plan(validation, cohort, recipe.seed) for validation in validations]
    for message in (*(f"Not tested on: {n} with {why}." for why, n in cohort.left_out().items()), *cautions(cohort)):
        on_warning(message)

    learners = by_heading([recipe.learner, *recipe.compare, *map(learner_from, _BASELINES)])
    splits = [split for one in plans for split in one.splits]
    with progress(recipe.name, len(splits) + 1) as advance:
        # The whole model is fitted first, so that a learner which cannot take this cohort fails at once.
        models = {
            heading: TrainedModel.fit(learner, recipe.decision, cohort, cohort.labelled, specs, recipe.seed)
            for heading, learner in learners.items()
        }
        published = next(iter(models.values()))
        check_floors(published.fitted, dataset_of(cohort, specs))
        advance(1)
        outcomes = []
        for outcome in run_splits(SplitRunner(cohort, list(learners.values()), recipe.decision), splits, jobs):
            outcomes.append(outcome)
            advance(1)

    def result(
        title: str, on: Cohort, tests: list[Ints], rounds: list[list[Predictions]], by_median: bool = False
    ) -> ValidationResult:
        """`rounds` is indexed by round and then by learner."""
        performances = {
            heading: Performance(own, on.y, on.groups, on.classes, model.fitted.is_index, by_median)
            for (heading, model), own in zip(models.items(), zip(*rounds, strict=True), strict=True)
        }
        return ValidationResult(title, on, performances, sum(len(set(on.replicate_sets[test])) for test in tests))

    pending = iter(outcomes)
    internal = [
        result(
            one.title,
            cohort,
            [split.test for split in one.splits],
            list(islice(pending, len(one.splits))),
            one.by_median,
        )
        for one in plans
    ]
    external_results = []
    for on, dataset in zip(externals, outside, strict=True):
        rows = on.testable
        rounds = [predicted(on, rows, model.scores(dataset.rows(rows)), model.rule) for model in models.values()]
        external_results.append(result(on.title, on, [on.labelled[on.judged[on.labelled]]], [rounds]))
    return Study(recipe, cohort, published, internal, external_results, cautions(cohort), quick)


def publish(study: Study, registry: Registry) -> Manifest:
    exported = export(study)
    return registry.publish(exported.manifest, exported.graph, {CARD: model_card(study, exported)})
