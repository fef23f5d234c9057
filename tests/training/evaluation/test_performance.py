import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as reference

from cdrisk.training.base.metrics import net_benefit, ranking
from cdrisk.training.evaluation.performance import Performance, Predictions
from cdrisk.training.fitting.calibration import Calibration
from cdrisk.training.fitting.decision import Decision, DecisionRule

CLASSES = ("well", "ill")


def patients(count=500, seed=0):
    """It gives true probabilities, rounded so that they tie, and outcomes."""
    random = np.random.default_rng(seed)
    risk = expit(random.normal(-1.5, 1.2, count)).round(2).clip(0.01, 0.99)
    return risk, (random.random(count) < risk).astype(int)


def performance(risk, y, groups=None):
    rows = np.arange(len(y))
    return Performance(
        [Predictions(rows, risk[:, None], (risk >= 0.3) * 1)], y, rows if groups is None else groups, CLASSES
    )


def test_the_figures_are_those_of_scikit_learn():
    risk, y = patients()
    calls = risk >= 0.3
    expected = {
        "auroc": reference.roc_auc_score(y, risk),
        "auprc": reference.average_precision_score(y, risk),
        "balanced_auprc": reference.average_precision_score(y, risk, sample_weight=1 / np.bincount(y)[y]),
        "balanced_accuracy": reference.balanced_accuracy_score(y, calls),
        "accuracy": reference.accuracy_score(y, calls),
        "sensitivity": reference.recall_score(y, calls),
        "specificity": reference.recall_score(y, calls, pos_label=0),
        "ppv": reference.precision_score(y, calls),
        "npv": reference.precision_score(y, calls, pos_label=0),
        "alerts_per_100": 100 * calls.mean(),
        "number_needed_to_screen": 1 / reference.precision_score(y, calls),
        "log_loss": reference.log_loss(y, risk),
    }
    assert {name: one.value for name, one in performance(risk, y).figures.items()} == pytest.approx(expected)


def test_the_figures_of_several_classes_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    scores, rows = random.dirichlet([1, 1, 1], 300), np.arange(300)
    y, calls = random.multinomial(1, scores).argmax(axis=1), scores.argmax(axis=1)
    figures = Performance([Predictions(rows, scores, calls)], y, rows, ("a", "b", "c")).figures
    assert figures["auroc"].value == pytest.approx(reference.roc_auc_score(y, scores, multi_class="ovr"))
    assert figures["balanced_accuracy"].value == pytest.approx(reference.balanced_accuracy_score(y, calls))
    assert figures["specificity: b"].value == pytest.approx(reference.recall_score(y != 1, calls != 1))


def test_a_resample_counts_each_patient_as_often_as_drawn():
    risk, y = patients()
    weights = np.random.default_rng(0).integers(3, size=(1, len(y)))
    expected = reference.roc_auc_score(y.repeat(weights[0]), risk.repeat(weights[0]))
    assert ranking(risk, y == 1, weights * 1.0).auroc == pytest.approx([expected])


@pytest.mark.slow
def test_intervals_hold_the_true_auroc_about_as_often_as_they_say():
    risk, y = patients(200_000)
    truth = reference.roc_auc_score(y, risk)
    intervals = [performance(*patients(200, seed)).figures["auroc"].interval for seed in range(1, 101)]
    assert 88 <= sum(low <= truth <= high for low, high in intervals) <= 99


def test_more_visits_of_the_same_patients_do_not_narrow_an_interval():
    risk, y = patients(200)
    repeated = performance(risk.repeat(5), y.repeat(5), np.arange(200).repeat(5))
    assert repeated.figures["auroc"].interval == pytest.approx(performance(risk, y).figures["auroc"].interval)


@pytest.mark.slow
def test_overconfident_scores_show_in_the_slope_and_calibration_undoes_them():
    risk, y = patients(5000)
    margins = 2 * np.log(risk / (1 - risk)) + 1
    assert performance(expit(margins), y).calibration["calibration_slope"].value == pytest.approx(0.5, abs=0.05)
    assert Calibration.fit(margins[:, None], y).scores(margins[:, None])[:, 0] == pytest.approx(risk, abs=0.04)


def test_calibration_never_turns_a_ranking_round():
    risk, y = patients()
    assert Calibration.fit(-risk[:, None], y).slope > 0


def test_net_benefit_prices_a_false_alert_at_the_odds_of_the_cut_off():
    risk, is_case = np.array([0.9, 0.5, 0.3, 0.1]), np.array([True, False, True, False])
    assert net_benefit(risk, is_case, np.array([0.2, 0.5])) == pytest.approx([(2 - 0.25) / 4, 0])


@pytest.mark.parametrize("aim", ["alert_rate", "sensitivity", "specificity"])
def test_a_threshold_meets_its_aim_and_sits_on_no_score(aim):
    risk, y = patients(2000)
    rule = DecisionRule.fit(Decision(**{aim: 0.8}), risk[:, None], y, CLASSES)
    calls = rule(risk[:, None])
    met = {"alert_rate": calls.mean(), "sensitivity": calls[y == 1].mean(), "specificity": 1 - calls[y == 0].mean()}
    assert met[aim] == pytest.approx(0.8, abs=0.025)
    assert np.abs(risk - rule.threshold).min() > 1e-5


@pytest.mark.parametrize("score", [0.39384, 0.39386])
def test_a_model_that_scores_everyone_alike_alerts_on_nobody(score):
    scores, y = np.full((10, 1), score), np.arange(10) % 2
    assert not DecisionRule.fit(Decision(), scores, y, CLASSES)(scores).any()


def test_costs_choose_the_cheapest_call():
    risk, y = patients()
    assert DecisionRule.fit(Decision(costs={"ill": {"well": 4}}), risk[:, None], y, CLASSES).threshold == 0.2
    scores, classes = np.array([[0.3, 0.6, 0.1], [0.05, 0.9, 0.05]]), ("bacterial", "normal", "viral")
    rule = DecisionRule.fit(Decision(costs={"bacterial": {"normal": 5}}), scores, np.array([0, 1]), classes)
    assert rule(scores).tolist() == [0, 1]
