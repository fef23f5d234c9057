"""Reading and preprocessing a spectrum, beside maldiamrkit set to the same four steps.

Each side runs this file in its own Python, so only the standard library and NumPy are imported at the top.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

ROUNDS = 9


def cdrisk():
    from cdrisk.formats.source import Source
    from cdrisk.formats.spectra.files import spectra_in
    from cdrisk.inputs.spectrum.preprocess import preprocess

    def process(path):
        [raw] = spectra_in(Source(path.read_bytes(), path.name, path))
        return preprocess(raw.mz, raw.intensity)

    return process


def maldiamrkit():
    from maldiamrkit.io.readers import read_spectrum
    from maldiamrkit.preprocessing import PreprocessingPipeline
    from maldiamrkit.preprocessing import transformers as step

    steps = [step.SqrtTransform(), step.SavitzkyGolaySmooth(11, 3), step.TopHatBaseline(100), step.TICNormalizer()]
    pipeline = PreprocessingPipeline([(type(one).__name__, one) for one in steps])

    def process(path):
        return pipeline(read_spectrum(path.parent if path.name == "fid" else path, bruker_source="fid"))["intensity"]

    return process


def work(side):
    """Answers each line, a list of files, with CPU seconds for one of them, and the shape of the last."""
    process = {"cdrisk": cdrisk, "maldiamrkit": maldiamrkit}[side]()
    for line in sys.stdin:
        paths = list(map(Path, json.loads(line)))
        start = time.process_time()
        for path in paths:
            heights = process(path)
        seconds = (time.process_time() - start) / len(paths)
        print(json.dumps([seconds, (np.asarray(heights) / heights.max()).tolist()]), flush=True)


def ask(worker, paths):
    print(json.dumps(list(map(str, paths))), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def main():
    from bench.peer_env import peer_python

    data = Path(os.environ["CDRISK_TEST_DATA"]).resolve()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[1]}
    options["env"] = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, "-m", "bench.spectra", "cdrisk"], **options) as ours,
        subprocess.Popen([peer_python("maldiamrkit"), "-m", "bench.spectra", "maldiamrkit"], **options) as peer,
    ):
        fids = []
        for number, fid in enumerate(sorted((data / "cohorts/species-spectra").rglob("fid"))):
            (folder := Path(scratch, str(number))).mkdir()
            fids.append(shutil.copyfile(fid, folder / "fid"))
            for name in ("acqu", "acqus"):  # The peer needs the twin that the cohort lacks.
                shutil.copyfile(fid.with_name("acqu"), folder / name)
        samples = data / "samples/spectra"
        formats = {
            "Bruker fid": fids,
            "mzML": [samples / "mzml/200064_0_G10_1_1SLin.mzml"] * 20,
            "mzXML": [samples / "mzxml/A1-0_A1.mzXML"] * 20,
            "Text": [samples / "text/1s.txt"] * 20,
        }
        print("| Read and preprocess, CPU ms a spectrum | cdrisk | maldiamrkit | Times as fast | Largest difference |")
        print("|---|---|---|---|---|")
        for name, paths in formats.items():
            rounds = [(ask(ours, paths), ask(peer, paths)) for _ in range(ROUNDS)]
            mine, theirs = (1000 * median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
            gap = np.abs(np.subtract(*(heights for _, heights in rounds[0]))).max()
            print(f"| {name} | {mine:.2f} | {theirs:.2f} | {theirs / mine:.1f} | {gap:.0e} |")


if __name__ == "__main__":
    work(sys.argv[1]) if sys.argv[1:] else main()
