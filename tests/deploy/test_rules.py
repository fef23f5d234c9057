import re
from pathlib import Path

import pytest

from cdrisk.contracts.settings import Settings
from tests.deploy.files import ROOT, output_of, rules
from tests.support import program, run_cdrisk

CASES = sorted(Path(__file__).parent.glob("*.yml"))
ALERTS = rules("alerts.yml")


@pytest.mark.slow
def test_the_rules_pass_their_promtool_cases():
    assert output_of(program("promtool"), "test", "rules", *CASES).count("SUCCESS") == 2


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
def test_each_alert_says_what_to_do_and_has_a_case_and_a_row_in_the_manual(alert):
    assert len(alert["annotations"]["description"].splitlines()) >= 2
    assert any(f'"{alert["alert"]}"' in file.read_text() for file in CASES)
    assert f"| `{alert['alert']}` | {alert['labels']['severity']} |" in (ROOT / "docs/monitoring.md").read_text()


@pytest.mark.slow
def test_the_advice_names_real_commands_and_settings():
    advice = re.sub(r"{{.+?}}", "", " ".join(alert["annotations"]["description"] for alert in ALERTS))
    for command in set(re.findall(r"`cdrisk((?: [a-z][a-z-]+)+)", advice)):
        run_cdrisk(*command.split(), "--help")
    assert set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", advice)) <= set(Settings.model_fields)
