"""The one place where settings and a registry become an engine."""

from collections.abc import Iterable

from cdrisk.contracts.settings import Settings
from cdrisk.engine.engine import Engine
from cdrisk.engine.questions import Question, arrange
from cdrisk.models.model import Model
from cdrisk.models.registry import Registry


def load_engine(settings: Settings, model: str | None = None) -> Engine:
    """Loads the active models, or only `model`, which is `NAME` or `NAME@VERSION` and need not be active."""
    registry = Registry(settings.registry)
    if model:
        return engine_of_one(registry.load(*registry.resolve(model)), settings)
    registry.check_ranks(settings.ranks)
    registry.check_questions(settings.quiet_questions)
    return engine_of(registry.serving(), settings)


def engine_of(models: Iterable[Model], settings: Settings, shadow: Model | None = None) -> Engine:
    questions = arrange(models, settings.ranks, settings)
    return Engine([*questions, Question([shadow], settings, is_shadow=True)] if shadow else questions)


def engine_of_one(model: Model, settings: Settings) -> Engine:
    """A model that is asked for by name says what it needs, even where its question does not apply."""
    return Engine([Question([model], settings, insists=True)])
