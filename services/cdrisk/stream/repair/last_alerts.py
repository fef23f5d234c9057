"""What the alerts topic still tells of who was paged, in case the ledger was lost."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from msgspec import json

from cdrisk.clinical.alerts.states import state_told_by
from cdrisk.contracts.alerts import Alert, AlertState
from cdrisk.contracts.observations import Identity
from cdrisk.stream.bus import Bus


def last_alerts(bus: Bus, since: datetime) -> dict[Identity, list[AlertState]]:
    ends, messages = bus.ends(bus.settings.alerts_topic), defaultdict(list)
    for record in bus.read(ends, bus.offsets_since(ends, since)):
        with suppress(ValueError, RecursionError):
            alert = json.decode(record.value or b"", type=Alert)
            messages[alert.alert_id].append(alert)
    found = defaultdict(list)
    for own in messages.values():
        # A merge takes an alert to another partition.
        own.sort(key=lambda alert: alert.issued_at)
        if not own[-1].replaced_by:
            found[Identity(own[-1].patient_id, own[-1].authority)].append(state_told_by(own))
    return found
