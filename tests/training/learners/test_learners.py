from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from cdrisk.contracts.errors import CdriskError
from cdrisk.models.model import open_session
from cdrisk.training.base.dataset import Feature
from cdrisk.training.base.graph import Graph
from cdrisk.training.base.metrics import auroc
from cdrisk.training.export.parity import check_parity, margins_graph, run_graph
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.fit import fit, held_out_margins, margins_where_known
from cdrisk.training.learner import learner_from
from tests.training.made_up import markers

FOREST = {"name": "random-forest", "trees": 50}
LEARNERS = {
    "random forest": FOREST,
    "extra trees": {"name": "extra-trees", "trees": 50},
    "decision tree": "decision-tree",
    "logistic": "logistic",
    "lasso": {"name": "logistic", "penalty": "l1"},
    "lightgbm": {"name": "lightgbm", "rounds": 40},
    "neural network": "neural-network",
    "single marker": "single-marker",
    "ensemble": {"name": "ensemble", "members": ["logistic", FOREST]},
    "search": {"name": "search", "among": ["no-skill", "logistic", "decision-tree", FOREST]},
    "tuned": {"name": "logistic", "tune": {"c": [0.01, 1]}},
    "selected": {"name": "logistic", "select": {}},
}
each_learner = pytest.mark.parametrize("learner", [learner_from(one) for one in LEARNERS.values()], ids=LEARNERS)


def calibrated(learner, table):
    """It gives the graph, and the same scores from NumPy."""
    fitted, graph = fit(learner, table, 1), Graph(len(table.features))
    calibration = Calibration.fit(held_out_margins(learner, table, 1, fitted), table.y)
    return graph.finish(*calibration.emit(*fitted.emit(graph.features))), lambda x: calibration.scores(
        fitted.margins(x)
    )


@each_learner
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_a_learner_learns_and_its_calibrated_graph_gives_the_same_scores(learner, classes):
    graph, scores = calibrated(learner, markers(classes=classes))
    new = markers(400, classes=classes, seed=1)
    extremes = np.array([[0.0] * 6, [1e9] * 6, [0, 1e9] * 3, [1e-300] * 6])
    x = np.vstack([new.x, extremes])

    assert check_parity(graph, x, scores(x)) < 1e-5
    assert auroc(scores(new.x), new.y) > 0.72
    served, contributions = run_graph(graph, new.x)
    assert np.corrcoef(contributions.sum(axis=1), logit(served[:, -1]))[0, 1] > 0.9
    if classes == 2:
        assert np.ptp(logit(served[:, 0]) - contributions.sum(axis=1)) < 1e-3


@pytest.mark.slow
@each_learner
def test_the_same_seed_gives_the_same_graph(learner):
    table = markers(60)
    assert margins_graph(fit(learner, table, 7), 6) == margins_graph(fit(learner, table, 7), 6)


def test_contributions_point_at_the_features_that_matter():
    table = markers(300)
    contributions = run_graph(calibrated(learner_from(FOREST), table)[0], table.x)[1]
    assert set(np.argsort(-np.abs(contributions).mean(axis=0))[:2]) == {0, 1}
    assert np.corrcoef(contributions[:, 0], np.log(table.x[:, 0]))[0, 1] > 0.8


def test_the_one_standard_error_rule_keeps_the_planted_features_alone():
    fitted = fit(learner_from(LEARNERS["selected"]), markers(400, width=30), 1)
    assert fitted.used.tolist() == [0, 1]


def test_a_search_prefers_the_learner_that_can_see_an_interaction():
    table = markers(300, width=3, effect=0)
    table = replace(table, y=((table.x[:, 0] > 1) ^ (table.x[:, 1] > 1)).astype(int))
    search = learner_from({"name": "search", "among": ["no-skill", "logistic", FOREST], "ensemble": False})
    assert fit(search, table, 1).card_tables()[0].rows[0][0] == "random-forest"


def test_a_forest_does_not_take_a_replicate_of_a_training_row_as_unseen():
    table = markers(60, effect=0)
    table, learner = table.rows(np.repeat(np.arange(60), 4)), learner_from(FOREST)
    assert auroc(held_out_margins(learner, table, 1, fit(learner, table, 1)), table.y) < 0.7


def test_a_late_fusion_learns_each_part_from_all_who_have_it():
    table = markers(600, width=2)
    x = table.x.copy()
    x[40:, 0] = np.nan
    x[:40, 1] = x[:40, 1][::-1]  # Those who have both show nothing of the second.
    features = (Feature("lab", "markers", "amount"), Feature("taxon", "profile", "amount"))
    table = replace(table, x=x, features=features, judged=np.arange(600) < 40)
    members = [{"name": "logistic", "inputs": [name]} for name in ("markers", "profile")]
    fitted = fit(learner_from({"name": "ensemble", "members": members}), table, 1)
    low, high = fitted.margins(np.array([[1, 0.5], [1, 8]]))[:, 0]
    assert high - low > 1


def test_a_forest_never_meets_a_missing_marker():
    """Its export would send NaN down another branch than scikit-learn does."""
    table = markers()
    x = table.x.copy()
    x[::7, 0] = np.nan
    gappy, whole = (
        fit(learner_from(FOREST), one, 1) for one in (replace(table, x=x), table.rows(np.isfinite(x[:, 0])))
    )
    assert margins_graph(gappy, 6) == margins_graph(whole, 6)
    assert np.isnan(margins_where_known(gappy, x, 1)[:, 0]).tolist() == np.isnan(x[:, 0]).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random forest", "extra trees", "decision tree", "lightgbm"])
def test_ferritin_a_float32_step_either_side_of_each_split_falls_as_it_did_in_training(name):
    table = markers(120, width=1)
    graph, scores = calibrated(learner_from(LEARNERS[name]), replace(table, x=table.x * 40_000))
    grid = np.geomspace(1e3, 2e6, 3000)[:, None]
    steps = np.flatnonzero(np.diff(scores(grid)[:, 0]))
    low, high = grid[steps], grid[steps + 1]
    for _ in range(24):
        middle = (low + high) / 2
        is_below = scores(middle) == scores(low)
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    single = low.astype(np.float32)
    x = np.vstack([low, high, single, np.nextafter(single, np.inf), np.nextafter(single, 0)])
    assert len(steps) > 2
    assert check_parity(graph, x, scores(x)) < 1e-5


def test_a_graph_that_differs_only_in_its_calibration_is_not_published():
    table = markers()
    graph, scores = calibrated(learner_from(FOREST), table)
    with pytest.raises(CdriskError, match="nothing was published"):
        check_parity(graph, table.x, scores(table.x) ** 1.001)


def test_hipca_splits_its_index_into_t2_and_q_and_blames_the_raised_species():
    random = np.random.default_rng(0)
    table = markers(400, width=20)
    x = random.lognormal(size=(400, 20)) * np.where(table.y[:, None] * (np.arange(20) < 12), 3, 1) / 1000
    table = replace(table, x=x, features=tuple(Feature(name, "profile", "share") for name in table.names))
    fitted = fit(learner_from({"name": "hipca", "variance": 0.7}), table, 1)
    odd = np.median(x[table.y == 0], axis=0, keepdims=True)
    odd[0, 5] = 0.6
    graph, rows = margins_graph(fitted, 20), np.vstack([odd, x])
    index, contributions, t2, q = open_session(graph).run(["scores", "contributions", "t2", "q"], {"features": rows})
    facts = dict(fitted.card_tables()[0].rows)

    assert fitted.used.tolist() == list(range(12))
    assert check_parity(graph, rows, fitted.margins(rows)) < 1e-9
    assert index == pytest.approx(t2 / facts["Nominal limit of T²"] + q / facts["Nominal limit of Q"])
    assert contributions[0].argmax() == 5
