"""Seeded feeds of made-up patients, and the ways to compare what comes of them."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from cdrisk.contracts.site import Site
from cdrisk.engine.answers import answer
from cdrisk.engine.follow import Follower
from cdrisk.engine.questions import arrange
from cdrisk.stream.stored import chart_updates
from tests.support import DAY_0, as_json, event

_GENERA = """Bacteroides Enterococcus Escherichia Blautia Akkermansia Streptococcus Lactobacillus Parabacteroides
Alistipes Faecalibacterium Bifidobacterium Veillonella Prevotella Roseburia Clostridioides Ruminococcus Dorea
Coprococcus Anaerostipes Oscillibacter Flavonifractor Eggerthella Collinsella Sutterella Bilophila Fusobacterium
Staphylococcus Rothia Actinomyces Lactococcus Odoribacter Barnesiella Dialister Hungatella Romboutsia"""
GENERA = _GENERA.split()


def made_up_profile(rng):
    return {"method": "16s", "abundances": {g: int(rng.lognormvariate(5, 2)) + 1 for g in rng.sample(GENERA, 30)}}


def yesterday():
    """As a `day` of `event`, so that risks are fresh enough to notify."""
    return (datetime.now(UTC) - DAY_0) / timedelta(days=1) - 3


def _clear_of_closing(day):
    """Moves back a time whose 48-hour window would close in the next six hours.

    A risk says when a window has closed, so two runs of a feed agree only if none closes between them.
    """
    closes_in = DAY_0 + timedelta(days=day, hours=48) - datetime.now(UTC)
    return day - 0.5 if timedelta(0) <= closes_in < timedelta(hours=6) else day


def eventful_feed(count, seed):
    """Corrections, cancellations, resends under new ids, merges and bad units, in random order."""
    rng, events, day = random.Random(seed), [], int(yesterday())
    while len(events) < count:
        patient = f"P{len(events)}"
        tested = _clear_of_closing(day + rng.random())
        own = [event(patient, tested, cdiff_naat=rng.choice(["positive"] * 3 + ["negative"]))]
        for n in range(rng.randint(3, 9)):
            labs = {"wbc": round(rng.uniform(3, 25), 1), "creatinine": round(rng.uniform(0.5, 2), 2)}
            drawn = _clear_of_closing(day + rng.uniform(-2, 2))
            own.append(event(patient, drawn, specimen_id=f"{patient}-{n}", **labs))
        if rng.random() < 0.3:
            own.append(event(patient, day, profile=made_up_profile(rng)))
        for change in ({"status": "cancelled"}, {}):
            if rng.random() < 0.2:
                own.append(rng.choice(own) | {"event_id": event()["event_id"]} | change)
        if rng.random() < 0.05:
            own.append(event(patient, day, results=[{"analyte": "wbc", "value": 9, "unit": "furlongs"}]))
        if rng.random() < 0.05:
            own[1]["patient_id"] = other = f"{patient}-old"
            own.append(event(other, day, merged_into={"patient_id": patient}))
            if rng.random() < 0.3:
                own.append(event(patient, day - 1, merged_into={"patient_id": other}))
        events += own
    # Ids that do not depend on what else this process has made.
    events = [one | {"event_id": f"e{n:07}"} for n, one in enumerate(events[:count])]
    rng.shuffle(events)
    return events


def with_context(events, seed):
    """Adds moves, cancelled moves, dialysis, earlier creatinines and deaths for a feed's patients, in random order."""
    rng, added, day = random.Random(seed), [], int(yesterday())
    for patient in sorted({one["patient_id"] for one in events}):
        added.append(event(patient, day - 3, visit={"movement": "admission", "unit": f"W{rng.randrange(9)}"}))
        move = event(patient, day + rng.uniform(-1, 2), visit={"movement": "transfer", "unit": "ICU"})
        chances = [
            (0.5, move),
            (0.1, move | {"status": "cancelled"}),
            (0.1, event(patient, day - 3, dialysis=True)),
            (0.3, event(patient, day - 20, creatinine=round(rng.uniform(0.5, 2), 2))),
            (0.05, event(patient, day + 2, died=True)),
        ]
        added += [one for chance, one in chances if rng.random() < chance]
    events = events + [one | {"event_id": f"c{n:07}"} for n, one in enumerate(added)]
    rng.shuffle(events)
    return events


def reported_feed(count, seed):
    """An eventful feed in which each result is reported up to half a day after it was collected."""
    rng, events = random.Random(seed), eventful_feed(count, seed)
    for one in events:
        if "merged_into" not in one:
            reported = datetime.fromisoformat(one["collected_at"]) + timedelta(hours=rng.uniform(0, 12))
            one["reported_at"] = reported.isoformat(timespec="seconds")
    return events


def serving(registry, **ranks):
    return arrange(registry.serving(), ranks, Site())


def fold_all(updates, questions, follower=None):
    """The risks and the alerts of (update, log time) pairs, one at a time. Forwarded records are not followed."""
    follower, risks, alerts = follower or Follower(), [], []
    for update, now in updates:
        step = follower.follow(update, now, questions)
        answers = answer(step.queries)
        alerts += map(as_json, follower.issue(step, answers))
        risks += [as_json(found.risk) for found in answers]
        follower.settle(now)
    return risks, alerts


def fold(updates, questions, follower=None):
    return fold_all(updates, questions, follower)[0]


def fold_topic(records, questions, alerts=False):
    partitions = defaultdict(list)
    for record in records:
        partitions[record.partition] += [(update, record.timestamp / 1000) for update in chart_updates(record)]
    return [one for updates in partitions.values() for one in fold_all(updates, questions)[alerts]]


def by_patient(risks):
    histories = defaultdict(list)
    for risk in risks:
        histories[risk["authority"], risk["patient_id"]].append(risk)
    return histories


def final(risks):
    """The last of each, less what tells of the way there: its id and time, `notify`, and those that moved."""
    last = {(r["authority"], r["patient_id"], r["question"], r["episode_id"]): r for r in risks}
    return {
        key: {field: value for field, value in risk.items() if field not in ("risk_id", "notify", "issued_at")}
        for key, risk in last.items()
        if not (risk["status"] == "withdrawn" and ("moved" in risk["reason"] or "merged" in risk["reason"]))
    }
