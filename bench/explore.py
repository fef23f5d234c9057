"""This times `cdrisk explore` on public cohorts, from the command to the written report."""

import csv
import sys
import tempfile
from pathlib import Path

from bench.otu import DATA, run

RECIPES = ("cdi-diagnosis", "cdi-severity-fused", "gut-health")


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def main() -> None:
    print("| Recipe | Samples | Seconds | Peak MiB | Hazards found |\n|---|---|---|---|---|")
    for recipe in RECIPES:
        with tempfile.TemporaryDirectory() as name:
            command = [sys.executable, "-m", "cdrisk", "explore", recipe, "--cohorts", str(DATA.resolve() / "cohorts")]
            seconds, memory, _ = run([*command, "--out", "out"], Path(name))
            samples = sum(int(row["samples"]) for row in rows(Path(name, "out/tables/groups.csv")))
            kinds = dict.fromkeys(row["kind"] for row in rows(Path(name, "out/tables/hazards.csv")))
            print(f"| {recipe} | {samples:,} | {seconds:.1f} | {memory} | {', '.join(kinds)} |", flush=True)


if __name__ == "__main__":
    main()
