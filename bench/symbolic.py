"""This compares the CPU time that the formula search and gplearn need to reach the same held-out AUROC.

Each side's AUROC is followed over time and averaged over the splits. The goal is gplearn's best mean,
less a margin, and gplearn is credited with whichever of its settings gets there first.
"""

import json
import os
import subprocess
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from bench.harness import PEERS, print_table, scratch
from bench.peer_env import peer_python
from cdrisk.training.base.dataset import Dataset
from cdrisk.training.learners.symbolic import LEARNER
from tests.conftest import DATA

SPLITS = 3
PEER_SECONDS = 3
MARGIN = 0.005
PEER_SETTINGS = (
    {"population_size": 1000},
    {"population_size": 300, "function_set": ["add", "sub", "mul", "min", "max"], "init_depth": (1, 3)},
    {"population_size": 300, "function_set": ["add", "sub", "mul"], "parsimony_coefficient": 0.0003},
)
DEFAULT = LEARNER(name="symbolic")
GENERATIONS = (0, 1, 2, 3, 5, 8, 13, DEFAULT.generations)


def fever():
    samples = pd.read_csv(DATA / "cohorts/saito-fever/samples.csv", dtype=str).dropna()
    markers = samples.loc[:, "crp":].apply(lambda column: column.str.lstrip("<>").astype(float))
    return "Bacterial or dengue", markers.to_numpy(), (samples.label == "bacterial").to_numpy(int), 200


def gut():
    folder = DATA / "cohorts/gut-health-discovery"
    samples = pd.read_csv(folder / "samples.csv", index_col=0)
    species = pd.read_csv(folder / "stool.csv.gz", index_col=0).loc[samples.index]
    genera = species.T.groupby(lambda name: name.split("_")[2]).sum().T
    return "Ill or healthy, by genera", genera.to_numpy() / 100, (samples.phenotype != "healthy").to_numpy(int), 1000


def planted():
    random = np.random.default_rng(0)
    x = random.normal(size=(5000, 30))
    y = random.random(len(x)) < expit(1.5 * x[:, 0] * x[:, 1] + x[:, 2] - 0.7 * x[:, 3])
    return "Simulated: a product and two terms", x, y.astype(int), 500


def our_curve(x, unseen_x, y, unseen_y, seed):
    """Each point is a whole fit from the raw values."""
    curve = []
    for generations in GENERATIONS:
        start = time.process_time()
        fitted = DEFAULT.model_copy(update={"generations": generations}).fit(Dataset.plain(x, y), seed)
        curve.append((time.process_time() - start, roc_auc_score(unseen_y, fitted.margins(unseen_x)[:, 0])))
    return curve


def peer_curve(x, unseen_x, y, unseen_y, options):
    with scratch() as folder:
        np.savez(task := folder / "task.npz", x=x, y=y, unseen_x=unseen_x, unseen_y=unseen_y)
        command = [peer_python("gplearn"), PEERS / "gplearn_curve.py", task, repr(options), str(PEER_SECONDS)]
        return json.loads(subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


def mean_of(curves):
    """Each row has the seconds and the AUROC of a step that every split reached."""
    return np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)


def time_to(goal, curve):
    return curve[curve[:, 1] >= goal, 0].min(initial=np.inf)


def compare(title, x, y, rows):
    splits = [train_test_split(x, y, train_size=rows, stratify=y, random_state=seed) for seed in range(SPLITS)]
    ours = mean_of([our_curve(*split, seed) for seed, split in enumerate(splits)])
    theirs = np.vstack(
        [
            mean_of([peer_curve(*split, options | {"random_state": seed}) for seed, split in enumerate(splits)])
            for options in PEER_SETTINGS
        ]
    )
    best = theirs[:, 1].max()
    their_time, our_time = (time_to(best - MARGIN, curve) for curve in (theirs, ours))
    reached = (f"{our_time:.3f}", f"{their_time / our_time:.0f}×") if our_time < np.inf else ("never", "gplearn wins")
    whole = f"{ours[-1, 1]:.3f} in {ours[-1, 0]:.2f} s"
    return title, f"{rows} × {x.shape[1]}", f"{best - MARGIN:.3f}", f"{their_time:.2f}", *reached, f"{best:.3f}", whole


if __name__ == "__main__":
    header = ["Task", "Rows × features", "Goal AUROC", "gplearn, s", "cdrisk, s", "Ratio"]
    with threadpool_limits(1):
        print_table(
            [*header, f"gplearn's best in {PEER_SECONDS} s", "cdrisk's default fit"],
            [compare(*task()) for task in (fever, gut, planted)],
        )
