"""These feeds are made up. An event's id is its number, so an output tells which input caused it."""

import json
import random

from tests.feeds import yesterday
from tests.support import event

GENERA_IN_A_PROFILE = 30


def profile_of(rng, taxa):
    return {
        "method": "16s",
        "abundances": {t: int(rng.lognormvariate(5, 2)) + 1 for t in rng.sample(taxa, GENERA_IN_A_PROFILE)},
    }


def admission(rng, taxa, patient, day):
    labs = {"wbc": round(rng.uniform(4, 12), 1), "creatinine": round(rng.uniform(0.5, 2), 2)}
    return event(patient, day, cdiff_naat="positive", profile=profile_of(rng, taxa), **labs)


def all_scored(count, taxa, name):
    """Each patient has a test, labs and a profile, then three rising white counts. Every event changes the risk."""
    rng, day, events = random.Random(name), yesterday(), []
    while len(events) < count:
        patients = [f"{name}{len(events) + n}" for n in range(250)]
        events += [admission(rng, taxa, patient, day) for patient in patients]
        for n in (1, 2, 3):
            events += [event(patient, day + n / 4, wbc=round(10 + 3 * n + rng.random(), 1)) for patient in patients]
    return events[:count]


def hospital_mix(count, taxa, name):
    """Half of the routine labs are of no use. One patient in twenty has CDI and a profile."""
    rng, day, events = random.Random(name), yesterday(), []
    patients = [f"{name}{n}" for n in range(count // 10)]
    others = [{"analyte": analyte, "value": 4.2, "unit": "mmol/L"} for analyte in ("sodium", "potassium", "glucose")]
    events += [admission(rng, taxa, patient, day) for patient in patients[::20]]
    while len(events) < count:
        labs = rng.choice([{"wbc": round(rng.uniform(3, 20), 1)}, {"creatinine": round(rng.uniform(0.5, 2), 2)}])
        events.append(event(rng.choice(patients), day + rng.uniform(-2, 2), **rng.choice([labs, {"results": others}])))
    rng.shuffle(events)
    return events


def keyed(events):
    """The key keeps a patient's events in order, but it is not the key that cdrisk uses."""
    return [(f"order-{one['patient_id']}", json.dumps(one).encode()) for one in events]
