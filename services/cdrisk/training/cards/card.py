from collections.abc import Iterable, Iterator

import numpy as np

from cdrisk.contracts.manifest import Manifest
from cdrisk.training.base.card_table import CardTable
from cdrisk.training.cards import blocks, plots
from cdrisk.training.cards.hipca_paper import appendix
from cdrisk.training.cards.page import Block, Bullets, Heading, Text, page
from cdrisk.training.evaluation.results import Study, ValidationResult
from cdrisk.training.export.export import Export

_FEATURES_SHOWN = 15


def model_card(study: Study, exported: Export) -> bytes:
    return page(exported.manifest.name, exported.manifest.description, _blocks(study, exported))


def rule_card(manifest: Manifest, use: str, limits: list[str], *more: Block) -> bytes:
    """It makes the card of a model that learnt from no cohort."""
    source = Heading("Source"), Bullets([f"{fact}." for fact in manifest.provenance.values()])
    content = [*blocks.opening(manifest, use), *more, *source, *_limits(manifest, limits)]
    return page(manifest.name, manifest.description, content)


def _limits(manifest: Manifest, limits: list[str]) -> Iterator[Block]:
    yield Heading("Limits")
    yield Bullets([*limits, *(f"Each risk says: {one}." for one in manifest.caveats)] or ["The recipe states none."])


def _blocks(study: Study, exported: Export) -> Iterator[Block]:
    recipe, cohort, manifest = study.recipe, study.cohort, exported.manifest
    yield from blocks.opening(manifest, recipe.card.use)

    yield Heading("Cohort")
    counts = ", ".join(
        f"{n} {name}" for name, n in zip(cohort.classes, np.bincount(cohort.y[cohort.labelled]), strict=True)
    )
    yield Text(f"{cohort.title}: {counts}. {cohort.section.credit}")
    for condition, count in cohort.samples.excluded.items():
        yield Text(f"It holds only samples whose {condition}: {count} others were neither learnt from nor tested on.")
    if left_out := cohort.left_out():
        yield Bullets([f"Not tested on: {count} with {reason}." for reason, count in left_out.items()])

    is_simulated = study.evidence == "synthetic"
    yield Heading("Check on simulated patients" if is_simulated else "Performance")
    if is_simulated:
        yield Text("These figures follow from how the patients were made up. They are not performance.", warning=True)
    if study.is_quick:
        yield Text("A quick run, with few splits. Train again without --quick for figures to rely on.", warning=True)
    yield Text(
        "Features, tuning, calibration and the threshold were fitted anew to the training part of each split. "
        "Areas under curves are the median of repeated splits, or the mean of folds. "
        "With several classes, they are the mean of each against the rest."
    )
    first, *others = study.internal
    yield from _result(study, manifest, first)
    yield from (result.comparison() for result in others)
    for result in study.external:
        yield Heading(f"External validation: {result.title}")
        yield Text(result.cohort.section.credit)
        yield from _result(study, manifest, result, titled=False)
    if recipe.card.published:
        yield Heading("Published figures")
        yield CardTable("", ["Source", "Figure"], [list(pair) for pair in recipe.card.published.items()])
    if recipe.card.appendix:
        yield from appendix(study)

    yield Heading("Important features")
    dataset, effects = exported.dataset, exported.contributions
    sizes = np.abs(effects).mean(axis=0)
    top = np.argsort(-sizes, kind="stable")[: max(1, min(_FEATURES_SHOWN, np.count_nonzero(sizes)))]
    rises = ((dataset.x - np.median(dataset.x, axis=0) > 0) * (effects - effects.mean(axis=0))).sum(axis=0) > 0
    yield plots.importance([dataset.names[n] for n in top], sizes[top], rises[top])
    scale = "the index" if study.trained.fitted.is_index else "log-odds"
    yield Text(f"In units of {scale}. They show what the model leans on, not what causes the outcome.")
    inputs = (cohort.inputs[name].card_tables(specs) for name, specs in study.trained.specs.items())
    yield from _with_plots([*(one for some in inputs for one in some), *study.trained.fitted.card_tables()])

    yield from _limits(manifest, [*recipe.card.limits, *study.cautions])
    yield Heading("Reproducing it")
    facts: list[list[str | float]] = [
        ["Learner", recipe.learner.model_dump_json(exclude_defaults=True)],
        ["Seed", str(recipe.seed)],
        ["Data, SHA-256", cohort.sha256],
        ["Largest gap between the graph and the fit, over every row", f"{exported.parity:.1g}"],
    ]
    yield CardTable("", ["Recipe", recipe.name], facts)


def _result(study: Study, manifest: Manifest, result: ValidationResult, *, titled: bool = True) -> Iterator[Block]:
    yield result.comparison() if titled else result.comparison()._replace(title="")
    yield plots.curves(result.own, is_consecutive=result.cohort.section.consecutive)
    yield blocks.figures(result.own, manifest, study.recipe.decision.number_needed_to_treat)
    yield from blocks.subgroups(result.cohort, result.own)


def _with_plots(card_tables: Iterable[CardTable]) -> Iterator[Block]:
    for card_table in card_tables:
        yield card_table
        if card_table.plot:
            yield plots.of_card_table(card_table, *card_table.plot)
