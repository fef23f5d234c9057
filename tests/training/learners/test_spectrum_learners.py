import numpy as np
import pytest

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.spectrum_input import feature_name
from cdrisk.training.base.dataset import Dataset, Feature
from cdrisk.training.cohorts.spectra.marker_peaks import discover
from cdrisk.training.export.parity import check_parity, margins_graph, run_graph
from cdrisk.training.learner import learner_from
from cdrisk.training.learners._vae import Vae

MASSES = 3000 + 5 * np.arange(60)
MARKERS = [10, 25, 40]
LEARNERS = [
    "knn", "pls-da", "svm", "dblr-fs", "fa-vae", {"name": "dblr-fs", "priors": [3050]},
    {"name": "dblr-fs", "priors": "discovered"}, {"name": "on-markers", "of": "knn"},
    *({"name": "on-markers", "of": name} for name in ("decision-tree", "lightgbm")),
]  # fmt: skip


def made_up(classes, seed, rows=120, rise=4.0):
    """Each class has a peak of its own, and all have that of column 50."""
    y = np.arange(rows) % classes
    x = np.random.default_rng(seed).gamma(2, 0.2, (rows, len(MASSES)))
    x[:, 50] += 6
    x[np.arange(rows), np.array(MARKERS)[y]] += rise
    features = tuple(Feature(feature_name(mass), "spectrum", "real") for mass in MASSES)
    return Dataset(x, y, np.arange(rows), np.ones(rows, bool), features, tuple("abc"[:classes]), (1,))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("written", LEARNERS, ids=str)
def test_each_learner_finds_the_markers_and_its_graph_gives_the_same_numbers(written, classes):
    train, test = made_up(classes, 1), made_up(classes, 2)
    fitted = learner_from(written).fit(train, 1)
    margins, graph = fitted.margins(test.x), margins_graph(fitted, len(MASSES))
    assert np.mean((margins.argmax(axis=1) if classes > 2 else margins[:, 0] > 0) == test.y) >= 0.95
    assert np.array_equal(margins, learner_from(written).fit(train, 1).margins(test.x))
    check_parity(graph, np.vstack([train.x, test.x]), fitted.margins(np.vstack([train.x, test.x])))
    effects = run_graph(graph, test.x)[1]
    assert (effects[test.y == 1].mean(axis=0) - effects[test.y != 1].mean(axis=0)).argmax() in MARKERS


def test_discovery_keeps_the_peaks_that_tell_a_class_and_no_others():
    table = made_up(3, 1)
    assert [tuple(marker) for marker in discover(table.x, table.y)] == [
        (10, 0, 1, True),
        (25, 1, 1, True),
        (40, 2, 1, True),
    ]
    with pytest.raises(CdriskError, match="No peak has an AUC above"):
        learner_from({"name": "on-markers", "of": "svm"}).fit(made_up(3, 1, rise=0), 1)


def test_dblr_drops_small_weights_and_a_prior_gives_its_marker_more():
    def share_of_marker(**options):
        table = made_up(2, 1, rows=200, rise=0.3)
        margins = learner_from({"name": "dblr-fs", "cut": 0, **options}).fit(table, 1).margins
        weights = np.abs(margins(np.eye(len(MASSES))) - margins(np.zeros((1, len(MASSES)))))
        return weights[10, 0] / weights.sum()

    assert learner_from("dblr-fs").fit(made_up(2, 1), 1).used.tolist() == [10, 25]
    assert share_of_marker(priors=[3050]) > 1.1 * share_of_marker()
    with pytest.raises(CdriskError, match="not within 1000 ppm"):
        share_of_marker(priors=[9000])


def test_fa_vae_does_not_collapse_to_one_answer_when_it_has_few_rows():
    test = made_up(3, 2)
    margins = learner_from("fa-vae").fit(made_up(3, 1, rows=24), 1).margins(test.x)
    assert np.mean(margins.argmax(axis=1) == test.y) >= 0.6


def test_the_autoencoders_gradients_are_those_of_its_loss():
    random = np.random.default_rng(0)
    vae, x, (prior, noise) = Vae(6, 5, 2, random, np.float64), random.normal(size=(4, 6)), random.normal(size=(2, 4, 2))

    def loss():
        _, mean, variance = vae.encode(x)
        divergence = (3 * (variance + (mean - prior) ** 2) - np.log(3 * variance) - 1).sum() / 2
        return (((mean + np.sqrt(variance) * noise) @ vae.weights[-1] - x) ** 2).sum() + divergence

    for weight, gradient in zip(vae.weights, vae.gradients(x, prior, 3, noise), strict=True):
        step, before = random.normal(size=weight.shape) * 1e-7, loss()
        weight += step
        assert loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3)
