"""Every risk and alert that the stream would have issued, had each fact arrived when it became known."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from cdrisk.clinical.charts.chart import chart_doubt
from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.errors import Doubt, Refusal
from cdrisk.contracts.risks import Risk
from cdrisk.engine.answers import BATCH
from cdrisk.engine.facts import Facts, refusal_about
from cdrisk.engine.follow import Follower, Step, answer_steps
from cdrisk.engine.known import Timeline
from cdrisk.engine.questions import Question


class Replay:
    """`refusals` has what the charts have refused so far, and `left_out` the changes that have no time."""

    def __init__(self, facts: Facts, questions: Sequence[Question]) -> None:
        self._timeline, self._questions, self._follower = Timeline(facts.updates), questions, Follower()
        self._doubts = (chart_doubt(Doubt.INCOMPLETE),) if facts.is_incomplete else ()
        self.left_out = self._timeline.left_out
        self.refusals: list[Refusal] = []

    def __iter__(self) -> Iterator[Risk | Alert]:
        """The alerts of an update follow its risks."""
        steps = self._steps()
        while batch := list(islice(steps, BATCH)):
            for _, answers, alerts in answer_steps([step for step in batch if step.needs_answering]):
                yield from (found.risk for found in answers)
                yield from alerts
            self._follower.settle(batch[-1].now)

    def _steps(self) -> Iterator[Step]:
        for now, first in self._timeline.in_order():
            waiting = deque([replace(first, observations=first.observations + self._doubts)])
            while waiting:
                step = self._follower.follow(waiting.popleft(), now, self._questions)
                waiting += step.forwards
                self.refusals += [refusal_about(first, refusal) for refusal in step.refusals]
                yield step
