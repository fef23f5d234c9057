"""The messages that were read and are not yet settled, and which of them is tried next. No I/O.

Only each patient's first message is ever tried. One that fails holds up that patient alone.
"""

from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import inf

from cdrisk.delivery.messages import Message
from cdrisk.delivery.replies import Verdict

MOST_MESSAGES = 10_000
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.1, 10


@dataclass(eq=False)
class Pending:
    partition: int
    offset: int
    patient: bytes | None
    written_at: float
    body: bytes
    message: Message | None
    corrects: bool = False
    failures: int = field(default=0, init=False)
    accepted_before: int | None = field(default=None, init=False)
    """The receiver had accepted this many messages when it last deferred this one."""
    singled_out_at: float | None = field(default=None, init=False)
    """It was first seen then that the receiver defers this message while it accepts others."""


class Backlog:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._of_patient: dict[bytes | None, deque[Pending]] = defaultdict(deque)
        self._of_partition: dict[int, OrderedDict[int, Pending]] = defaultdict(OrderedDict)
        self._untried: deque[Pending] = deque()
        self._retries: list[tuple[float, int, int, Pending]] = []
        self._untried_at = self._retries_at = -inf
        self._accepted = self.outages = 0
        """`outages` counts the attempts since the receiver last answered."""

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._of_partition.values())) >= MOST_MESSAGES

    @property
    def firsts(self) -> list[Pending]:
        """These are each partition's first unsettled message. No offset beyond them may be committed."""
        return [next(iter(queue.values())) for queue in self._of_partition.values() if queue]

    @property
    def next_at(self) -> float:
        return min(self._retry_at, self._untried_at if self._untried else inf)

    def add(self, pending: Pending) -> None:
        if pending.patient not in self._of_patient:
            self._untried.append(pending)
        self._of_patient[pending.patient].append(pending)
        self._of_partition[pending.partition][pending.offset] = pending

    def take(self, now: float) -> Pending | None:
        """Gives a message that is due. Its verdict must then be noted."""
        if self._retry_at <= now:
            return heappop(self._retries)[-1]
        return self._untried.popleft() if self._untried and self._untried_at <= now else None

    def note(self, pending: Pending, verdict: Verdict, now: float) -> bool:
        """Says whether the message is settled: it was accepted, or is to be set aside."""
        self._accepted += verdict == "accepted"
        self.outages = self.outages + 1 if verdict == "outage" else 0
        is_settled = self._gives_up(pending, now) if verdict == "deferred" else verdict != "outage"
        self._retries_at = -inf if is_settled else now + _wait(self.outages)
        # A failed retry may be that message's own fault, so only a first attempt makes new messages wait.
        self._untried_at = self._retries_at if self.outages and not pending.failures else -inf
        if is_settled:
            self._remove(pending)
        else:
            pending.failures += 1
            heappush(self._retries, (now + _wait(pending.failures), pending.partition, pending.offset, pending))
        return is_settled

    @property
    def _retry_at(self) -> float:
        return max(self._retries[0][0], self._retries_at) if self._retries else inf

    def _gives_up(self, pending: Pending, now: float) -> bool:
        """Only the acceptance of other messages shows that a deferral is this one's fault."""
        is_singled_out = pending.accepted_before not in (None, self._accepted)
        pending.accepted_before = self._accepted
        if pending.singled_out_at is None:
            pending.singled_out_at = now if is_singled_out else None
            return False
        return self.is_full or (is_singled_out and now - pending.singled_out_at >= self._patience)

    def _remove(self, pending: Pending) -> None:
        del self._of_partition[pending.partition][pending.offset]
        own = self._of_patient[pending.patient]
        own.popleft()
        if own:
            self._untried.append(own[0])
        else:
            del self._of_patient[pending.patient]


def _wait(failures: int) -> float:
    return float(min(LONGEST_WAIT_SECONDS, FIRST_WAIT_SECONDS * 2 ** min(max(failures - 1, 0), 20)))
