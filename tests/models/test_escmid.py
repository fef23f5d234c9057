"""The ESCMID rule ships inactive, and a site can promote it."""

import shutil

import pytest
from click.testing import CliRunner

import cdrisk
from cdrisk.cli.main import cdrisk as cli
from cdrisk.models.registry import SHIPPED, Registry
from cdrisk.training.rules.escmid import escmid_manifest
from tests.inputs.patients import SOON, lab, risks_of
from tests.support import event

NAME = "escmid-severity"
AT_THE_LIMITS = {"temperature": 38.5, "wbc": 15, "creatinine": 1.05, "baseline": 0.7}


def labs(**changes):
    values = {name: value for name, value in (AT_THE_LIMITS | changes).items() if value is not None}
    return [lab("creatinine", value, -5) if name == "baseline" else lab(name, value) for name, value in values.items()]


def score(*events, **options):
    [risk] = risks_of(*events, model=NAME, **options)
    return risk


@pytest.mark.parametrize(
    ("changes", "met"),
    [
        ({}, set()),
        ({"temperature": 38.500001}, {"temperature"}),
        ({"wbc": 15.01}, {"wbc"}),
        ({"creatinine": 1.06}, {"creatinine_ratio"}),
        ({"creatinine": 6, "baseline": 5}, set()),
        ({"temperature": 40, "wbc": 30, "creatinine": 2}, {"temperature", "wbc", "creatinine_ratio"}),
        ({"temperature": 39, "wbc": None, "creatinine": None, "baseline": None}, {"temperature"}),
        ({"wbc": ">100"}, {"wbc"}),
        ({"wbc": ">15"}, {"wbc"}),
        ({"wbc": "<0.2"}, set()),
        ({"baseline": "<0.2"}, {"creatinine_ratio"}),
    ],
)
def test_one_criterion_is_enough_and_only_those_that_hold_contribute(changes, met):
    risk = score(*labs(**changes))
    assert (risk.label, risk.alert) == (("severe", True) if met else ("non-severe", False))
    assert {one.feature for one in risk.contributions if one.effect > 0} == met


@pytest.mark.parametrize(("fahrenheit", "label"), [(101.3, "non-severe"), (101.4, "severe")])
def test_the_limit_is_exact_in_fahrenheit(fahrenheit, label):
    assert score(*labs(temperature=None), lab("temperature", fahrenheit, 3, unit="[degF]")).label == label


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"temperature": None}, "needs a temperature taken between 27 Feb and 15 Mar"),
        ({"wbc": None}, "needs a WBC taken between 27 Feb and 15 Mar"),
        ({"creatinine": None}, "needs a creatinine taken between 27 Feb and 15 Mar"),
        ({"baseline": None}, "needs a baseline creatinine taken between 31 Dec and 27 Feb"),
        ({"wbc": ">=15"}, "needs an exact value for the WBC of >=15 ×10⁹/L on 1 Mar"),
    ],
)
def test_non_severe_needs_all_three(changes, reason):
    risk = score(*labs(**changes), known_at=SOON)
    assert risk.status == "abstained"
    assert risk.reason.endswith(reason)


def test_a_child_is_not_scored():
    assert score(*labs(wbc=30), event(birth_date="2016-01-01")).status == "abstained"


def test_what_ships_is_what_the_code_builds():
    shipped = Registry().load(NAME, "1").manifest
    assert shipped.model_copy(update={"version": "", "sha256": ""}) == escmid_manifest()


def test_an_existing_site_gains_it_and_once_it_is_promoted_is_paged_for_a_rise_that_idsa_misses(tmp_path):
    site = shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns(NAME))
    events = [event(cdiff_naat="positive"), *labs(temperature=None, wbc=14, creatinine=1.45, baseline=0.5)]
    assert f"Added {NAME}@1." in CliRunner().invoke(cli, ["models", "init", str(site)]).stderr
    assert not cdrisk.replay(events, registry=site).alerts

    assert CliRunner().invoke(cli, ["models", "promote", NAME, "--registry", str(site)]).exit_code == 0
    labels = {risk.question: risk.label for risk in cdrisk.score(events, registry=site).risks}
    assert (labels["idsa-severity"], labels[NAME]) == ("non-severe", "severe")
    assert [alert.summary for alert in cdrisk.replay(events, registry=site).alerts if alert.page] == [
        "Severe C. difficile infection by ESCMID criteria: creatinine 2.9 times its baseline"
    ]
