"""What the benchmarks of the service share."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from bench.peer_env import peer_python
from cdrisk.contracts.inputs import ProfileInput
from cdrisk.models.registry import Registry

# Users have compiled bytecode and buffered output.
for variable in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
    os.environ.pop(variable, None)

PEERS = Path(__file__).parent / "peers"
ROUNDS = 3
# A worker with one line changed, so that the rest of what is measured is the product.
PATCHED = "from cdrisk.cli.main import main; from cdrisk.stream import intake, score, topics; {}; main()"


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="cdrisk-bench-") as folder:
        yield Path(folder)


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in family(process))


def peak_megabytes(process):
    """Of the largest process of the family."""
    statuses = (Path(f"/proc/{member.pid}/status").read_text() for member in family(process))
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


class Run(NamedTuple):
    seconds: float
    megabytes: float
    lines: int


def timed(folder, *command, **env):
    """Runs a command to its end. GNU time starts it, as a child's peak memory begins at its parent's."""
    with tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile("r") as usage:
        measured = ["/usr/bin/time", "-f", "%e %M", "-o", usage.name, *map(str, command)]
        done = subprocess.run(measured, cwd=folder, env=os.environ | env, stdout=output, stderr=subprocess.PIPE)
        assert done.returncode == 0, done.stderr.decode()[-2000:]
        seconds, kilobytes = map(float, usage.read().split())
        return Run(seconds, kilobytes / 1024, Path(output.name).read_bytes().count(b"\n"))


def one_model(folder, name):
    """A registry that holds one shipped model alone, and a folder from which a peer runs the same graph."""
    shipped, registry = Registry(), Registry(folder / "registry")
    files = shipped.files(*shipped.resolve(name))
    manifest = shipped.load(*shipped.resolve(name)).manifest
    registry.promote(name, registry.publish(manifest, files["model.onnx"]).version)
    (folder / "model.onnx").write_bytes(files["model.onnx"])
    (folder / "features.json").write_text(json.dumps(manifest.features))
    return registry.root, manifest


def taxa_of(manifest):
    return next(spec.taxa for spec in manifest.inputs if isinstance(spec, ProfileInput))


@contextmanager
def peer(name, folder, program, *arguments, **env):
    """Runs a program of a peer's environment in `folder`."""
    bin_folder = peer_python(name).parent
    variables = {
        "ORT_DISABLE_TELEMETRY": 1,
        "PYTHONPATH": PEERS,
        "PATH": f"{bin_folder}{os.pathsep}{os.environ['PATH']}",
        **env,
    }
    with (folder / f"{name}.log").open("ab") as log:
        process = subprocess.Popen(
            [bin_folder / program, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {key: str(value) for key, value in variables.items()},
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    except BaseException:
        print((folder / f"{name}.log").read_text()[-3000:])
        raise
    finally:
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def in_turns(runs, count=ROUNDS):
    """Each run's median figures. The programs take turns, as a shared machine's speed drifts within minutes."""
    rounds = [{who: run() for who, run in runs.items()} for _ in range(count)]
    return {who: [median(each) for each in zip(*(one[who] for one in rounds), strict=True)] for who in runs}


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
