"""A recipe takes facts about the patient, a ratio to baseline, and one analyte more than once."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import cdrisk
from cdrisk.cli.main import cdrisk as cli
from cdrisk.contracts.errors import CdriskError
from cdrisk.training.export.export import export
from cdrisk.training.fitting.trained import dataset_of, declare
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe
from cdrisk.training.study import publish, run_study
from tests.inputs.patients import lab, risks_of
from tests.support import event
from tests.training.made_up import edit, edit_samples

RECIPE = """
name = "ours"
question = "cdi-severity"

[cohort]
label = "outcome"
adverse = "severe"

[inputs.markers]
pick = "peak"

[inputs.markers.analytes]
wbc = { unit = "10*9/L", column = "wbc_max" }
wbc_min = { unit = "10*9/L", analyte = "wbc", pick = "lowest", hours_after = 96 }
creatinine = { unit = "umol/L", baseline = "usual" }
systolic_bp = { unit = "mm[Hg]", pick = "lowest", hours_before = 6 }

[inputs.context]
age = "age"
male = "sex"
toxin_positive = "toxin"
dialysis = "dialysis"
recurrent = "earlier"
hours_after = 24

[learner]
name = "logistic"

[validation]
repeats = 1
"""
LABS = ["wbc", "wbc_min", "creatinine_ratio", "systolic_bp_lowest"]
FACTS = ["age", "male", "toxin_positive", "dialysis", "recurrent"]


def write_cohort(folder, seed=0, patients=200):
    """A higher pressure and a higher lowest WBC protect."""
    random = np.random.default_rng(seed)
    high, low, rise, pressure, age = random.normal(size=(5, patients))
    male, toxin, dialysis, earlier = random.random((4, patients)) < 0.4
    usual = random.integers(50, 150, patients)
    risk = expit(-2 + high - low + rise - pressure + 0.5 * (age + male + toxin + dialysis + earlier))
    samples = {
        "wbc_max": np.exp(2.8 + 0.2 * high).round(1),
        "wbc_min": np.exp(1.3 + 0.2 * low).round(1),
        "creatinine": (usual * np.exp(0.3 + 0.2 * rise)).round(),
        "usual": usual,
        "systolic_bp": (105 + 12 * pressure).round(),
        "age": (65 + 10 * age).round(1),
        "sex": np.where(male, "M", "F"),
        "toxin": np.where(toxin, "positive", "negative"),
        "dialysis": np.where(dialysis, "yes", "no"),
        "earlier": earlier.astype(int),
        "outcome": np.where(random.random(patients) < risk, "severe", "mild"),
    }
    folder.mkdir()
    pd.DataFrame(samples).to_csv(folder / "samples.csv", index_label="sample_id")
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "recipe.toml"


@pytest.fixture
def recipe(tmp_path):
    return write_cohort(tmp_path / "cohort")


def read(recipe, column, cells):
    """It gives the features of the first samples, once their column has these cells."""
    edit_samples(recipe.parent, lambda table: table.assign(**{column: [*cells, *table[column][len(cells) :]]}))
    cohort = load_cohort(load_recipe(recipe))
    dataset = dataset_of(cohort, declare(cohort, cohort.labelled))
    return pd.DataFrame(dataset.x[: len(cells)], columns=dataset.names)


def events_of(row):
    """The results that are not in the table lie outside their windows, or are not the extremes."""
    return [
        event(birth_date=f"{2026 - int(row.age)}-01-15", sex={"F": "female", "M": "male"}[row.sex]),
        event(day=0.5, cdiff_toxin=row.toxin, dialysis=row.dialysis == "yes"),
        event(day=1.5, cdiff_toxin="positive"),
        event(day=-30, cdiff_toxin="positive" if row.earlier else "negative"),
        *(lab("wbc", value, day) for value, day in ((row.wbc_max, 1), (row.wbc_min, 3), (7.5, 0), (0.5, -3))),
        lab("creatinine", row.creatinine, 1, unit="umol/L"),
        lab("creatinine", row.usual, -20, unit="umol/L"),
        *(lab("systolic_bp", value, day) for value, day in ((row.systolic_bp, 1), (170, 0), (50, -0.5))),
    ]


@pytest.mark.parametrize("learner", ['"logistic"', '"extra-trees"\ntrees = 20'])
def test_a_patient_sent_as_events_gets_the_score_that_their_row_got_in_training(recipe, registry, learner):
    edit(recipe, '"logistic"', learner)
    study = run_study(load_recipe(recipe), quick=True)
    manifest = publish(study, registry)
    assert manifest.features == LABS + FACTS
    expected = study.trained.scores(dataset_of(study.cohort, study.trained.specs))[:, 0]
    for row in pd.read_csv(recipe.parent / "samples.csv")[:12].itertuples():
        risks = risks_of(*events_of(row), model="ours", registry=registry.root)
        [score] = [risk.score for risk in risks if risk.status == "scored"]
        assert score == pytest.approx(expected[row.Index], abs=1e-5)


def test_each_feature_has_its_own_range_and_floor_and_a_lab_that_protects_is_not_monotone(recipe):
    edit(recipe, 'pick = "peak"', 'pick = "peak"\nfloors = { wbc_min = 3 }')
    edit(recipe, '"logistic"', '"logistic"\nrising = ["wbc", "creatinine_ratio"]')
    exported, table = export(run_study(load_recipe(recipe), quick=True)), pd.read_csv(recipe.parent / "samples.csv")
    wbc, wbc_min, ratio, pressure, *_ = exported.manifest.inputs
    assert wbc.held_within == (table.wbc_max.min(), table.wbc_max.max())
    assert wbc_min.held_within == (3, table.wbc_min.max())
    assert ratio.held_within == pytest.approx((table.creatinine / table.usual).agg(["min", "max"]).tolist())
    assert not exported.manifest.monotone
    for spec in (wbc_min, pressure):
        column = exported.manifest.features.index(*spec.features)
        assert np.corrcoef(exported.dataset.x[:, column], exported.contributions[:, column])[0, 1] < -0.9


def test_facts_need_not_be_rising_for_a_model_to_be_monotone(recipe):
    edit(recipe, '"logistic"', f'"logistic"\nrising = {LABS[::2]}\nwithout = {LABS[1::2]}')
    manifest = export(run_study(load_recipe(recipe), quick=True)).manifest
    assert (manifest.monotone, manifest.features) == (True, LABS[::2] + FACTS)


def test_the_commands_show_the_model_and_test_it_on_another_cohort(recipe, registry, tmp_path):
    model = cdrisk.train(recipe, registry=registry.root, quick=True, jobs=1)
    shown = CliRunner().invoke(cli, ["models", "show", "ours", "--registry", str(registry.root)]).stdout
    for words in ("lowest wbc in 10*9/L", "peak creatinine as a ratio to its baseline", "1 for male and 0 for female"):
        assert words in shown
        assert words in model.card.read_text()

    other = write_cohort(tmp_path / "other", seed=1)
    assert cdrisk.evaluate("ours", cohort=other, registry=registry.root).metrics["auroc"] > 0.75
    for old, new, needed in (
        ('dialysis = "dialysis"', "", "dialysis: add it to inputs.context"),
        (', baseline = "usual"', "", "creatinine_ratio, the peak creatinine as a ratio"),
        ('"wbc", pick = "lowest"', '"wbc"', "wbc_min, the lowest wbc"),
    ):
        edit(other, old, new)
        with pytest.raises(CdriskError, match=f"The model needs {needed}"):
            cdrisk.evaluate("ours", cohort=other, registry=registry.root)


def test_facts_alone_answer_a_new_question_about_an_episode(recipe):
    text = RECIPE.replace('"cdi-severity"', '"relapse"')
    recipe.write_text(text[: text.index("[inputs.markers]")] + text[text.index("[inputs.context]") :])
    manifest = export(run_study(load_recipe(recipe), quick=True)).manifest
    assert (manifest.applies, manifest.features, manifest.monotone) == ("episode", FACTS, False)


@pytest.mark.parametrize(
    ("column", "feature", "cells", "values"),
    [
        ("sex", "male", ["F", "m", "Female", "MALE", "other", "U", ""], [0, 1, 0, 1, np.nan, np.nan, np.nan]),
        ("dialysis", "dialysis", ["Yes", "no", "TRUE", "false", "1.0", "0", "NA"], [1, 0, 1, 0, 1, 0, np.nan]),
        ("toxin", "toxin_positive", ["Positive", "neg", "Not detected", "unknown"], [1, 0, 0, np.nan]),
        ("age", "age", ["67.9", "0", "120", ""], [67, 0, 120, np.nan]),
    ],
)
def test_cells_are_read_as_people_write_them(recipe, column, feature, cells, values):
    np.testing.assert_array_equal(read(recipe, column, cells)[feature], values)


def test_a_ratio_needs_both_values_and_takes_a_bound_at_its_limit(recipe):
    read(recipe, "creatinine", ["93", "", "93", "93"])
    ratios = read(recipe, "usual", ["62", "62", "", "<31"]).creatinine_ratio
    np.testing.assert_allclose(ratios, [1.5, np.nan, np.nan, 3])


def test_a_number_is_a_sex_in_a_column_named_male(recipe):
    edit(recipe, 'male = "sex"', 'male = "male"')
    edit_samples(recipe.parent, lambda table: table.assign(male=table.earlier))
    assert read(recipe, "male", ["1", "0"]).male.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("column", "cell", "error"),
    [
        ("sex", "1", "sex must be blank, or F, M, female or male. A number does not say"),
        ("dialysis", "2", "dialysis must be blank, or yes or no"),
        ("toxin", "+", "toxin must be blank"),
        ("toxin", "equivocal", "toxin must be blank"),
        ("age", ">89", "age is not a plain number"),
        ("age", "999", "age must be blank, or an age in years"),
        ("age", "-1", "age must be blank, or an age in years"),
        ("usual", "0.9", "creatinine has a value that is not possible"),
    ],
)
def test_an_ambiguous_cell_is_refused_by_its_line_and_column(recipe, column, cell, error):
    with pytest.raises(CdriskError, match=rf"samples.csv, \w+ 3: {error}"):
        read(recipe, column, ["", cell])


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('wbc_min = { unit = "10*9/L",', 'systolic_bp_lowest = { column = "wbc_min", unit = "10*9/L",', "two features"),
        ('wbc_min = { unit = "10*9/L",', 'age = { column = "wbc_min", unit = "10*9/L",', "two features are named age"),
        ("wbc_min = {", "crp = {", "crp is another analyte"),
        ("wbc_min = {", '"WBC min" = {', "WBC min cannot name a feature"),
        ("wbc_min = {", "nadir = {", "has no column nadir"),
        ('analyte = "wbc", ', "", "give its entry the `analyte`"),
        ('column = "wbc_max"', 'column = "wbc_max", baseline = "wbc_min"', "only creatinine has one"),
    ],
)
def test_a_recipe_whose_features_are_unclear_is_refused(recipe, old, new, error):
    edit(recipe, old, new)
    with pytest.raises(CdriskError, match=error):
        run_study(load_recipe(recipe), quick=True)
