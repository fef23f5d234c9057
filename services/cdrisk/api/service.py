"""What the routes share: the engine, with its metrics and its audit trail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, cast

from fastapi import Request

from cdrisk.api.pacing import SharedAssessment
from cdrisk.api.problems import HttpError
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.observations import ChartUpdate
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings
from cdrisk.engine.answers import Answer, Query
from cdrisk.engine.assess import assess, chart_all, queries_of
from cdrisk.engine.facts import Facts, TooManyEvents, at_most, decode
from cdrisk.engine.questions import Question
from cdrisk.formats.budget import Allowance, allowance_for, checkpoint, within
from cdrisk.formats.source import Context, Item, Source
from cdrisk.models.model import DamagedModel, Model
from cdrisk.telemetry import metrics
from cdrisk.telemetry.audit import AuditTrail
from cdrisk.wiring import LiveEngine

if TYPE_CHECKING:
    from cdrisk.stream.board import Board

STAGE = "http"
# What a risk takes of memory, with its part of the answer.
RISK_BYTES = 8000


class Scored(NamedTuple):
    answers: list[Answer]
    decoded: Facts

    @property
    def risks(self) -> list[Risk]:
        return [found.risk for found in self.answers]


class Service:
    def __init__(self, settings: Settings, panel: LiveEngine, board: "Board | None") -> None:
        self.settings, self.panel, self.board = settings, panel, board
        self.context = Context(settings)
        self._audit = AuditTrail(settings.audit_file)
        self._load = lru_cache(maxsize=32)(panel.registry.load)
        self._assess_together = SharedAssessment()
        metrics.open_stage(STAGE)

    def score(self, items: Iterable[Item], caller: str, model: str | None = None) -> Scored:
        """The final risks of what a reader yields. Raises HttpError."""
        queries, decoded = self._read(items, model)
        answers = list(assess(queries, datetime.now(UTC)))
        checkpoint()
        return self._account(answers, decoded, caller)

    async def score_on_loop(self, items: Iterable[Item], caller: str, model: str | None) -> Scored:
        """As `score`, for a request too small to be worth a thread."""
        queries, decoded = self._read(items, model)
        return self._account(await self._assess_together(list(queries)), decoded, caller)

    def _read(self, items: Iterable[Item], model: str | None) -> tuple[Iterator[Query], Facts]:
        questions = [Question([self.model(model)], self.settings, insists=True)] if model else self.panel.questions
        now = datetime.now(UTC)
        allowance, most = allowance_for(Source(b"")), self.settings.max_events
        try:
            decoded = decode(within(allowance, at_most(most, items)), self.context, now)
        except TooManyEvents:
            advice = "Split it, or raise the setting max_events."
            raise HttpError(413, f"A request may hold {most:,} events. {advice}") from None
        ward = chart_all(_in_time(decoded.updates), decoded.refusals, now)
        return _few_enough(queries_of(ward, questions), allowance), decoded

    def _account(self, answers: list[Answer], decoded: Facts, caller: str) -> Scored:
        self._audit.record(caller, (found.risk for found in answers))
        outcome = "refused" if decoded.refusals else "used" if decoded.updates else "ignored"
        counts: metrics.Counts = defaultdict(int, {metrics.series(metrics.INPUTS, STAGE, outcome): 1})
        for refusal in decoded.refusals:
            counts[metrics.series(metrics.REFUSALS, STAGE, refusal.reason)] += 1
        if decoded.refusals:
            metrics.count_unmapped(STAGE, decoded.refusals, counts)
        if decoded.passed_over:
            counts[metrics.series(metrics.PASSED_OVER, STAGE)] = len(decoded.passed_over)
        metrics.count_answers(answers, counts)
        metrics.add(counts)
        return Scored(answers, decoded)

    def model(self, reference: str) -> Model:
        """`NAME` or `NAME@VERSION`, active or not. Raises HttpError."""
        try:
            model = self._load(*self.panel.registry.resolve(reference))
            model.verify()
        except CdriskError as error:
            raise HttpError(409 if isinstance(error, DamagedModel) else 404, str(error)) from None
        return model


def _in_time(updates: Iterable[ChartUpdate]) -> Iterator[ChartUpdate]:
    for update in updates:
        checkpoint()
        yield update


def _few_enough(queries: Iterable[Query], allowance: Allowance) -> Iterator[Query]:
    for count, query in enumerate(queries, 1):
        allowance.check("kept", count * RISK_BYTES)
        yield query


def service_of(request: Request) -> Service:
    return cast(Service, request.app.state.service)
