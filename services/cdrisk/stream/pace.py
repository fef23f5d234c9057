"""How much one batch may do. It shrinks when a transaction fails, so that the same one is not tried for ever."""

from collections import Counter

# Each stage may do this much work, for about two seconds in all. A record, a message and 2 kB each count as one.
WORK = 20_000
WORK_BYTES = 2_000
SECONDS = 2.0
LEAST_SHARE = 1 / 512
# A lab record that is this much work on its own is refused once it has been in this many failed transactions.
HEAVY_WORK, TRIES = 1_000, 4


class Pace:
    def __init__(self) -> None:
        self.share = 1.0
        self._failures: Counter[str] = Counter()

    def failed(self, heavy: list[str]) -> None:
        self.share = max(LEAST_SHARE, self.share / 8)
        self._failures.update(heavy)

    def succeeded(self, heavy: list[str]) -> None:
        self.share = min(1, self.share * 1.1)
        for source in heavy:
            del self._failures[source]

    def has_given_up(self, source: str) -> bool:
        return self._failures[source] >= TRIES
