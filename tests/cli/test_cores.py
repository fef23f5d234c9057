"""`score` on a file that is large enough to be shared among processes."""

import os
import subprocess
import sys
from hashlib import sha256

import psutil
import pytest

from cdrisk.cli.score import JOB_PATIENTS
from cdrisk.models.registry import Registry
from tests.support import CDRISK, event, lacking, run_cdrisk, wait_for, write_events
from tests.toy_models import WBC, publish_toy

PATIENTS = 4 * JOB_PATIENTS + 7


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        lacking("this needs Linux and two cores")
    events = [event(f"P{n}", cdiff_naat="positive" if n % 5 else "negative", wbc=4 + n % 20) for n in range(PATIENTS)]
    return write_events(tmp_path_factory.mktemp("ward") / "events.jsonl", events)


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


@pytest.mark.parametrize("form", ["json", "csv", "table"])
def test_several_cores_give_what_one_gives(ward, form):
    one, several = (run_cdrisk("score", ward, "--format", form, preexec_fn=limit) for limit in (on_one_core, None))
    assert (several.stdout, several.stderr) == (one.stdout, one.stderr)
    assert f"802 of {PATIENTS} patients" in several.stderr


def test_a_damaged_model_is_named_by_whichever_process_meets_it(ward, tmp_path):
    publish_toy(Registry(tmp_path), "toy", [WBC], [0.01])
    folder = tmp_path / "toy" / "1"
    before = (folder / "manifest.json").read_bytes()
    (folder / "manifest.json").write_bytes(after := before.replace(b"0.01", b"0.9"))
    sums = (folder / "SHA256SUMS").read_text().replace(sha256(before).hexdigest(), sha256(after).hexdigest())
    (folder / "SHA256SUMS").write_text(sums)
    done = run_cdrisk("score", ward, "--registry", tmp_path, "--model", "toy@1", check=False)
    assert (done.returncode, "version 1 is refused: it no longer gives its golden" in done.stderr) == (1, True)


def test_a_killed_command_leaves_no_process_behind(ward):
    # Nobody reads its output, so it waits with its processes started.
    with subprocess.Popen([*CDRISK, "score", ward, "--json"], stdout=subprocess.PIPE) as command:
        command.stdout.read(1)
        children = psutil.Process(command.pid).children()
        command.kill()
    assert len(children) >= 2
    wait_for(
        lambda: not set(children) & {one for one in psutil.process_iter(["status"]) if one.info["status"] != "zombie"}
    )


def test_one_core_does_the_work_where_a_second_process_cannot_start(ward):
    failing = """import os
forks = [os.fork]
def fork():
    if not forks:
        raise OSError(12, "Cannot allocate memory")
    return forks.pop()()
os.fork = fork
from cdrisk.cli.main import main; main()"""
    done = subprocess.run([sys.executable, "-c", failing, "score", ward], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, run_cdrisk("score", ward).stdout)
