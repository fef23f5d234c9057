"""The engine, as the stream, HTTP, the command line and Python see it."""

from collections.abc import Sequence
from datetime import datetime

from cdrisk.contracts.observations import ChartUpdate
from cdrisk.engine.assess import Assessment
from cdrisk.engine.facts import Facts
from cdrisk.engine.follow import Follower, Step
from cdrisk.engine.known import Timeline
from cdrisk.engine.questions import Question
from cdrisk.engine.replay import Replay
from cdrisk.models.model import Model


class Engine:
    """Asks its questions of facts. It has no clock and keeps no patient, so threads can share one."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = questions

    @property
    def models(self) -> list[Model]:
        """These are the models that serve, without a shadow."""
        return [one.model for question in self.questions if not question.is_shadow for one in question.candidates]

    def assess(self, facts: Facts, now: datetime, known_at: datetime | None = None) -> Assessment:
        """Answers from all the facts, or from those that were known at a moment, with the clock stopped there."""
        if known_at is None:
            return Assessment(facts, self.questions, now)
        timeline = Timeline(facts.updates)
        known = Facts(timeline.known_by(known_at), facts.refusals)
        return Assessment(known, self.questions, known_at, timeline.left_out)

    def follow(self, follower: Follower, update: ChartUpdate, now: float) -> Step:
        """Adds one update to the follower's charts, and gives the queries that it raises."""
        return follower.follow(update, now, self.questions)

    def replay(self, facts: Facts) -> Replay:
        """Follows the facts in the order in which they became known."""
        return Replay(facts, self.questions)
