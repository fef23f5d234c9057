"""`cdrisk.train` and `cdrisk.evaluate` are defined here. The commands of the same names call them.

A plain install lacks the training libraries, so each function imports them only when it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.risks import Risk
from cdrisk.contracts.settings import Settings, load_settings
from cdrisk.formats.source import Source
from cdrisk.formats.tables.frames import frame_source, is_frame
from cdrisk.library.training_results import EvaluatedModel as EvaluatedModel
from cdrisk.library.training_results import PublishedModel as PublishedModel
from cdrisk.models.registry import GRAPH, Registry
from cdrisk.training.base.progress import Progress, no_progress

if TYPE_CHECKING:
    from cdrisk.library.inputs import Frame

AnyPath = str | PathLike[str]


def train(
    recipe: AnyPath,
    *,
    cohorts: AnyPath | None = None,
    registry: AnyPath | None = None,
    quick: bool = False,
    jobs: int | None = None,
    promote: bool = False,
    config: AnyPath | None = None,
    progress: Progress = no_progress,
    on_warning: Callable[[str], None] = lambda message: None,
    **settings: Any,
) -> PublishedModel:
    """Validate, fit and publish a recipe, which is a TOML file or a built-in name.

    `cohorts` is the folder that holds the recipe's cohort, if that is not beside the recipe. `quick` validates on
    few splits. `on_warning` hears what may make the figures mislead before the slow work starts. `config` names a
    TOML file of settings, and any other keyword is a setting. It raises CdriskError if an input cannot be used.
    """
    with _clear_errors():
        from cdrisk.training.recipes.recipe import load_recipe
        from cdrisk.training.rules import RULES
        from cdrisk.training.study import publish, run_study

        site, store = _open(config, registry, settings)
        store.writable()
        if recipe in RULES:
            published = PublishedModel(RULES[str(recipe)](store), store.root)
        else:
            loaded = load_recipe(fspath(recipe))
            if promote and loaded.cohort.is_synthetic:
                raise CdriskError("A model of synthetic data cannot be promoted. Leave out --promote.")
            if jobs is not None and jobs < 1:
                raise CdriskError("jobs is a number of processes, so it must be 1 or more.")
            study = run_study(
                loaded, _path(cohorts), site=site, quick=quick, jobs=jobs, progress=progress, on_warning=on_warning
            )
            published = PublishedModel(publish(study, store), store.root, (*study.internal, *study.external))
    if promote:
        published.promote()
    return published


def evaluate(
    model: str,
    *,
    cohort: AnyPath | None = None,
    cohorts: AnyPath | None = None,
    risks: AnyPath | Iterable[Risk] | None = None,
    outcomes: AnyPath | Frame | None = None,
    consecutive: bool = False,
    registry: AnyPath | None = None,
    config: AnyPath | None = None,
    **settings: Any,
) -> EvaluatedModel:
    """Validate a published model, named as `NAME` or `NAME@VERSION`, on a site's own patients.

    Give either `cohort`, a recipe that describes them, or the `risks` that they were given and their `outcomes`.
    `consecutive` says that the outcomes are those of every patient in a period. `config` names a TOML file of
    settings, and any other keyword is a setting. It raises CdriskError if an input cannot be used.
    """
    if (cohort is None) == (risks is None) or (risks is None) != (outcomes is None):
        raise CdriskError("Give cohort, or both risks and outcomes.")
    with _clear_errors():
        from cdrisk.training.evaluation.site.from_cohort import evaluate_on_cohort
        from cdrisk.training.evaluation.site.from_risks import evaluate_risks, read_risks
        from cdrisk.training.export.recalibration import is_index
        from cdrisk.training.recipes.loading import load_cohort
        from cdrisk.training.recipes.recipe import load_recipe

        site, store = _open(config, registry, settings)
        name, version = store.resolve(model)
        loaded, graph = store.load(name, version), store.files(name, version)[GRAPH]
        if risks is None:
            recipe = load_recipe(str(cohort))
            found = evaluate_on_cohort(loaded, is_index(graph), recipe, load_cohort(recipe, _path(cohorts), site))
        else:
            given = read_risks(Path(risks)) if isinstance(risks, str | PathLike) else _checked(risks)
            found = evaluate_risks(loaded.manifest, is_index(graph), given, _outcomes_source(outcomes), consecutive)
        return EvaluatedModel(found, graph, store)


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CdriskError(f'{error.name} is not installed. In the cdrisk folder, run: pip install ".[train]"') from None
    except OSError as error:
        raise CdriskError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


def _open(config: AnyPath | None, registry: AnyPath | None, given: dict[str, Any]) -> tuple[Settings, Registry]:
    settings = load_settings(_path(config), registry=registry, **given)
    return settings, Registry(settings.registry)


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _checked(risks: Iterable[Risk]) -> Iterator[Risk]:
    for risk in risks:
        if not isinstance(risk, Risk):
            raise CdriskError("risks is the path of a JSON Lines file, or the `risks` that cdrisk.score gave.")
        yield risk


def _outcomes_source(outcomes: object) -> Source:
    from cdrisk.training.cohorts.table_file import source_of

    if isinstance(outcomes, str | PathLike):
        return source_of(Path(outcomes))
    if not is_frame(outcomes):
        raise CdriskError(f"outcomes is a path or a DataFrame, and not a {type(outcomes).__name__}.")
    return frame_source(outcomes, "the outcomes")
