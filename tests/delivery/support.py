"""Made-up alerts, and their way onto a topic."""

from contextlib import closing
from itertools import count
from uuid import uuid4

from msgspec import json

from cdrisk.contracts.alerts import Alert, Location
from cdrisk.contracts.observations import Identity
from cdrisk.stream.bus import partition_of, patient_key
from tests.support import DAY_0

_numbers = count()


def alert(patient="P1", **fields):
    usual = {
        "alert_id": f"alert-of-{patient}",
        "message_id": f"{next(_numbers):020}",
        "kind": "severity",
        "change": "raised",
        "page": True,
        "issued_at": DAY_0,
        "patient_id": patient,
        "authority": "TEST",
        "episode_id": "2026-03-01T08:00:00Z",
        "location": Location("4W", "412", "A"),
        "summary": "Severe C. difficile infection by IDSA criteria: WBC 32 ×10⁹/L (limit 15)",
        "questions": ["idsa-severity"],
        "risk_ids": ["r1"],
    }
    return Alert(**usual | fields)


def write(pipeline, alerts, is_aborted=False, **options):
    """Writes them in one transaction, as a worker does, and gives their ids."""
    topic = pipeline.settings.alerts_topic
    with closing(pipeline.bus.producer(transactional_id=uuid4().hex)) as producer:
        partitions = len(producer.partitions_for(topic))
        producer.init_transactions()
        producer.begin_transaction()
        for one in alerts:
            key = patient_key(Identity(one.patient_id, one.authority))
            producer.send(topic, json.encode(one), key, partition=partition_of(key, partitions), **options)
        producer.flush()
        (producer.abort_transaction if is_aborted else producer.commit_transaction)()
    return [one.message_id for one in alerts]


def is_in_order(receiver):
    """Each patient's messages first arrived in the order that they were made in."""
    patients = {one.id: one.patient for one in receiver.accepted}
    return sorted(receiver.ids, key=patients.get) == sorted(sorted(receiver.ids), key=patients.get)
