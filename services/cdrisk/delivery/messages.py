"""An alert or a risk from its topic, with what delivery needs to know of it."""

from typing import NamedTuple

from msgspec import json

from cdrisk.clinical.wording.explanation import series_id
from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.risks import Risk, read_risk


class Message(NamedTuple):
    id: str
    series: str
    """Messages that supersede each other share this."""
    is_page: bool
    content: Alert | Risk
    body: bytes


def read_message(body: bytes, is_risk: bool) -> Message | None:
    """Gives None for anything else."""
    try:
        if is_risk:
            risk = read_risk(body)
            return Message(risk.risk_id, series_id(risk), risk.notify, risk, body)
        alert = json.decode(body, type=Alert)
        return Message(alert.message_id, alert.alert_id, alert.page, alert, body)
    except (ValueError, RecursionError):
        return None


class Finals:
    """Knows which series have had a final result. HL7 lets only a correction change one."""

    def __init__(self) -> None:
        self._has_final: dict[str, bool] = {}

    def corrects(self, message: Message, is_sent: bool) -> bool:
        """It must be given every message of a partition, in order."""
        content = message.content
        # An alert that is first seen in mid-course began elsewhere, as under a patient id that was merged.
        began_elsewhere = isinstance(content, Alert) and content.change != "raised"
        had_final = self._has_final.get(message.series, began_elsewhere)
        is_final = isinstance(content, Alert) or content.status == "scored"
        self._has_final[message.series] = had_final or (is_sent and is_final)
        return had_final
