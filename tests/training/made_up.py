"""In these made-up cohorts, WBC, creatinine and Enterococcus raise the risk."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cdrisk.training.base.dataset import Dataset

GENERA = ["Bacteroides", "Blautia", "Enterococcus", "Escherichia", "Faecalibacterium", "Veillonella"]

RECIPE = """
name = "ours"
question = "cdi-severity"

[cohort]
label = "outcome"
adverse = "severe"
consecutive = true

[inputs.markers]
analytes = { wbc = "10*9/L", creatinine = "umol/L", crp = "mg/L" }

[inputs.profile]
file = "stool.csv"
method = "16s"

[learner]
name = "logistic"

[validation]
repeats = 1
"""


def write_cohort(folder, patients=200, seed=0, baseline=-1.3, recipe=RECIPE):
    """It returns the recipe's path."""
    random = np.random.default_rng(seed)
    ids = pd.Index([f"S{seed}-{n:03}" for n in range(patients)], name="sample_id")
    wbc, creatinine, crp, enterococcus = random.normal(size=(4, patients))
    risk = expit(baseline + 1.2 * wbc + 0.7 * creatinine + 0.9 * enterococcus)
    crp = np.exp(3 + crp).round()
    samples = {
        "collected": np.datetime64(f"{2024 + seed}-01-01") + np.sort(random.integers(365, size=patients)),
        "sex": random.choice(["F", "M"], patients),
        "wbc": np.exp(2.4 + 0.45 * wbc).round(1),
        "creatinine": np.exp(4.5 + 0.4 * creatinine).round().astype(int),
        "crp": ["<5" if value < 5 else f"{value:.0f}" for value in crp],
        "outcome": np.where(random.random(patients) < risk, "severe", "mild"),
    }
    amounts = random.lognormal([3, 2, 0, 1, 1, 0], 1, (patients, len(GENERA)))
    amounts[:, 2] = np.exp(1.5 * enterococcus)
    counts = random.multinomial(5000, amounts / amounts.sum(axis=1, keepdims=True))
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(samples, ids).to_csv(folder / "samples.csv")
    pd.DataFrame(counts, ids, GENERA).to_csv(folder / "stool.csv")
    (folder / "recipe.toml").write_text(recipe)
    return folder / "recipe.toml"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def edit_samples(folder, change):
    samples = pd.read_csv(folder / "samples.csv", dtype=str, keep_default_na=False)
    change(samples).to_csv(folder / "samples.csv", index=False)


def markers(rows=150, width=6, classes=2, seed=0, effect=1.2):
    """The first two columns carry the signal."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    x = random.normal(size=(rows, width)) + effect * y[:, None] * (np.arange(width) < 2)
    return Dataset.plain(np.exp(x), y, "amount")
