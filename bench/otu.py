"""This times `cdrisk otu` beside mothur on the same cores, on the MiSeq SOP sample and on ten times as many reads."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cdrisk.research.otu.files import read_fasta, write_fasta, write_rows

DATA = Path(os.environ.get("CDRISK_TEST_DATA", Path(__file__).parents[2] / "shared"))
CORES = len(os.sched_getaffinity(0))
MOTHUR = (
    f"#set.seed(seed=1); dist.seqs(fasta=reads.fasta, cutoff=0.03, processors={CORES}); "
    "cluster(column=reads.dist, count=reads.count_table); make.shared(list=current, count=current)"
)
# mothur needs minutes for the large set. It is stopped after this many seconds, which gives a bound.
PATIENCE = float("inf") if "--full" in sys.argv else 120


def enlarge(sequences: list[str], times: int) -> list[str]:
    """It adds made-up variants of each sequence, which differ from it in 1 to 8 bases."""
    random, variants = np.random.default_rng(0), []
    for sequence in sequences * (times - 1):
        bases = np.array(list(sequence))
        changed = random.choice(np.flatnonzero(bases != "-"), random.integers(1, 9), replace=False)
        bases[changed] = [random.choice([other for other in "ACGT" if other != base]) for base in bases[changed]]
        variants.append("".join(bases))
    return sequences + variants


def run(command: list[str], folder: Path, limit: float = float("inf")) -> tuple[float, str, str]:
    """It returns the seconds, the peak memory and the output. The output is empty if the time limit ran out."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(CORES))
    with (folder / "output").open("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, env=os.environ | threads)
        peak = "0"
        while child.poll() is None:
            # rusage would count this process's memory too, from before the exec.
            found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = found[1] if found else peak
            if time.perf_counter() - start > limit:
                child.kill()
                child.wait()
                return limit, "", ""
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        output.seek(0)
        assert child.returncode == 0, output.read()
        return seconds, f"{int(peak) / 1024:.0f}", output.read()


def compare(sequences: list[str], folder: Path, repeats: int) -> None:
    names = [f"s{number}" for number in range(len(sequences))]
    write_fasta(folder / "reads.fasta", names, sequences)
    header = ("Representative_Sequence", "total", "sample")
    write_rows(folder / "reads.count_table", [header, *((name, 1, 1) for name in names)])
    cluster = [sys.executable, "-m", "cdrisk", "otu", "cluster", "reads.fasta", "--out"]
    ours, memory, said = min(run([*cluster, f"otus{repeat}"], folder) for repeat in range(repeats))
    pairs, mcc = re.search(r"([\d,]+) close pairs.*MCC ([\d.]+)", said).groups()
    print(f"| {len(names):,} | cdrisk | {ours:.2f} | | {memory} | {pairs} | {mcc} |", flush=True)
    theirs, memory, said = min(run(["mothur", MOTHUR], folder, PATIENCE) for _ in range(repeats))
    if not said:
        print(f"| {len(names):,} | mothur | stopped at {theirs:.0f} | over {theirs / ours:.0f} | | | |")
        return
    rows = map(str.split, (folder / "reads.opti_mcc.sensspec").read_text().splitlines())
    mcc = float(dict(zip(*rows, strict=True))["mcc"])
    with (folder / "reads.dist").open() as lines:
        pairs = sum(1 for _ in lines)
    print(f"| {len(names):,} | mothur | {theirs:.2f} | {theirs / ours:.1f} | {memory} | {pairs:,} | {mcc:.4f} |")


def main() -> None:
    if not shutil.which("mothur"):
        sys.exit("mothur is not installed")
    sequences = list(read_fasta(DATA / "samples/sequences/aligned.fasta").values())
    print(f"{CORES} cores. `--full` lets mothur finish the large set.\n")
    print("| Sequences | Program | Seconds | Times cdrisk's | Peak MiB | Close pairs | MCC |")
    print("|---|---|---|---|---|---|---|")
    for times, repeats in ((1, 3), (10, 1)):
        with tempfile.TemporaryDirectory() as folder:
            compare(enlarge(sequences, times), Path(folder), repeats)


if __name__ == "__main__":
    main()
