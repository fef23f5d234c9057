"""`make bench`: runs each benchmark in a process of its own, one at a time."""

import platform
import subprocess
import sys
from importlib.metadata import version

import psutil

BENCHMARKS = (
    "stream",
    "latency",
    "gateway",
    "paging",
    "capacity",
    "requests",
    "files",
    "long_table",
    "sizes",
    "symbolic",
    "spectra",
    "otu",
    "explore",
)

chosen = sys.argv[1:] or BENCHMARKS
if unknown := set(chosen) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
libraries = ", ".join(f"{name} {version(name)}" for name in ("kafka-python", "onnxruntime", "fastapi", "pydantic"))
print(f"{psutil.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
failed = []
for name in chosen:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"bench.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
