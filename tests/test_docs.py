"""Runs each page's `sh` blocks in order, and keeps generated things current."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from cdrisk.cli.main import COMMANDS
from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.contracts.errors import Reason
from cdrisk.contracts.settings import Settings
from tests.services import Process, environment
from tests.support import json_lines, program, run_cdrisk
from tools import schemas

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script_of(page):
    return "\n".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, request):
    script, env = script_of(page), {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if "COHORTS" in script:
        env["COHORTS"] = str(request.getfixturevalue("cohorts"))
    if re.search("cdrisk (publish|tail|topics|dead-letters)", script):
        pipeline = request.getfixturevalue("pipeline")
        pipeline.worker().ready()
        env |= environment(pipeline.variables)
    with ExitStack() as running:
        if "http://127.0.0.1:8000" in script:
            program("curl")
            script = script.replace("http://127.0.0.1:8000", running.enter_context(Process(tmp_path, "serve")).url)
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=600
        )
    assert done.returncode == 0, done.stderr


def test_the_python_examples_give_what_they_show():
    outcome = doctest.testfile(str(ROOT / "docs" / "python.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 10) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/settings.md", Settings.model_fields),
        ("docs/events.md", [*ANALYTES, *Reason]),
        ("docs/commands.md", [f"cdrisk {command}" for command in COMMANDS]),
    ],
    ids=["settings", "events", "commands"],
)
def test_the_reference_is_complete(page, names):
    text = (ROOT / page).read_text()
    assert [name for name in names if not re.search(f"`{name}[` ]", text)] == []


def test_the_files_that_the_architecture_names_exist():
    names = set(re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text()))
    package = ROOT / "services" / "cdrisk"
    assert len(names) > 20
    assert [name for name in names if not any(package.rglob(name))] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_schemas_are_current():
    assert {path.name: path.read_text() for path in schemas.FOLDER.iterdir()} == schemas.documents(), "run make schemas"


def test_the_examples_and_their_risks_fit_the_schemas():
    events = ROOT / "examples" / "patients.jsonl"
    for name, text in (("lab-event", events.read_text()), ("risk", run_cdrisk("score", events, "--json").stdout)):
        [schema] = json_lines(schemas.documents()[f"{name}.schema.json"].replace("\n", ""))
        assert text
        for document in json_lines(text):
            Draft202012Validator(schema).validate(document)
