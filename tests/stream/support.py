"""What the stream's tests share."""


def idsa(risks):
    return [
        (r["patient_id"], r["label"] or r["status"], r["notify"]) for r in risks if r["question"] == "idsa-severity"
    ]


def standing(risks):
    """Each patient's last IDSA answer, under their authority, unless it is withdrawn."""
    last = {(r["authority"], r["patient_id"], r["episode_id"]): r for r in risks if r["question"] == "idsa-severity"}
    return sorted(
        (f"{r['authority']}|{r['patient_id']}", r["label"]) for r in last.values() if r["status"] != "withdrawn"
    )


def paged(risks):
    return sorted(patient for patient, _, notify in idsa(risks) if notify)


def cut(pipeline, topic, partition=None):
    """Deletes records as retention would."""
    ends = {part: end for part, end in pipeline.bus.ends(topic).items() if partition in (None, part.partition)}
    with pipeline.bus.admin() as admin:
        admin.delete_records(ends)


def stops_saying(worker, words):
    assert worker.process.wait(90) == 1
    assert words in worker.text.splitlines()[-1]
    assert "Traceback" not in worker.text


def scored(pipeline, records=(), **settings):
    """The risks once a worker has read these records too, and has left."""
    pipeline.send(records)
    worker = pipeline.worker(**settings).ready()
    risks = pipeline.drain()
    assert worker.stop() == 0
    return risks
