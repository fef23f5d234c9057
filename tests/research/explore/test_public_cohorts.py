import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdrisk.research.explore import overview
from cdrisk.research.explore.frames import CohortFrames
from cdrisk.research.explore.parts import CsvTable
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe
from tests.support import lacking, program

pytestmark = pytest.mark.slow


def frames_of(name, cohorts):
    recipe = load_recipe(name)
    return CohortFrames(recipe, load_cohort(recipe, cohorts))


def csv_tables(section, frames):
    return {part.name: part.table for part in section(frames) if isinstance(part, CsvTable)}


def cautions(frames, kind):
    return " ".join(csv_tables(overview.cautions_found, frames)["hazards"].query("kind == @kind")["text"])


@pytest.fixture(scope="module")
def schubert(cohorts):
    return frames_of("cdi-diagnosis", cohorts)


@pytest.fixture(scope="module")
def vegan(schubert, tmp_path_factory):
    if subprocess.run([program("Rscript"), "-e", "find.package('vegan')"], capture_output=True).returncode:
        lacking("R's vegan is not installed")
    folder, rows = tmp_path_factory.mktemp("vegan"), schubert.abundances.index
    schubert.abundances.astype(int).to_csv(folder / "counts.csv", index=False)
    terms = schubert.cohort.samples.frame.loc[rows, ["label", "age", "sex", "antibiotics", "seq_run"]]
    terms.to_csv(folder / "terms.csv", index=False)
    subprocess.run(["Rscript", Path(__file__).with_name("vegan.R")], cwd=folder, check=True)
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def test_alpha_diversity_agrees_with_vegan(schubert, vegan):
    ours = csv_tables(overview.alpha_diversity, schubert)["alpha-diversity"]
    assert len(ours) > 330
    np.testing.assert_allclose(ours[vegan["alpha"].columns], vegan["alpha"], rtol=1e-9)


def test_the_ordination_and_permanova_agree_with_vegan(schubert, vegan):
    ours = csv_tables(overview.beta_diversity, schubert)
    np.testing.assert_allclose(ours["profile-ordination"].iloc[:, 2:].abs(), vegan["pcoa"].abs(), atol=1e-9)
    for given in ("nothing", "the others"):
        tests = ours["profile-permanova"].query("given == @given")
        np.testing.assert_allclose(tests[["df", "R2", "F"]], vegan[given][["Df", "R2", "F"]], rtol=1e-9)
        # vegan is slow, so it makes only 99 permutations.
        p = tests["p"].to_numpy()
        assert (abs(vegan[given]["Pr(>F)"] - p) <= 0.01 + 3 * np.sqrt(p * (1 - p) / 99)).all()


def test_the_sequencing_runs_of_the_schubert_cohort_are_found_unprompted(schubert):
    assert "seq_run" not in schubert.cohort.section.covariates
    assert "confounded with seq_run, which alone tells “healthy_control”" in cautions(schubert, "confounded")


@pytest.mark.parametrize("recipe", ["cdi-severity", "cdi-severity-fused"])
def test_the_missing_labs_of_the_michigan_cohort_are_found_unprompted(cohorts, recipe):
    found = cautions(frames_of(recipe, cohorts), "missingness")
    assert "Missing wbc" in found
    assert "Among year 2017, 0 of" in found
