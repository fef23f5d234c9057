import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import logit

from cdrisk import evaluate
from cdrisk.cli.main import cdrisk
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe
from cdrisk.training.rules import idsa
from cdrisk.training.study import publish, run_study
from tests.support import event, write_events
from tests.training.made_up import edit, edit_samples, write_cohort

pytestmark = pytest.mark.slow


@pytest.fixture
def run(registry):
    def invoke(*arguments):
        return CliRunner().invoke(cdrisk, [*map(str, arguments), "--registry", registry.root], catch_exceptions=False)

    return invoke


@pytest.fixture
def ours(recipe, registry):
    return publish(run_study(load_recipe(recipe)), registry)


def metrics(done):
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout.splitlines()[0])["metrics"]


@pytest.mark.parametrize(("patients", "fitted"), [(400, "The intercept of"), (1500, "The intercept and slope of")])
def test_recalibrating_mends_the_level_and_changes_no_label(ours, run, registry, tmp_path, patients, fitted):
    site = write_cohort(tmp_path / "site", patients, seed=1, baseline=-2.8)
    before = metrics(run("evaluate", "ours", "--cohort", site, "--json", "--recalibrate"))
    after = metrics(run("evaluate", "ours@2", "--cohort", site, "--json"))
    assert before["observed_to_expected"] < 0.6
    assert after["observed_to_expected"] == pytest.approx(1, abs=0.03)
    assert after["calibration_slope"] == pytest.approx(
        1 if "slope" in fitted else before["calibration_slope"], abs=0.03
    )
    assert all(after[name] == before[name] for name in ("auroc", "sensitivity", "specificity"))
    assert registry.load("ours", "2").manifest.provenance["recalibrated"].startswith(fitted)
    assert registry.active("ours") is None


def test_recalibrating_three_classes_changes_no_label(recipe, run, registry, tmp_path):
    site = write_cohort(tmp_path / "site", 400, seed=1, baseline=-2.8)
    for folder in (recipe.parent, site.parent):
        edit_samples(folder, lambda samples: samples.assign(outcome=samples.outcome.where(samples.crp != "<5", "none")))
    publish(run_study(load_recipe(recipe)), registry)
    before = metrics(run("evaluate", "ours", "--cohort", site, "--json", "--recalibrate"))
    after = metrics(run("evaluate", "ours@2", "--cohort", site, "--json"))
    assert after["log_loss"] < before["log_loss"]
    assert after["accuracy"] == before["accuracy"]


def test_a_recalibrated_formula_prints_the_score_that_it_gives(recipe, run, registry, tmp_path):
    edit(recipe, '"logistic"', '"symbolic"\ngenerations = 2\ninputs = ["markers"]')
    publish(run_study(load_recipe(recipe)), registry)
    site = write_cohort(tmp_path / "site", 400, seed=1, baseline=-2.8)
    metrics(run("evaluate", "ours", "--cohort", site, "--json", "--recalibrate"))
    old, new = (registry.load("ours", version).manifest for version in "12")
    printed = [float(re.match(r"logistic\((\S+)", manifest.formula)[1]) for manifest in (old, new)]
    moved = logit(new.golden[0].scores[0]) - logit(old.golden[0].scores[0])
    assert moved < -0.5
    assert printed[1] - printed[0] == pytest.approx(moved, abs=1e-4)


def test_a_model_is_not_validated_on_its_own_training_cohort(ours, recipe, run):
    assert "was trained on this cohort" in run("evaluate", "ours", "--cohort", recipe).stderr


def test_a_case_control_cohort_or_a_rule_is_not_recalibrated(ours, run, registry, tmp_path):
    site = write_cohort(tmp_path / "site", seed=1)
    edit(site, "consecutive = true", "")
    idsa.build(registry)
    assert "Only consecutive" in run("evaluate", "ours", "--cohort", site, "--recalibrate").stderr
    assert "is a rule" in run("evaluate", "idsa-severity", "--cohort", site, "--recalibrate").stderr
    assert registry.versions("ours") == registry.versions("idsa-severity") == ["1"]


@pytest.fixture
def emitted(recipe, run, registry, tmp_path):
    """It gives a site's recipe, the risks that serving gives its patients, and their outcomes."""
    edit(recipe, '"logistic"', '"logistic"\ninputs = ["markers"]\nwithout = ["crp"]')
    publish(run_study(load_recipe(recipe)), registry)
    site = write_cohort(tmp_path / "site", seed=1)
    cohort = load_cohort(load_recipe(site))
    ids, labs = cohort.samples.ids, cohort.inputs["markers"].values
    events = [
        event(patient, cdiff_toxin="positive", wbc=row.wbc, creatinine=row.creatinine)
        for patient, row in zip(ids, labs.itertuples(), strict=True)
    ]
    risks, outcomes = tmp_path / "risks.jsonl", tmp_path / "outcomes.csv"
    risks.write_text(run("score", write_events(tmp_path / "events.jsonl", events), "--model", "ours", "--json").stdout)
    rows = [f"{patient};{answer}\n" for patient, answer in zip(ids, np.where(cohort.y, "Yes", "No"), strict=True)]
    outcomes.write_text("Patient ID;Outcome\n" + "".join(reversed(rows)))
    return site, risks, outcomes


def test_emitted_risks_and_the_cohort_that_they_came_from_give_the_same_figures(emitted, run, tmp_path):
    site, risks, outcomes = emitted
    report = tmp_path / "report.html"
    joined = metrics(run("evaluate", "ours", "--risks", risks, "--outcomes", outcomes, "--json", "--report", report))
    rerun = metrics(run("evaluate", "ours", "--cohort", site, "--json"))
    assert joined | {"summary": ""} == rerun | {"summary": ""}
    assert f"{joined['auroc']:.3f}" in report.read_text()


def test_a_withdrawn_risk_does_not_count_and_two_episodes_are_not_guessed_between(emitted, run):
    _, risks, outcomes = emitted
    lines = risks.read_text()
    first = json.loads(lines.splitlines()[0])
    arguments = "evaluate", "ours", "--risks", risks, "--outcomes", outcomes
    risks.write_text(lines + json.dumps(first | {"status": "withdrawn", "label": None, "score": None}))
    assert "Left out: 1 with no score" in run(*arguments).stderr
    risks.write_text(lines + json.dumps(first | {"episode_id": "later"}))
    assert "several risks match" in run(*arguments).stderr


def test_an_outcome_that_is_no_label_is_refused_by_line(emitted, run):
    _, risks, outcomes = emitted
    outcomes.write_text("patient_id,outcome\nS1-000,yes\nS1-001,maybe\n")
    assert "line 3: the outcome must be" in run("evaluate", "ours", "--risks", risks, "--outcomes", outcomes).stderr


def test_replicates_count_by_their_mean_score_as_in_serving(tmp_path):
    site = write_cohort(tmp_path / "site", seed=1)
    edit(site, "consecutive = true", 'consecutive = true\nreplicates_of = "specimen"')
    edit_samples(site.parent, lambda samples: samples.assign(specimen=samples.sample_id))
    originals = pd.read_csv(site.with_name("samples.csv"))
    repeats = originals.assign(sample_id=originals.sample_id + "b", wbc=originals.wbc * 1.2)
    figures = []
    for order in ([originals, repeats], [repeats, originals]):
        pd.concat(order).to_csv(site.with_name("samples.csv"), index=False)
        figures.append(evaluate("cdi-severity-formula", cohort=site).metrics)
    assert figures[0] == figures[1]


def test_a_bound_is_tested_on_only_where_serving_would_decide_it(tmp_path):
    site = write_cohort(tmp_path / "site", seed=1)
    edit_samples(site.parent, lambda samples: samples.assign(wbc=[">150", "<2", ">12", *samples.wbc[3:]]))
    assert evaluate("cdi-severity-formula", cohort=site).left_out == {
        "an input that is missing or unfit for the model": 1
    }
