"""What the routes share: the engine, with its metrics and its audit trail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, cast

from fastapi import Request

from cdrisk.api.batching import Batcher
from cdrisk.api.errors import HttpError
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings
from cdrisk.engine.answers import Answer, Query
from cdrisk.engine.assess import final_answers
from cdrisk.engine.decode import decode
from cdrisk.engine.facts import Facts
from cdrisk.formats.budget import Allowance, TooManyEvents, allowance_for, checkpoint, within
from cdrisk.formats.source import Context, Item, Source
from cdrisk.models.model import DamagedModel, Model
from cdrisk.telemetry import metrics
from cdrisk.telemetry.audit import AuditTrail
from cdrisk.wiring import engine_of_one
from cdrisk.wiring.live import LiveEngine

if TYPE_CHECKING:
    from cdrisk.stream.board import Board

STAGE = "http"
# A risk takes this much memory, with its part of the answer.
RISK_BYTES = 8000


class Scored(NamedTuple):
    answers: list[Answer]
    decoded: Facts

    @property
    def risks(self) -> list[Risk]:
        return [found.risk for found in self.answers]


class Service:
    def __init__(self, settings: Settings, engine: LiveEngine, board: "Board | None") -> None:
        self.settings, self.engine, self.board = settings, engine, board
        self.context = Context(settings)
        self._audit = AuditTrail(settings.audit_file)
        self._load = lru_cache(maxsize=32)(engine.registry.load)
        self._assess_together = Batcher()
        metrics.open_stage(STAGE)

    def score(self, items: Iterable[Item], caller: str, model: str | None = None) -> Scored:
        """Gives the final risks of what a reader yields, or raises HttpError."""
        queries, decoded = self._read(items, model)
        answers = list(final_answers(queries, datetime.now(UTC)))
        checkpoint()
        return self._account(answers, decoded, caller)

    async def score_on_loop(self, items: Iterable[Item], caller: str, model: str | None) -> Scored:
        """Scores a request that is too small to be worth a thread."""
        queries, decoded = self._read(items, model)
        return self._account(await self._assess_together(list(queries)), decoded, caller)

    def _read(self, items: Iterable[Item], model: str | None) -> tuple[Iterator[Query], Facts]:
        engine = engine_of_one(self.model(model), self.settings) if model else self.engine.current
        now = datetime.now(UTC)
        allowance, most = allowance_for(Source(b"")), self.settings.max_events
        try:
            decoded = decode(within(allowance, most, items), self.context, now)
        except TooManyEvents:
            advice = "Split it, or raise the setting max_events."
            raise HttpError(413, f"A request may hold {most:,} events. {advice}") from None
        assessment = engine.assess(decoded, now)
        decoded.refusals += assessment.refusals
        return _few_enough(assessment.queries(), allowance), decoded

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
        """Loads `NAME` or `NAME@VERSION`, active or not, or raises HttpError."""
        try:
            model = self._load(*self.engine.registry.resolve(reference))
            model.verify()
        except CdriskError as error:
            raise HttpError(409 if isinstance(error, DamagedModel) else 404, str(error)) from None
        return model


def _few_enough(queries: Iterable[Query], allowance: Allowance) -> Iterator[Query]:
    for count, query in enumerate(queries, 1):
        allowance.check("kept", count * RISK_BYTES)
        yield query


def service_of(request: Request) -> Service:
    return cast(Service, request.app.state.service)
