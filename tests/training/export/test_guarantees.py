"""A recipe asks for floors and rising inputs, a learner keeps to them, and the manifest states them."""

from dataclasses import replace

import numpy as np
import pytest

from cdrisk.contracts.errors import CdriskError
from cdrisk.training.base.graph import Graph
from cdrisk.training.export.export import export
from cdrisk.training.export.guarantees import check_guarantees
from cdrisk.training.export.parity import run_graph
from cdrisk.training.fitting.fit import fit
from cdrisk.training.learner import learner_from
from cdrisk.training.recipes.recipe import load_recipe
from cdrisk.training.rules.idsa import idsa_manifest
from cdrisk.training.study import run_study
from tests.training.learners.symbolic.by_hand import by_hand
from tests.training.made_up import edit, markers

LABS = ["wbc", "creatinine", "crp"]
RISING = {"name": "logistic", "inputs": ["markers"], "rising": LABS}
FOREST = {"name": "extra-trees", "trees": 20}
FORMULA = {"name": "symbolic", "inputs": ["markers"], "rising": LABS, "generations": 2}
IS_MONOTONE = {
    "logistic": ({"name": "logistic"}, False),
    "logistic, rising in one lab": (RISING | {"rising": ["wbc"]}, False),
    "logistic, rising": (RISING, True),
    "formula": (FORMULA, True),
    "forest": (FOREST, False),
    "lightgbm": ({"name": "lightgbm", "rounds": 20}, False),
    "network": ({"name": "neural-network"}, False),
    "fused with a forest on stool": ({"name": "ensemble", "members": [RISING, FOREST | {"inputs": ["profile"]}]}, True),
    "fused with a forest on everything": ({"name": "ensemble", "members": [FORMULA, FOREST]}, False),
}


def with_floor(path, learner):
    edit(path, "[inputs.markers]", "[inputs.markers]\nfloors = { wbc = 8.25 }")
    return load_recipe(path).model_copy(update={"learner": learner_from(learner)})


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "is_monotone"), IS_MONOTONE.values(), ids=IS_MONOTONE)
def test_a_model_is_flat_below_its_floor_and_is_monotone_only_where_its_learner_makes_it_so(
    recipe, learner, is_monotone
):
    exported = export(run_study(with_floor(recipe, learner), quick=True))
    manifest = exported.manifest
    assert manifest.monotone == is_monotone
    assert all(spec.held_within for spec in manifest.inputs if spec.kind == "lab")
    assert manifest.inputs[0].held_within[0] == 8.25

    rows = np.tile(exported.dataset.x[0], (4, 1))
    rows[:, 0] = 0.4, 7, 8.25, 25
    scores = run_graph(exported.graph, rows)[0][:, 0]
    assert scores[0] == scores[1] == scores[2] < scores[3]
    if manifest.formula:
        assert by_hand(manifest.formula, manifest.features, rows)[:, 0] == pytest.approx(scores, abs=1e-5)


def test_a_learner_that_holds_no_input_guarantees_no_range_and_refuses_a_floor(recipe):
    learner = learner_from({"name": "logistic", "present_above": 10})
    manifest = export(run_study(load_recipe(recipe).model_copy(update={"learner": learner}), quick=True)).manifest
    assert manifest.inputs[0].held_within is None
    with pytest.raises(CdriskError, match="cannot hold wbc at a floor"):
        run_study(with_floor(recipe, learner), quick=True)


def test_a_floor_for_an_analyte_that_the_recipe_lacks_is_refused(recipe):
    edit(recipe, "[inputs.markers]", "[inputs.markers]\nfloors = { wcb = 8 }")
    with pytest.raises(CdriskError, match="floors names wcb"):
        load_recipe(recipe)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_rising_feature_lowers_no_score_though_the_data_say_that_it_does(penalty):
    table = markers(width=2)
    table = replace(table, x=table.x ** np.array([-1, 1]))
    rows = np.array([[0.5, 1], [2, 1], [2, 3]])
    free, kept = (
        fit(learner_from({"name": "logistic", "penalty": penalty, "rising": rising}), table, 1).margins(rows)[:, 0]
        for rising in ([], ["x0", "x1"])
    )
    assert free[0] > free[1]
    assert kept[0] == kept[1] < kept[2]


BROKEN = {
    "falls with a rise in creatinine": lambda x: x.op("Min", 40.0) @ np.array([[1.0], [-1.0]]),
    "is not finite for every wbc": lambda x: (x.op("Min", 40.0).op("Log") * 0.0).sum(),
    "changes beyond the range of wbc": lambda x: x.op("Min", 41.0).sum(),
}


@pytest.mark.parametrize("error", BROKEN)
def test_a_graph_that_breaks_a_guarantee_is_not_published(error):
    manifest, graph = idsa_manifest(), Graph(2)
    inputs = [spec.model_copy(update={"held_within": (0, 40)}) for spec in manifest.inputs]
    written = graph.finish(BROKEN[error](graph.features), graph.features)
    with pytest.raises(CdriskError, match=error):
        check_guarantees(manifest.model_copy(update={"inputs": inputs}), written, markers(width=2).x)
