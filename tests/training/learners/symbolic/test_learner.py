"""Every patient here is simulated."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydantic import ValidationError
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from cdrisk.contracts.errors import CdriskError
from cdrisk.models.model import open_session
from cdrisk.training.base.dataset import Dataset, Feature
from cdrisk.training.base.graph import Graph
from cdrisk.training.export.parity import check_parity, margins_graph, run_graph
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.learner import learner_from
from cdrisk.training.learners.symbolic.formula import recalibrated
from tests.training.learners.symbolic.by_hand import by_hand, nodes_in


def drawn(random, x, log_odds, names=()):
    table = Dataset.plain(x, (random.random(len(x)) < expit(log_odds)).astype(int))
    return replace(table, features=(*(Feature(n, "markers", "real") for n in names), *table.features[len(names) :]))


def labs(seed=0, rows=600):
    random = np.random.default_rng(seed)
    x = random.lognormal([2.3, 0], 0.6, (rows, 2))
    return drawn(random, x, 1.5 * np.log(x[:, 0] * x[:, 1]) - 5, ["wbc", "creatinine"])


def u_shaped(seed=0, rows=600):
    """Both ends of the first marker are dangerous, and the second protects."""
    random = np.random.default_rng(seed)
    x = random.lognormal([2.3, 0], 0.7, (rows, 2))
    return drawn(random, x, 2 * np.log(x[:, 0] / 9) ** 2 - np.log(x[:, 1]) - 1.5, ["wbc", "albumin"])


def genera(seed=0, rows=400):
    """There are 200 sparse shares and one marker, and only the first four columns matter."""
    random = np.random.default_rng(seed)
    counts = np.floor(random.lognormal(1, 2.5, (rows, 200)))
    x = np.column_stack([random.lognormal(size=rows), counts / counts.sum(axis=1, keepdims=True)])
    logs = np.log(x[:, :4] + 1e-4)
    log_odds = (logs - logs.mean(axis=0)) @ [1.2, 0.6, 0.6, -0.6]
    return drawn(random, x, log_odds, ["IL-6", "Escherichia/Shigella", "Enterococcus", "Blautia"])


def interacting(seed=0, rows=500):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 30))
    return drawn(random, x, 2 * x[:, 7] * x[:, 19] + x[:, 2])


def three_classes(seed=0, rows=400):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    return Dataset.plain(np.exp(random.normal(size=(rows, 5)) + 1.8 * np.eye(3, 5)[y]), y)


def flat(seed=0, rows=40):
    return Dataset.plain(np.zeros((rows, 3)), np.arange(rows) % 2)


COHORTS = [labs, u_shaped, genera, interacting, three_classes, flat]


def symbolic(**options):
    return learner_from({"name": "symbolic", **options})


@cache
def fitted_to(cohort):
    return symbolic().fit(cohort(), 1)


@cache
def session_of(cohort):
    return open_session(margins_graph(fitted_to(cohort), len(cohort().features)))


def auroc(fitted, table):
    return roc_auc_score(table.y, fitted.margins(table.x)[:, 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cohort", "planted", "least"),
    [(labs, {0, 1}, 0.78), (u_shaped, {0, 1}, 0.73), (genera, {0, 1, 2, 3}, 0.86), (interacting, {2, 7, 19}, 0.81)],
)
def test_what_was_planted_is_found_and_holds_on_new_patients(cohort, planted, least):
    assert planted <= set(fitted_to(cohort).used)
    assert auroc(fitted_to(cohort), cohort(seed=9, rows=3000)) > least


def test_a_simple_truth_gets_a_short_formula():
    assert " F = ln(wbc * creatinine); " in fitted_to(labs).formula()


@pytest.mark.parametrize("limit", [1, 4, 9, 15])
def test_the_printed_formula_keeps_to_the_node_limit(limit):
    assert limit // 2 < nodes_in(symbolic(max_nodes=limit).fit(genera(), 1).formula()) <= limit


@pytest.mark.slow
@pytest.mark.parametrize("cohort", COHORTS)
def test_the_printed_formula_the_graph_and_the_fit_give_one_calibrated_score(cohort):
    table, fitted = cohort(seed=3, rows=100), fitted_to(cohort)
    x = np.vstack([table.x, 0 * table.x[:1], 1e6 * table.x[:5]])
    calibration = Calibration(0.83, np.array([0.4, -0.3, 0.1][: len(table.direction)]))
    scores = calibration.scores(fitted.margins(x))
    graph = Graph(x.shape[1])
    check_parity(graph.finish(*calibration.emit(*fitted.emit(graph.features))), x, scores)
    text = fitted.formula(calibration.slope, calibration.intercepts)
    assert by_hand(text, table.names, x) == pytest.approx(scores, abs=1e-5)


def test_the_text_follows_a_recalibration():
    text = "logistic(-3 - 0.5 * F) where F = a + 2 * F1; a held within 1 to 2"
    assert recalibrated(text, 2, 1.5) == "logistic(-4.5 - 1 * F) where F = a + 2 * F1; a held within 1 to 2"


@pytest.mark.slow
@pytest.mark.parametrize("cohort", COHORTS)
@settings(max_examples=50)
@given(data=st.data())
def test_the_graph_is_finite_and_bounded_for_any_numbers(cohort, data):
    fitted = fitted_to(cohort)
    extremes = st.sampled_from([0.0, 5e-324, 1e-300, 1.0, 1.7e308, -1.7e308])
    x = data.draw(arrays(float, (4, len(cohort().features)), elements=extremes | st.floats(allow_nan=False)))
    margins, contributions = session_of(cohort).run(None, {"features": x})
    assert np.abs(margins).max() < 30
    assert np.isfinite(contributions).all()
    assert margins == pytest.approx(fitted.margins(x), abs=1e-6)


@pytest.mark.slow
@settings(max_examples=40)
@given(arrays(float, (12, 3), elements=st.floats(-1e300, 1e300) | st.floats(0, 5)), st.integers(0, 99))
@pytest.mark.filterwarnings("error")
def test_any_training_table_gives_a_finite_model(x, seed):
    fitted = symbolic(generations=2).fit(Dataset.plain(x, np.arange(12) % 2), seed)
    rows = np.vstack([x, x[::-1, ::-1], np.zeros((1, 3))])
    assert all(np.isfinite(part).all() for part in run_graph(margins_graph(fitted, 3), rows))


def test_a_contribution_is_the_move_from_the_median_and_zero_for_features_not_used():
    table, fitted = genera(), fitted_to(genera)
    margins, contributions = run_graph(margins_graph(fitted, 201), table.x)
    assert set(np.flatnonzero(contributions.any(axis=0))) == set(fitted.used)
    typical = table.x.copy()
    typical[:, 2] = np.median(table.x[:, 2])
    assert contributions[:, 2] == pytest.approx((margins - fitted.margins(typical))[:, 0], abs=1e-6)


def steps(fitted):
    """It shows how the log-odds move along each marker, far past the training values."""
    axis = np.r_[0, np.geomspace(0.01, 1000, 80)]
    surface = fitted.margins(np.dstack(np.meshgrid(axis, axis, indexing="ij")).reshape(-1, 2)).reshape(81, 81)
    return np.diff(surface, axis=0), np.diff(surface, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_demanded_trend_holds_even_against_the_data(seed):
    assert all(along.min() < -0.01 for along in steps(fitted_to(u_shaped)))
    by_wbc, by_albumin = steps(symbolic(rising=["WBC", "albumin"]).fit(u_shaped(seed), seed))
    assert min(by_wbc.min(), by_albumin.min()) >= -1e-12
    assert by_wbc.max() > 0.01
    assert steps(symbolic(falling=["wbc"]).fit(u_shaped(seed), seed))[0].max() <= 1e-12


@pytest.mark.slow
def test_among_several_classes_a_trend_holds_for_the_adverse_ones():
    table = three_classes()
    raised = table.x * [2, 1, 1, 1, 1]

    def least_change(fitted):
        before, after = (Calibration(1, np.zeros(3)).scores(fitted.margins(x))[:, 2] for x in (table.x, raised))
        return (after - before).min()

    assert least_change(fitted_to(three_classes)) < -0.01
    assert least_change(symbolic(rising=["x0"]).fit(table, 1)) >= -1e-12


def test_a_trend_that_cannot_be_kept_is_refused():
    with pytest.raises(CdriskError, match=r"wcb is to be rising, .* wbc, creatinine"):
        symbolic(rising=["wcb"]).fit(labs(), 1)
    with pytest.raises(ValidationError, match="both rising and falling"):
        symbolic(rising=["wbc"], falling=["WBC"])
    with pytest.raises(ValidationError, match="select"):
        symbolic(rising=["wbc"], select={})


def test_only_the_patients_that_it_will_meet_shape_the_formula():
    table = replace(labs(), judged=np.arange(600) < 300)
    assert symbolic().fit(table, 1).formula() == symbolic().fit(table.rows(table.judged), 1).formula()


@pytest.mark.slow
def test_the_same_seed_gives_the_same_formula_in_another_process():
    script = f"from {__name__} import *; print(fitted_to(genera).formula())"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[4],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == fitted_to(genera).formula(), done.stderr


@pytest.mark.slow
def test_the_front_grows_to_the_chosen_formula():
    [front] = fitted_to(genera).card_tables()
    sizes, _, held_out, texts = zip(*front.rows, strict=True)
    assert list(sizes) == sorted(set(sizes)) == [nodes_in(f"F = {text}") for text in texts]
    assert held_out[-1] > held_out[0] + 0.1
    assert f"F = {texts[-1]};" in fitted_to(genera).formula()


@pytest.mark.slow
def test_with_shuffled_labels_the_front_shows_chance_where_training_flatters():
    table = genera()
    [front] = symbolic().fit(replace(table, y=np.random.default_rng(0).permutation(table.y)), 1).card_tables()
    _, training, held_out, _ = front.rows[-1]
    assert training > 0.62
    assert held_out == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
def test_the_one_standard_error_rule_drops_what_does_not_hold_in_other_folds():
    random = np.random.default_rng(0)
    x = random.lognormal(size=(150, 200))
    table, cautious = drawn(random, x, 1.5 * np.log(x[:, 0])), symbolic(choose_by="one-standard-error", generations=8)
    assert len(symbolic(generations=8).fit(table, 1).used) > 1
    fitted = cautious.fit(table, 1)
    assert list(fitted.used) == [0]
    assert 0.7 < roc_auc_score(table.y, fitted.held_out[:, 0]) < auroc(fitted, table)
    assert {0, 1, 2, 3} <= set(cautious.fit(genera(), 1).used)
