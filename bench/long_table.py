"""Times `cdrisk score` on a year's long table of results, of which a fifth are of use."""

import json
import sys
from collections import Counter

import numpy as np
import polars as pl

from bench.harness import print_table, scratch, timed
from tests.support import CDRISK

ROWS = 10_000_000
DRAWS_PER_STAY, STAYS_PER_BLOCK, STAYS_PER_STOOL_TEST = 5, 5_000, 20
# Each test has a code, a name, a unit, a usual value and its number of decimals.
USED = [
    ("6690-2", "WBC", "10*3/uL", 9, 2),
    ("2160-0", "Creatinine", "mg/dL", 1, 2),
    ("1751-7", "Albumin", "g/dL", 3, 1),
    ("1988-5", "CRP", "mg/L", 40, 1),
]
UNUSED = [
    ("2951-2", "Sodium", "mmol/L", 139, 0),
    ("2823-3", "Potassium", "mmol/L", 4, 1),
    ("2075-0", "Chloride", "mmol/L", 102, 0),
    ("2345-7", "Glucose", "mg/dL", 110, 0),
    ("3094-0", "Urea nitrogen", "mg/dL", 18, 0),
    ("17861-6", "Calcium", "mg/dL", 9, 1),
    ("718-7", "Hemoglobin", "g/dL", 12, 1),
    ("4544-3", "Hematocrit", "%", 37, 1),
    ("777-3", "Platelets", "10*3/uL", 240, 0),
    ("789-8", "Erythrocytes", "10*6/uL", 4, 2),
    ("1742-6", "ALT", "U/L", 30, 0),
    ("2885-2", "Protein, total", "g/dL", 7, 1),
    ("6301-6", "INR", "", 1, 2),
    ("2744-1", "pH", "", 7, 2),
]
RARE = [(f"L{n}", f"Send-out test {n}", "ng/mL", 50, 2) for n in range(1_500)]
RARE_PER_DRAW = 2
ROWS_PER_DRAW = len(USED) + len(UNUSED) + RARE_PER_DRAW
TESTS = pl.DataFrame(USED + UNUSED + RARE, ["code", "name", "unit", "usual", "decimals"], orient="row")
YEAR_START, YEAR_SECONDS, DAY_SECONDS = np.datetime64("2025-01-01", "ms"), 358 * 86_400, 86_400
READ_ONLY = """
import json, sys
from collections import Counter
from pathlib import Path
from cdrisk.contracts.site import Site
from cdrisk.formats.readers import read_path
from cdrisk.formats.source import Context, Repeated
counts = Counter()
for item in read_path(Path(sys.argv[1]), Context(Site())):
    counts[type(item).__name__] += item.times if isinstance(item, Repeated) else 1
Path("counts.json").write_text(json.dumps(counts))
"""
SCORE = ("score", "year.csv", "--json")


def _identities(stays, seconds, rng):
    def stamps(seconds):
        return pl.Series(YEAR_START + seconds.astype("timedelta64[s]")).dt.strftime("%Y-%m-%dT%H:%M:%SZ")

    return {
        "patient_id": "P" + pl.Series(stays).cast(pl.String).str.zfill(7),
        "collected_at": stamps(seconds),
        "reported_at": stamps(seconds + rng.integers(20, 120, len(seconds)) * 60),
    }


def _blood_rows(stays, starts, rng):
    draws = (starts[:, None] + np.arange(DRAWS_PER_STAY) * DAY_SECONDS).ravel()
    common = np.tile(np.arange(len(USED) + len(UNUSED)), (len(draws), 1))
    rare = rng.integers(len(USED) + len(UNUSED), len(TESTS), (len(draws), RARE_PER_DRAW))
    tests = TESTS[np.hstack([common, rare]).ravel()]
    scale = 10.0 ** tests["decimals"].to_numpy()
    values = np.round(tests["usual"].to_numpy() * rng.lognormal(0, 0.3, len(tests)).clip(0.4, 2.2) * scale) / scale
    who = _identities(stays.repeat(DRAWS_PER_STAY * ROWS_PER_DRAW), draws.repeat(ROWS_PER_DRAW), rng)
    text = pl.Series(values).cast(pl.String).str.strip_suffix(".0")
    return pl.DataFrame(who | {"code": tests["code"], "name": tests["name"], "value": text, "unit": tests["unit"]})


def _stool_rows(stays, starts, rng):
    """Every other test is positive."""
    answers = np.where(stays % (2 * STAYS_PER_STOOL_TEST), "Not detected", "Detected")
    test = {"code": "54067-4", "name": "C. difficile toxin genes", "value": answers, "unit": ""}
    return pl.DataFrame(_identities(stays, starts + DAY_SECONDS, rng) | test)


def write_table(path, rows):
    """Returns the number of rows, the number that are of use, and the patients with a positive test."""
    rng, count = np.random.default_rng(1), rows // (DRAWS_PER_STAY * ROWS_PER_DRAW)
    written, used, positive = 0, 0, set()
    with path.open("wb") as file:
        for first in range(0, count, STAYS_PER_BLOCK):
            stays = np.arange(first, min(first + STAYS_PER_BLOCK, count))
            starts = stays * YEAR_SECONDS // count + rng.integers(0, DAY_SECONDS, len(stays))
            stool = _stool_rows(stays[::STAYS_PER_STOOL_TEST], starts[::STAYS_PER_STOOL_TEST], rng)
            block = pl.concat([_blood_rows(stays, starts, rng), stool]).sort("collected_at", maintain_order=True)
            block = block.with_columns(pl.col("unit").replace("", None), status=pl.lit("final"))
            block.rename({"name": "test_name"}).write_csv(file, include_header=not first)
            written += len(block)
            used += len(stays) * DRAWS_PER_STAY * len(USED) + len(stool)
            positive.update(stool.filter(value="Detected")["patient_id"])
    return written, used, positive


def main(rows=ROWS):
    with scratch() as folder:
        written, used, positive = write_table(folder / "year.csv", rows)
        reading = timed(folder, sys.executable, "-c", READ_ONLY, "year.csv")
        counts = Counter(json.loads((folder / "counts.json").read_text()))
        assert (counts["Found"], counts["PassedOver"] + counts["Repeated"]) == (used, written - used), counts
        scoring = timed(folder, "sh", "-c", '"$@" > risks.jsonl', "sh", *CDRISK, *SCORE)
        risks = [json.loads(line) for line in (folder / "risks.jsonl").read_bytes().splitlines()]
    scored = {risk["patient_id"] for risk in risks if risk["status"] == "scored"}
    assert scored == positive, f"{len(scored):,} of {len(positive):,} patients with a positive test were scored"
    print_table(
        ("Step", "Rows", "Of use", "Risks", "Seconds", "Peak MB"),
        [
            (step, f"{written:,}", f"{used:,}", count, f"{run.seconds:.1f}", f"{run.megabytes:.0f}")
            for step, count, run in (
                ("Reading alone", "", reading),
                ("cdrisk score --json", f"{len(risks):,}", scoring),
            )
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
