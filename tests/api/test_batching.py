"""Small requests that arrive together share a run of each model, and each must still get its own answers."""

import asyncio

import httpx
import pytest

from cdrisk.api.app import create_app
from cdrisk.contracts.settings import Settings
from cdrisk.models.model import Model
from tests.support import event, timeless

REQUESTS = 12


def events_of(number):
    """A request has up to two patients who get risks. No two patients have the same white count."""
    if number % 4 == 3:
        return [event(f"untested-{number}", wbc=5)]
    counts = {f"P{number}-{n}": 8.5 + number + n / 4 for n in range(1 + number % 2)}
    return [event(patient, cdiff_naat="positive", wbc=wbc, creatinine=1.0) for patient, wbc in counts.items()]


@pytest.fixture
def model_runs(monkeypatch):
    """This lists the model and the number of rows of every run."""
    runs, run = [], Model.run

    def recorded(model, rows):
        runs.append((model.ref.name, len(rows)))
        return run(model, rows)

    monkeypatch.setattr(Model, "run", recorded)
    return runs


def score_at_once(app, requests):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await asyncio.gather(*(client.post("/v1/score", json={"events": one}) for one in requests))

    return [timeless(response.raise_for_status().json()["risks"]) for response in asyncio.run(send())]


def test_requests_that_share_a_batch_get_their_own_answers(model_runs):
    app, requests = create_app(Settings()), [events_of(number) for number in range(REQUESTS)]
    together = score_at_once(app, requests)

    tested = [[one for one in events if one["patient_id"].startswith("P")] for events in requests]
    patients = sum(map(len, tested))
    assert sorted(model_runs) == [("cdi-severity-formula", patients), ("idsa-severity", patients)]
    for events, risks in zip(tested, together, strict=True):
        counts = [(one["patient_id"], part["value"]) for one in events for part in one["results"] if is_wbc(part)]
        for question in ("idsa-severity", "cdi-severity"):
            own = [risk for risk in risks if risk["question"] == question]
            assert [(r["patient_id"], part["value"]) for r in own for part in r["basis"] if is_wbc(part)] == counts

    # Every patient has another score, so rows that changed places within the batch would show.
    scores = {risk["score"] for risks in together for risk in risks if risk["question"] == "cdi-severity"}
    assert len(scores) == patients
    assert together == [score_at_once(app, [one])[0] for one in requests]


def is_wbc(part):
    return part["analyte"] == "wbc"
