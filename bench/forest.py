"""This fits the shipped `cdi-severity` as a scikit-learn forest, for the peers that run scikit-learn."""

import os
from pathlib import Path

import joblib

from cdrisk.training.fitting.trained import dataset_of, declare
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe

MODEL = "cdi-severity"


def write_forest(folder):
    """It uses the same recipe and cohort, but spares the peers the scaling and the calibration."""
    recipe = load_recipe(MODEL)
    cohort = load_cohort(recipe, Path(os.environ["CDRISK_TEST_DATA"]) / "cohorts")
    table = dataset_of(cohort, declare(cohort, cohort.testable)).rows(cohort.testable)
    joblib.dump(recipe.learner.fit(table, recipe.seed)._model, folder / "forest.joblib")
