import re
import subprocess
import sys

import httpx
import pytest

from cdrisk.cli.main import COMMANDS
from tests.services import Process
from tests.support import event, json_lines, run_cdrisk, wait_for, write_events
from tools.kafka.broker import free_port

pytestmark = pytest.mark.slow

QUESTIONS = {"idsa-severity", "cdi-severity", "cdi-diagnosis", "ribotype", "gut-health", "infection-etiology"}


@pytest.fixture
def events(tmp_path):
    return write_events(
        tmp_path / "events.jsonl", [event(cdiff_naat="positive", wbc=20, collected_at="2026-07-01T12:00")]
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert run_cdrisk(command, "--help").stdout.startswith(f"Usage: cdrisk {command}")


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cdrisk", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_and_scoring_load_only_what_they_need(events):
    assert not imported_by("--help") & {"numpy", "pydantic"}
    scoring = imported_by("score", events, "--timezone", "UTC")
    assert "onnxruntime" in scoring
    assert not scoring & {"sklearn", "pandas", "scipy", "kafka", "fastapi", "onnx"}


def test_scoring_leaves_no_telemetry_behind(events, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (tmp_path / "home").mkdir()
    run_cdrisk("score", events, "--timezone", "UTC", env={"HOME": str(tmp_path / "home"), "CI": ""})
    assert list((tmp_path / "home").iterdir()) == []


def test_a_file_with_a_refused_record_gives_the_rest_names_it_and_fails(tmp_path):
    path = write_events(tmp_path / "events.jsonl", [event(cdiff_naat="positive", wbc=20), event("P2", wbc="1,6")])
    for command in ("score", "decode"):
        done = run_cdrisk(command, path, "--json", check=False)
        assert (done.returncode, json_lines(done.stdout)[0]["patient_id"]) == (1, "P1")
        assert "events.jsonl: line 2: wbc is not a number" in done.stderr


def test_flags_beat_variables_which_beat_the_file(events, tmp_path):
    config = tmp_path / "site.toml"
    config.write_text('timezone = "Europe/Madrid"\n')

    def collected(*flags, **env):
        done = run_cdrisk("--config", config, "decode", "-", "--json", *flags, env=env, input=events.read_text())
        return json_lines(done.stdout)[0]["collected_at"]

    assert collected() == "2026-07-01T10:00:00Z"
    assert collected(CDRISK_TIMEZONE="Asia/Tokyo") == "2026-07-01T03:00:00Z"
    assert collected("--timezone", "UTC", CDRISK_TIMEZONE="Asia/Tokyo") == "2026-07-01T12:00:00Z"


@pytest.mark.parametrize(
    ("config", "arguments", "words"),
    [
        ('time_zone = "UTC"', [], "time_zone: there is no such setting"),
        ("timezone = ", [], "is not TOML"),
        ('timezone = "Mars/Olympus"', [], "timezone"),
        ('[codes]\nX = "wbcs"', [], "wbcs"),
        ("", ["--model", "absent"], "The registry has: "),
        ("", ["--registry", "/nonexistent"], "cdrisk models init"),
        ("[ranks]\nabsent = 1", [], "ranks names absent"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(events, tmp_path, config, arguments, words):
    (tmp_path / "site.toml").write_text(config)
    done = run_cdrisk("score", events, *arguments, env={"CDRISK_CONFIG": str(tmp_path / "site.toml")}, check=False)
    [line] = done.stderr.splitlines()
    assert (done.returncode, words in line) == (1, True)


def test_an_absent_broker_is_one_clear_line():
    done = run_cdrisk("topics", "create", "--bootstrap", f"127.0.0.1:{free_port()}", check=False)
    assert (done.returncode, len(done.stderr.splitlines()), "cannot be reached" in done.stderr) == (1, 1, True)


def test_control_codes_in_an_id_do_not_reach_the_terminal(tmp_path):
    path = write_events(tmp_path / "events.jsonl", [event("\x1b]0;x\x07[red]A", cdiff_naat="positive")])
    for command in ("score", "decode"):
        assert "\\x1b]0;x\\x07[red]A" in run_cdrisk(command, path).stdout


def assert_tells_the_story(output):
    answers = re.findall(r"^  (\S+) +(\S+).*?(?:\[(\w+)\]|$)", output, re.MULTILINE)
    assert {question for question, _, evidence in answers if evidence} == QUESTIONS
    assert {"guideline", "internal", "literature", "synthetic"} <= {evidence for _, _, evidence in answers}
    idsa = [label for question, label, _ in answers if question == "idsa-severity"]
    assert idsa == ["abstained", "non-severe", "severe", "severe", "severe", "severe", "withdrawn"]
    pages = re.findall(r"Alert (\w+), PAGE to ward (\w+)", output)
    assert pages == [("raised", "4W"), ("escalated", "ICU"), ("raised", "ICU"), ("raised", "2N"), ("retracted", "2N")]
    assert "cdi-diagnosis-immune" in output


def test_the_demo_shows_every_question_through_its_own_broker():
    assert_tells_the_story(run_cdrisk("demo").stdout)


def test_the_demo_leaves_nothing_on_a_real_broker(pipeline):
    assert_tells_the_story(pipeline.run("demo").stdout)
    assert pipeline.read("risks") == []
    with pipeline.bus.admin() as admin:
        wait_for(lambda: not [topic for topic in admin.list_topics() if "demo" in topic])


def test_the_demo_can_keep_serving_while_patients_arrive(tmp_path):
    with Process(tmp_path, "demo", "--serve", "--port", 0) as demo:
        url = wait_for(lambda: re.search(r"console is at (\S+)\.", demo.text), 180)[1]
        wait_for(lambda: "ADA-2" in httpx.get(f"{url}/v1/board", timeout=60).text)
        assert demo.stop() == 0


def test_score_says_how_much_it_passed_over(tmp_path, events):
    other = write_events(tmp_path / "other.jsonl", [event(results=[{"analyte": "UREA", "value": 2, "unit": "mg/dL"}])])
    assert "passed over" not in run_cdrisk("score", events, "--timezone", "UTC").stderr
    assert "unknown codes: 1." in run_cdrisk("score", events, other, "--timezone", "UTC").stderr
