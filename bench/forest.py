"""The shipped `cdi-severity` as scikit-learn holds it, for the peers that run scikit-learn."""

import os
from pathlib import Path

import joblib

from cdrisk.training.cohorts.cohort import load_cohort
from cdrisk.training.fitting.trained import dataset_of, declare
from cdrisk.training.recipes.recipe import load_recipe

MODEL = "cdi-severity"


def write_forest(folder):
    """The same recipe on the same cohort. The peers are spared its scaling and its calibration."""
    recipe = load_recipe(MODEL)
    cohort = load_cohort(recipe, Path(os.environ["CDRISK_TEST_DATA"]) / "cohorts")
    table = dataset_of(cohort, declare(cohort, cohort.testable)).rows(cohort.testable)
    joblib.dump(recipe.learner.fit(table, recipe.seed)._model, folder / "forest.joblib")
