import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.contracts.errors import CdriskError
from cdrisk.training.fitting.trained import dataset_of, declare
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import built_in_names, load_recipe
from cdrisk.training.study import run_study
from tests.training.made_up import edit, edit_samples, write_cohort


def table(recipe):
    cohort = load_cohort(load_recipe(recipe))
    return dataset_of(cohort, declare(cohort, cohort.labelled))


def setting(row, column, value):
    def change(samples):
        samples.loc[row, column] = value
        return samples

    return change


def test_values_are_converted_and_bounds_taken_at_their_limit(recipe):
    edit_samples(recipe.parent, setting(0, ["creatinine", "crp"], ["132.6", "<0.09"]))
    cohort = load_cohort(load_recipe(recipe))
    assert cohort.inputs["markers"].values.loc[0, ["creatinine", "crp"]].tolist() == [1.5, 0.09]
    assert [spec.censored for spec in declare(cohort, cohort.labelled)["markers"]] == ["abstain", "abstain", "limit"]


def test_a_european_export_with_a_title_and_capitals_gives_the_same_table(recipe):
    clean, path = table(recipe), recipe.parent / "samples.csv"
    header, rows = path.read_text().split("\n", 1)
    rows = rows.replace(",", ";").replace(".", ",").replace("severe", "SEVERE ", 3)
    path.write_bytes(f"\ufeffWard export\n\n{header.replace(',', ';').upper()}\n{rows}".replace("\n", "\r\n").encode())
    saved = table(recipe)
    assert (saved.x == clean.x).all()
    assert (saved.y == clean.y).all()


def test_a_workbook_and_mothur_files_in_another_order_give_the_same_table(recipe):
    clean, folder = table(recipe), recipe.parent
    pd.read_csv(folder / "samples.csv").to_excel(folder / "samples.xlsx", index=False)
    counts = pd.read_csv(folder / "stool.csv", index_col=0).iloc[::-1]
    otus = [f"Otu{n + 1:03}" for n in range(counts.shape[1])]
    lineages = [f"Bacteria(100);P(100);C(100);O(100);F(100);{genus}(99);" for genus in counts]
    pd.DataFrame({"OTU": otus, "Size": 1, "Taxonomy": lineages}).to_csv(folder / "a.taxonomy", sep="\t", index=False)
    start = pd.DataFrame({"label": "0.03", "Group": counts.index, "numOtus": len(otus)}, counts.index)
    start.join(counts.set_axis(otus, axis=1)).to_csv(folder / "a.shared", sep="\t", index=False)
    edit(recipe, "[cohort]", '[cohort]\nsamples = "samples.xlsx"')
    edit(recipe, '"stool.csv"', '"a.shared"\ntaxonomy = "a.taxonomy"')
    assert (table(recipe).x == clean.x).all()


def test_gaps_are_counted_and_never_filled(recipe):
    edit_samples(recipe.parent, setting([0, 1], "wbc", ["", "NA"]))
    edit_samples(recipe.parent, setting(2, "outcome", ""))
    edit(recipe.parent / "stool.csv", "S0-003", "someone-else")
    cohort = load_cohort(load_recipe(recipe))
    assert sorted(cohort.left_out().values()) == [1, 1, 2]
    assert cohort.testable[0] == 4
    assert np.isnan(table(recipe).x[[0, 1], 0]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (setting(3, "wbc", "high"), "samples.csv, line 5: wbc is not a number"),
        (setting(3, "wbc", "15000"), "line 5: wbc has a value that is not possible"),
        (setting(3, "sample_id", "S0-000"), "line 5: sample_id repeats that of line 2"),
        (setting(3, "sample_id", ""), "line 5: sample_id is blank"),
        (setting(3, "outcome", "sever"), "The class sever has 1 usable"),
        (lambda samples: samples.drop(columns="crp"), "has no column crp"),
        (lambda samples: samples.assign(outcome="severe"), "gives 1 classes"),
        (lambda samples: samples.assign(sample_id="x" + samples.sample_id), "No sample of stool.csv is in"),
        (lambda samples: samples.assign(patient_id=samples.index // 2), 'Add group = "patient_id"'),
    ],
)
def test_an_error_in_a_cohort_is_named_before_any_training(recipe, change, message):
    edit_samples(recipe.parent, change)
    with pytest.raises(CdriskError, match=message) as raised:
        run_study(load_recipe(recipe), progress=lambda *_: pytest.fail("training began"))
    assert "S0-0" not in str(raised.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeets", "validation.0.repeets: there is no such option"),
        ('"logistic"', '"xgboost"', "xgboost is not among the learners: .*lightgbm"),
        ('"logistic"', '"logistic"\ntrees = 5', "learner.trees: there is no such option"),
        ('"logistic"', '"logistic"\ntune = { c = [-1] }', "cannot be tuned so"),
        ('"logistic"', '"logistic"\nwithout = ["Enterococus"]', "names Enterococus, not among"),
        ("inputs.profile", "inputs.microbiome", "microbiome is not among the inputs"),
        ('adverse = "severe"', "", "which class is the worse, among: mild, severe"),
        ("[cohort]", '[cohort]\nclasses = { low = "mlid", severe = "severe" }', "in no class: mild"),
        ("umol/L", "furlongs", "creatinine has an unknown unit"),
        ("crp =", "crap =", "crap is not a measured analyte"),
        ('method = "16s"', "", "does not show how it was made"),
        ("stool.csv", "poo.csv", "There is no poo.csv"),
        ("[cohort]", "[cohort", "is not TOML"),
        ("[cohort]", 'extends = "recipe.toml"\n[cohort]', "extends itself"),
        ("[cohort]", '[manifest]\nevidence = "external"\n[cohort]', "cannot set evidence"),
        ("[cohort]", '[manifest]\nalert_labels = ["bad"]\n[cohort]', "must be among the labels"),
        ("[cohort]", "[decision]\ncosts.bad.mild = 2\n[cohort]", "among: mild, severe"),
        ("repeats = 1", 'kind = "temporal"\ntime = "sex"', "neither a year nor a date"),
    ],
)
def test_an_error_in_a_recipe_is_named_before_any_training(recipe, old, new, message):
    edit(recipe, old, new)
    with pytest.raises(CdriskError, match=message):
        run_study(load_recipe(recipe), progress=lambda *_: pytest.fail("training began"))


def test_a_recipe_on_other_patients_inherits_the_method_and_no_claim_about_the_cohort(tmp_path):
    (tmp_path / "ours.toml").write_text('extends = "cdi-diagnosis"\n[cohort]\nsamples = "ours.csv"\nadverse = "cdi"')
    ours = load_recipe(tmp_path / "ours.toml")
    assert ours.learner == load_recipe("cdi-diagnosis").learner
    assert (ours.cohort.credit, ours.external, ours.card.limits) == ("", [], [])


@pytest.mark.parametrize("name", built_in_names())
def test_each_built_in_recipe_is_valid(name):
    assert load_recipe(name).name == name


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 19), st.sampled_from(["sample_id", "wbc", "crp", "outcome"]), st.text(max_size=8))
def test_any_cell_is_read_or_refused_in_words(tmp_path_factory, row, column, text):
    recipe = write_cohort(tmp_path_factory.mktemp("cohort"), 20)
    edit_samples(recipe.parent, setting(row, column, text))
    try:
        values = load_cohort(load_recipe(recipe)).inputs["markers"].values
    except CdriskError:
        return
    assert not (values < 0).any(axis=None)


def with_ages(recipe, rows, conditions="at_least = { age = 18 }"):
    (recipe.parent / "patients.csv").write_text("\n".join(["sample_id,age,ward", *rows]))
    edit(recipe, "[cohort]", f'[cohort]\njoin = "patients.csv"\n{conditions}')
    return load_cohort(load_recipe(recipe))


def test_a_cohort_is_restricted_by_the_columns_of_a_joined_table(recipe):
    rows = [f"S0-{n:03},{n},{'AB'[n % 2]}" for n in reversed(range(100))] + ["S0-100,,A"]
    samples = with_ages(recipe, rows, 'at_least = { age = 18 }\nwhere = { ward = "A" }').samples
    assert samples.ids == [f"S0-{n:03}" for n in range(18, 100, 2)]
    assert samples.frame["age"].tolist() == [str(n) for n in range(18, 100, 2)]
    assert samples.excluded == {"ward is A": 149, "age is at least 18": 10}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("S0-001,>89,A", "patients.csv, line 2: age is not a plain number"),
        ("S0-001,17,A", "no samples whose age is at least 18"),
        ("other,40,A", "No sample of patients.csv"),
    ],
)
def test_a_restriction_that_cannot_be_applied_says_why(recipe, row, message):
    with pytest.raises(CdriskError, match=message):
        with_ages(recipe, [row])
