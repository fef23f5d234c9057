"""What a deliverer counts. A process serves one receiver, so no label names it."""

from prometheus_client import Counter, Histogram

DELIVERED = Counter("cdrisk_delivered", "Messages that the receiver accepted.")
SET_ASIDE = Counter("cdrisk_delivery_set_aside", "Messages that were set aside.")
_RETRIES = Counter("cdrisk_delivery_retries", "Attempts that failed and will be repeated.", ["cause"])
RETRIES = {cause: _RETRIES.labels(cause) for cause in ("outage", "deferred")}
RESTARTS = Counter("cdrisk_delivery_restarts", "Times that the deliverer dropped its Kafka clients.")
LATENCY = Histogram(
    "cdrisk_delivery_seconds",
    "From a message's Kafka timestamp to its acceptance.",
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3_600),
)
