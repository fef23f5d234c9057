"""The package works away from the checkout, with its shipped models and without the training libraries."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import json_lines, lacking, program

ROOT = Path(__file__).parents[1]


def run(*command, cwd, check=True):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_install_scores_and_with_the_extra_runs_the_demo(source, tmp_path):
    uv, bin_folder = (sys.executable, "-m", "uv"), tmp_path / "venv" / "bin"
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT, cwd=tmp_path)
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        program("git")
        url = f"git+file://localhost{ROOT}" if (ROOT / ".git").exists() else lacking("this is not a git checkout")
    run(*uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    pip = (
        sys.executable,
        "-m",
        "pip",
        "--python",
        bin_folder / "python",
        "install",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
    )
    run(*pip, f"cdrisk @ {url}", cwd=tmp_path)
    shutil.copy(ROOT / "examples" / "patients.jsonl", tmp_path)

    risks = json_lines(run(bin_folder / "cdrisk", "score", "patients.jsonl", "--json", cwd=tmp_path).stdout)
    assert {"idsa-severity", "cdi-severity-fused"} <= {risk["model"]["name"] for risk in risks if risk["label"]}
    codecs = "from kafka.codec import *; assert has_snappy() and has_lz4() and has_zstd()"
    run(bin_folder / "python", "-c", codecs, cwd=tmp_path)
    for extra, command in (("train", ["train", "cdi-severity"]), ("demo", ["demo"])):
        assert f'pip install ".[{extra}]"' in run(bin_folder / "cdrisk", *command, cwd=tmp_path, check=False).stderr
    assert (
        "models init"
        in run(bin_folder / "cdrisk", "models", "rollback", "idsa-severity", cwd=tmp_path, check=False).stderr
    )

    run(*pip, f"cdrisk[demo] @ {url}", cwd=tmp_path)
    assert "NOTIFY" in run(bin_folder / "cdrisk", "demo", cwd=tmp_path).stdout
