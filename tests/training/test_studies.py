import json
import re

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType
from sklearn.tree import DecisionTreeClassifier

from cdrisk.contracts.errors import CdriskError
from cdrisk.engine.predictions import predict
from cdrisk.inputs.kind import Rows
from cdrisk.models.model import DamagedModel, Model
from cdrisk.models.registry import CARD, GRAPH
from cdrisk.training.cohorts.simulate import PLANTED
from cdrisk.training.evaluation.validation import SplitRunner, plan
from cdrisk.training.export.export import export
from cdrisk.training.fitting.trained import TrainedModel, dataset_of, declare
from cdrisk.training.learner import learner_from
from cdrisk.training.recipes.loading import load_cohort
from cdrisk.training.recipes.recipe import load_recipe
from cdrisk.training.recipes.sections import Validation
from cdrisk.training.study import publish, run_study
from tests.support import event, json_lines, run_cdrisk, write_events
from tests.training.learners.test_learners import FOREST, LEARNERS
from tests.training.made_up import edit, edit_samples, write_cohort

pytestmark = pytest.mark.slow


def test_one_command_goes_from_files_to_a_model_that_serves_the_scores_it_was_validated_on(recipe, registry, tmp_path):
    done = run_cdrisk("train", recipe, "--registry", registry.root, "--promote", "--json")
    assert json.loads(done.stdout)["metrics"]["auroc"] > 0.75

    labs = pd.read_csv(recipe.parent / "samples.csv").head(30)
    stool = pd.read_csv(recipe.parent / "stool.csv", index_col=0)
    events = [
        event(
            row.sample_id,
            cdiff_toxin="positive",
            wbc=row.wbc,
            creatinine=row.creatinine / 88.4,
            crp=row.crp,
            profile={"method": "16s", "abundances": stool.loc[row.sample_id].to_dict()},
        )
        for row in labs.itertuples()
    ]
    done = run_cdrisk("score", write_events(tmp_path / "events.jsonl", events), "--registry", registry.root, "--json")
    served = {risk["patient_id"]: risk["probability"] for risk in json_lines(done.stdout)}
    study = run_study(load_recipe(recipe))
    expected = study.trained.scores(dataset_of(study.cohort, study.trained.specs))[:30, 0]
    assert [served[patient] for patient in labs.sample_id] == pytest.approx(expected, abs=1e-5)


def test_shuffled_labels_give_chance_for_every_learner_selection_included(tmp_path):
    """With 100 features of noise and 120 patients, a choice that saw the test rows would score far above."""
    random = np.random.default_rng(0)
    recipe = write_cohort(tmp_path, 120)
    edit_samples(tmp_path, lambda samples: samples.assign(outcome=random.permutation(["mild", "severe"] * 60)))
    stool = pd.read_csv(tmp_path / "stool.csv", index_col=0)
    noise = pd.DataFrame(random.lognormal(4, 1, (120, 100)).round(), stool.index)
    stool.join(noise.rename(columns=lambda n: f"g__Madeup{n}x")).to_csv(tmp_path / "stool.csv")
    more = {
        "formula": {"name": "symbolic", "generations": 3},
        "selected forest": FOREST | {"trees": 10, "select": {"count": 5}},
    }
    learners = [learner_from(one).model_copy(update={"title": title}) for title, one in (LEARNERS | more).items()]
    study = run_study(
        load_recipe(recipe).model_copy(update={"compare": learners, "validation": [Validation(repeats=1, folds=3)]})
    )
    areas = {name: one.figures["auroc"].value for name, one in study.internal[0].performances.items()}
    assert {name: area for name, area in areas.items() if abs(area - 0.5) > 0.14} == {}
    assert np.mean(list(areas.values())) == pytest.approx(0.5, abs=0.06)


def test_no_prediction_depends_on_the_labels_of_the_patients_tested(recipe):
    described = load_recipe(recipe)
    cohort = load_cohort(described)
    split = plan(Validation(), cohort, 1).splits[0]
    runner = SplitRunner(
        cohort, [learner_from(LEARNERS[name]) for name in ("search", "selected", "tuned")], described.decision
    )
    before = runner(split)
    cohort.y[split.test] ^= 1
    for one, other in zip(before, runner(split), strict=True):
        assert (one.scores == other.scores).all()
        assert (one.calls == other.calls).all()


@pytest.mark.parametrize("validation", [{"kind": "holdout"}, {}, {"kind": "temporal", "time": "collected"}])
def test_no_patient_is_on_both_sides_of_a_split(recipe, validation):
    edit_samples(recipe.parent, lambda samples: samples.assign(patient=samples.index % 120))
    edit(recipe, "[cohort]", '[cohort]\ngroup = "patient"')
    cohort = load_cohort(load_recipe(recipe))
    dates = np.array(cohort.samples.column("collected"))
    for train, test, _ in plan(Validation(**validation), cohort, 1).splits:
        assert not set(train % 120) & set(test % 120)
        assert len(test) == pytest.approx(40, abs=6)
        if "time" in validation:
            assert max(dates[train]) < min(dates[test])


def test_two_processes_publish_the_same_bytes_as_one(recipe, registry):
    edit(recipe, '"logistic"', '"extra-trees"\ntrees = 50')
    for jobs in (1, 2):
        publish(run_study(load_recipe(recipe), jobs=jobs), registry)
    one, two = registry.files("ours", "1"), registry.files("ours", "2")
    assert (one[GRAPH], one[CARD]) == (two[GRAPH], two[CARD])


def test_only_consecutive_patients_give_a_probability_and_made_up_ones_never_serve(recipe, registry):
    assert export(run_study(load_recipe(recipe))).manifest.calibrated
    edit(recipe, "consecutive = true", "")
    assert not export(run_study(load_recipe(recipe))).manifest.calibrated
    edit(recipe, "[cohort]", "[cohort]\nconsecutive = true\nsynthetic = true")
    manifest = publish(run_study(load_recipe(recipe)), registry)
    assert (manifest.calibrated, manifest.evidence, list(manifest.metrics)) == (False, "synthetic", ["summary"])
    with pytest.raises(CdriskError, match="synthetic"):
        registry.promote("ours", "1")


def test_a_marker_that_selection_drops_is_not_asked_of_patients(recipe):
    edit(recipe, '"logistic"', '"logistic"\nselect = { count = 2 }')
    inputs = export(run_study(load_recipe(recipe))).manifest.inputs
    assert [getattr(spec, "analyte", spec.kind) for spec in inputs] == ["wbc", "profile"]


def test_the_card_needs_nothing_outside_and_keeps_markup_as_text(recipe, registry):
    edit(recipe, "[cohort]", '[cohort]\ncredit = "<script>alert(1)</script>"\ncovariates = ["sex"]')
    edit_samples(recipe.parent, lambda samples: samples.replace({"F": "<b>$\\f$"}))
    publish(run_study(load_recipe(recipe)), registry)
    files = registry.files("ours", "1")
    card = files[CARD].decode()
    assert "&lt;script&gt;" in card
    assert "sex: &lt;b&gt;" in card
    assert not re.search(r'<script|<b>|<link|src="(?!data:)', card)
    assert not any(b"S0-0" in content for content in files.values())


def test_golden_rows_are_nobodys_and_catch_a_runtime_that_answers_differently(recipe):
    exported = export(run_study(load_recipe(recipe)))
    golden = exported.manifest.golden
    assert not any(np.isclose(exported.dataset.x[:, :3], row.features[:3]).all(axis=1).any() for row in golden)
    drifted = [golden[0].model_copy(update={"scores": [golden[0].scores[0] + 1e-4]})]
    with pytest.raises(DamagedModel, match="golden"):
        Model(exported.manifest.model_copy(update={"golden": drifted}), exported.graph).verify()


def test_a_score_on_the_cut_off_alerts_in_validation_and_in_serving_alike(recipe):
    study = run_study(load_recipe(recipe))
    exported, rule = export(study), study.trained.rule
    row = exported.dataset.x[:1]
    score = Model(exported.manifest, exported.graph).run(row)[0][0, 0]
    for threshold, label in ((score, "severe"), (np.nextafter(score, 1), "mild")):
        model = Model(exported.manifest.model_copy(update={"threshold": threshold}), exported.graph)
        assert predict(model, row, [Rows()])[0].label == label
    assert rule(np.array([[rule.threshold], [np.nextafter(rule.threshold, 0)]])).tolist() == [1, 0]


@pytest.mark.parametrize("others", [['viral = "mild"'], ['viral = "mild"', 'normal = "none"']])
def test_the_order_in_which_a_recipe_lists_classes_changes_no_answer(tmp_path, others):
    answers = []
    for classes in (['bacterial = "severe"', *others], [*others, 'bacterial = "severe"']):
        recipe = write_cohort(tmp_path)
        if len(others) > 1:
            edit_samples(
                tmp_path, lambda samples: samples.assign(outcome=samples.outcome.where(samples.crp != "<5", "none"))
            )
        edit(recipe, 'adverse = "severe"', f'adverse = "bacterial"\nclasses = {{ {", ".join(classes)} }}')
        exported = export(run_study(load_recipe(recipe)))
        worst = exported.dataset.x[exported.dataset.x[:, 0].argmax()]
        answers += predict(Model(exported.manifest, exported.graph), worst[None], [Rows()])
    assert [answer.label for answer in answers] == ["bacterial", "bacterial"]
    assert answers[0].score == pytest.approx(answers[1].score, abs=0.03)
    assert answers[0].score > 0.6


@pytest.mark.parametrize("zipmap", [True, False])
def test_a_classifier_that_gives_a_label_and_then_probabilities_is_refused_not_misread(recipe, registry, zipmap):
    exported = export(run_study(load_recipe(recipe)))
    x, y = exported.dataset.x, np.array(["viral", "bacterial"])[exported.dataset.y]
    types = [("features", DoubleTensorType([None, x.shape[1]]))]
    graph = to_onnx(DecisionTreeClassifier().fit(x, y), initial_types=types, options={"zipmap": zipmap})
    with pytest.raises(DamagedModel, match="its graph does not run"):
        registry.publish(exported.manifest, graph.SerializeToString())


def used_features(name, learner):
    recipe = load_recipe(name)
    cohort = load_cohort(recipe)
    specs = declare(cohort, cohort.labelled)
    trained = TrainedModel.fit(
        learner_from(learner or recipe.learner), recipe.decision, cohort, cohort.labelled, specs, 1
    )
    return {dataset_of(cohort, specs).names[column] for column in trained.fitted.used}


def planted(kind):
    return {feature for _, changes in PLANTED[kind].values() for feature in changes}


def test_selection_recovers_the_features_planted_in_the_simulated_immune_cohort():
    found = used_features("cdi-diagnosis-immune", None)
    assert {"gcsf", "il6", "iga_toxin_a", "Veillonella", "Anaerobutyricum"} <= found
    assert len(found - planted("immune")) <= 1  # There are 34 features of noise.


def test_thirteen_simulated_host_proteins_are_cut_to_the_planted_eight():
    assert used_features("host-response", {"name": "logistic", "select": {"count": 8}}) == planted("host-response")
