import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from cdrisk import CdriskError, evaluate, score, train
from cdrisk.cli.main import cdrisk
from cdrisk.models.registry import Registry
from tests.support import event
from tests.training.made_up import RECIPE, write_cohort

ROOT = Path(__file__).parents[2]
ON_TWO_LABS = RECIPE.replace('"logistic"', '"logistic"\ninputs = ["markers"]\nwithout = ["crp"]')


def run(*arguments):
    done = CliRunner().invoke(cdrisk, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), recipe=ON_TWO_LABS)


@pytest.fixture(scope="module")
def model(recipe, tmp_path_factory):
    return train(recipe, registry=tmp_path_factory.mktemp("registry"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("site"), seed=1)


@pytest.fixture(scope="module")
def outcomes(site):
    samples = pd.read_csv(site.with_name("samples.csv"))
    return samples.assign(patient_id=samples.sample_id, outcome=samples.outcome == "severe")


@pytest.fixture(scope="module")
def risks(model, outcomes):
    events = [
        event(row.patient_id, cdiff_toxin="positive", wbc=row.wbc, creatinine=row.creatinine / 88.42)
        for row in outcomes.itertuples()
    ]
    return score(events, model="ours", registry=model.registry).risks


def test_training_publishes_a_version_that_does_not_serve_yet(model):
    assert (model.name, model.version) == ("ours", "1")
    assert "Performance" in model.card.read_text()
    assert Registry(model.registry).active("ours") is None


def test_the_frame_has_the_figures_of_each_learner(model):
    aurocs = model.to_pandas().query("figure == 'auroc'").set_index("learner")
    assert list(aurocs.index) == ["logistic", "best single feature", "no skill"]
    own = aurocs.loc["logistic"]
    assert round(own.value, 3) == model.metrics["auroc"]
    assert aurocs.value["no skill"] < own.low < own.value < own.high


@pytest.mark.slow
def test_the_function_prints_nothing_and_gives_the_figures_of_the_command(recipe, tmp_path, capfd):
    warnings = []
    model = train(str(recipe), registry=tmp_path, promote=True, on_warning=warnings.append)
    evaluate("ours", cohort=write_cohort(tmp_path / "site", seed=1), registry=tmp_path)
    assert capfd.readouterr() == ("", "")
    assert any("the intervals are wide" in warning for warning in warnings)
    assert Registry(tmp_path).active("ours") == "1"
    assert json.loads(run("train", recipe, "--registry", tmp_path, "--json"))["metrics"] == model.metrics


def test_a_rule_is_published_without_figures(tmp_path):
    rule = train("idsa-severity", registry=tmp_path)
    assert rule.manifest.evidence == "guideline"
    assert rule.to_pandas().empty


def test_risks_and_a_frame_of_outcomes_give_the_figures_of_their_cohort(model, site, risks, outcomes):
    rerun = evaluate("ours", cohort=site, registry=model.registry)
    joined = evaluate("ours", risks=risks, outcomes=outcomes, registry=model.registry)
    assert joined.counts == rerun.counts == {"mild": sum(~outcomes.outcome), "severe": sum(outcomes.outcome)}
    assert joined.metrics["auroc"] == rerun.metrics["auroc"] > 0.7
    assert round(rerun.to_pandas().set_index("figure").value["auroc"], 3) == rerun.metrics["auroc"]


def test_a_missing_outcome_in_a_frame_is_left_out_and_counted(model, risks, outcomes):
    frame = outcomes.assign(outcome=outcomes.outcome.astype(float).where(outcomes.index >= 3))
    assert evaluate("ours", risks=risks, outcomes=frame, registry=model.registry).left_out == {"no outcome": 3}


@pytest.mark.slow
def test_an_evaluation_writes_a_report_and_publishes_a_recalibrated_version(model, site, tmp_path):
    registry = shutil.copytree(model.registry, tmp_path / "registry")
    tested = evaluate("ours@1", cohort=site, registry=registry)
    tested.write_report(tmp_path / "report.html")
    assert f"{tested.metrics['auroc']:.3f}" in (tmp_path / "report.html").read_text()
    assert tested.recalibrate(promote=True).version == Registry(registry).active("ours") == "2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give cohort, or both risks and outcomes"),
        ({"risks": []}, "Give cohort, or both risks and outcomes"),
        ({"cohort": "absent.toml"}, "neither a file nor a built-in recipe"),
        ({"risks": "absent.jsonl", "outcomes": pd.DataFrame()}, "absent.jsonl: No such file"),
        ({"risks": [], "outcomes": "absent.csv"}, "absent.csv: No such file"),
        ({"risks": [], "outcomes": {"patient_id": ["A"]}}, "a path or a DataFrame"),
        ({"risks": [{"score": 1}], "outcomes": pd.DataFrame()}, "risks is the path of a JSON Lines file"),
        ({"risks": [], "outcomes": pd.DataFrame({"patient_id": ["A"], "died": [1]})}, "no column outcome"),
        ({"cohort": "cdi-severity", "regstry": "x"}, "regstry: there is no such setting"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_its_cause(model, arguments, message):
    with pytest.raises(CdriskError, match=message):
        evaluate("ours", registry=model.registry, **arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("absent.toml", {}, "neither a file nor a built-in recipe"),
        ("cdi-severity", {}, "There is no cohort folder"),
        ("cdi-severity", {"jobs": 0}, "1 or more"),
        ("host-response", {"promote": True}, "synthetic data cannot be promoted"),
    ],
)
def test_what_cannot_be_trained_is_refused_and_publishes_nothing(tmp_path, name, arguments, message):
    with pytest.raises(CdriskError, match=message):
        train(name, registry=tmp_path, **arguments)
    assert not list(tmp_path.glob("*/*/manifest.json"))


@pytest.mark.slow
@pytest.mark.parametrize("call", ["train('cdi-severity')", "evaluate('cdi-severity', cohort='cdi-severity')"])
def test_without_the_training_libraries_the_error_names_the_extra(call):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['pandas', 'sklearn', 'scipy', 'onnx', 'matplotlib']))\n"
        f"import cdrisk; cdrisk.{call}"
    )
    last_line = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert re.search(r'CdriskError: \S+ is not installed.* pip install "\.\[train\]"', last_line)


@pytest.mark.slow
def test_the_documented_example_runs(tmp_path):
    [script] = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/training.md").read_text(), re.MULTILINE | re.DOTALL)
    shutil.copytree(ROOT / "examples/training", tmp_path / "examples/training")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "idsa-rule" in done.stdout
    assert (tmp_path / "next-year.html").exists()
