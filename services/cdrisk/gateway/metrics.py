"""What the gateway counts. Every series starts at 0."""

from prometheus_client import Counter, Gauge, Histogram

from cdrisk.formats.hl7v2.acknowledgement import Outcome

_MESSAGES = Counter("cdrisk_mllp_messages", "Messages, by the code of their ACK.", ["code"])
_REFUSED = Counter("cdrisk_mllp_refused_connections", "Connections that were turned away.", ["reason"])

MESSAGES = {code: _MESSAGES.labels(code or "none") for code in (None, *(code for one in Outcome for code in one.value))}
REFUSED = {reason: _REFUSED.labels(reason) for reason in ("not_allowed", "too_many", "tls")}
DROPPED = Counter("cdrisk_mllp_dropped", "Frames that were neither stored nor answered.")
CONNECTIONS = Gauge("cdrisk_mllp_connections", "Open connections.")
ACK_SECONDS = Histogram(
    "cdrisk_mllp_ack_seconds",
    "From the end of a frame to its ACK.",
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10),
)
