"""What came of one attempt to send a message."""

from typing import Literal, NamedTuple

DETAIL_BYTES = 1_000

Verdict = Literal["accepted", "rejected", "deferred", "outage"]
"""A rejection is the message's fault, and an outage is not. A deferral may be either."""


class Reply(NamedTuple):
    verdict: Verdict
    reason: str
    """These are our own words, which may be logged."""
    detail: str = ""
    """These are the receiver's words, which may hold patient data."""


def detail_of(data: bytes) -> str:
    return data[:DETAIL_BYTES].decode(errors="replace")
