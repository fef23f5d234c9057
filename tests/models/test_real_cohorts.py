"""These tests run the recipes on the public cohorts."""

import csv
from pathlib import Path

import numpy as np
import pytest

from cdrisk.models.registry import Registry
from cdrisk.training.base.metrics import auroc
from cdrisk.training.cards.hipca_paper import at_the_nominal_limit
from cdrisk.training.evaluation.validation import SplitRunner, plan
from cdrisk.training.fitting.trained import TrainedModel, dataset_of, declare
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import built_in_names, load_recipe
from cdrisk.training.recipes.sections import Validation
from cdrisk.training.study import run_study
from tools.shipped_models import ACTIVE, INACTIVE

pytestmark = pytest.mark.slow


def shipped(name):
    return Registry().load(*Registry().resolve(name))


@pytest.mark.parametrize("name", ["cdi-severity", "cdi-severity-formula", "cdi-severity-fused", "bacterial-vs-dengue"])
def test_a_shipped_model_is_what_its_recipe_gives_on_every_row(cohorts, name):
    recipe, model = load_recipe(name), shipped(name)
    cohort = load_cohort(recipe, cohorts)
    specs = declare(cohort, cohort.labelled)
    trained = TrainedModel.fit(recipe.learner, recipe.decision, cohort, cohort.labelled, specs, recipe.seed)
    table = dataset_of(cohort, specs).rows(cohort.testable)
    assert cohort.sha256 == model.manifest.data_sha256
    assert model.run(table.x)[0] == pytest.approx(trained.scores(table), abs=1e-5)
    assert model.manifest.threshold == pytest.approx(trained.rule.threshold, abs=1e-4)


@pytest.mark.parametrize("name", [name for name in built_in_names() if name.startswith("cdi-severity")])
def test_a_severity_recipe_takes_every_adult_and_no_child(cohorts, name):
    with (cohorts / "michigan-severity" / "patients.csv").open() as file:
        ages = {row["sample_id"]: int(row["age"]) for row in csv.DictReader(file)}
    taken = load_cohort(load_recipe(name), cohorts).samples.ids
    assert set(taken) == {sample for sample, age in ages.items() if age >= 18}
    assert len(ages) - len(taken) == 71


def test_severity_is_foretold_from_a_profile_and_not_once_the_labels_are_shuffled(cohorts):
    recipe = load_recipe("cdi-severity")
    cohort, random = load_cohort(recipe, cohorts), np.random.default_rng(0)

    def mean_auroc():
        runner, splits = (
            SplitRunner(cohort, [recipe.learner], recipe.decision),
            plan(Validation(repeats=1), cohort, 1).splits,
        )
        return np.mean([auroc(one.scores, cohort.y[one.rows]) for [one] in map(runner, splits)])

    assert mean_auroc() > 0.64
    shuffled = []
    for _ in range(3):
        cohort.y[cohort.labelled] = random.permutation(cohort.y[cohort.labelled])
        shuffled.append(mean_auroc())
    assert np.mean(shuffled) == pytest.approx(0.5, abs=0.05)


def test_hipca_finds_the_papers_92_species_and_its_accuracy(cohorts):
    one_split = [Validation(kind="holdout", repeats=1)]
    study = run_study(load_recipe("gut-health").model_copy(update={"validation": one_split}), cohorts)
    with (cohorts / "gut-health-discovery" / "expected_species.csv").open() as file:
        expected = {row["species"].removeprefix("s__") for row in csv.DictReader(file) if row["in_ks92"] == "1"}
    taxa = study.trained.specs["profile"][0].taxa
    assert {taxa[column] for column in study.trained.fitted.used} == expected
    discovery, _, validation = at_the_nominal_limit(study).rows
    assert (discovery[1], validation[1]) == pytest.approx((0.7132, 0.7026), abs=0.002)

    index, threshold = study.external[0].own.pooled, shipped("gut-health").manifest.threshold
    healthy = index.scores[study.external[0].cohort.y[index.rows] == 0]
    assert (healthy >= threshold).mean() <= 0.1


def test_cytokines_and_genera_of_real_visits_are_learnt_from_together(cohorts):
    recipe = load_recipe("ipop-paired").model_copy(update={"compare": []})
    [result] = run_study(recipe, cohorts, quick=True).internal
    assert "grouped by subject_id" in result.title
    assert result.own.figures["auroc"].interval[0] > 0.55


@pytest.mark.parametrize("name", ACTIVE + INACTIVE)
def test_the_manual_gives_the_shipped_figures(name):
    manual, metrics = (Path(__file__).parents[2] / "docs" / "models.md").read_text(), shipped(name).manifest.metrics
    rows = "".join(line for line in manual.splitlines() if line.startswith(f"| `{name}`"))
    assert f"`{name}`" in manual
    for figure in (metrics.get("auroc"), *metrics.get("auroc_elsewhere", {}).values()):
        assert figure is None or f"{figure:.3f}" in rows
