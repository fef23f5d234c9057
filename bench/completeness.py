"""A stream benchmark counts only if its program took every input and ended on the risks that `cdrisk score` gives."""

import math
import time
from typing import NamedTuple

import orjson

from tests.support import run_cdrisk

# A program that neither takes an input nor gives an output for this long has failed.
STALLED_SECONDS = 60
RECORDS_IN_A_FILE = 10_000


class Job(NamedTuple):
    """A program is sent these records, and must answer them so."""

    records: list
    final: dict
    """This holds the last risk of each patient and question. Only the fields that it has are compared."""
    cited: frozenset
    """Each of these event ids must be in the basis of some output."""


def job_for_cdrisk(records, folder, registry, cites_all):
    files = []
    for start in range(0, len(records), RECORDS_IN_A_FILE):
        files.append(folder / f"feed-{start}")
        files[-1].write_bytes(b"\n".join(value for _, value in records[start : start + RECORDS_IN_A_FILE]))
    scored = run_cdrisk("score", "--json", *(("--registry", registry) if registry else ()), *files)
    risks = map(orjson.loads, scored.stdout.splitlines())
    final = {_key(risk): {field: risk[field] for field in ("status", "label", "score", "basis")} for risk in risks}
    cited = frozenset(orjson.loads(value)["event_id"] for _, value in records if cites_all)
    return Job(records, final, cited)


def job_for_peer(job):
    """A peer emits a bare score, and only where it has both labs."""
    final = {
        key: {"score": risk["score"]}
        for key, risk in job.final.items()
        if risk["status"] == "scored" and {"wbc", "creatinine"} <= {one["analyte"] for one in risk["basis"]}
    }
    return job._replace(final=final)


def complete(rig, job):
    """Send the job's records and wait until its outputs are complete. Return their number."""
    assert job.final, "the feed gives no risk, so nothing could be checked"
    wrong, uncited, outputs = set(job.final), set(job.cited), 0
    rig.send(job.records)
    waiting, progressed_at = len(job.records), time.monotonic()
    while waiting or wrong or uncited:
        risks = [orjson.loads(output) for output in rig.poll(0.2)]
        for risk in risks:
            uncited.difference_update(one["event_id"] for one in risk["basis"])
            if expected := job.final.get(_key(risk)):
                (wrong.discard if _agrees(risk, expected) else wrong.add)(_key(risk))
        waiting_before, waiting, outputs = waiting, rig.uncommitted_inputs(), outputs + len(risks)
        if risks or waiting < waiting_before:
            progressed_at = time.monotonic()
        assert time.monotonic() < progressed_at + STALLED_SECONDS, (
            f"{waiting} inputs were not taken, {len(wrong)} of {len(job.final)} final risks are missing or wrong, "
            f"and {len(uncited)} events are in no risk"
        )
    return outputs


def _key(risk):
    """No patient of these feeds has two episodes or two profiles."""
    return risk["patient_id"], risk["question"]


def _agrees(risk, expected):
    return all(
        math.isclose(risk[field], value, abs_tol=1e-5)
        if isinstance(value, float) and risk[field] is not None
        else risk[field] == value
        for field, value in expected.items()
    )
