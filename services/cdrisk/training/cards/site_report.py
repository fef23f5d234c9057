"""The report of an evaluation is also the card of a recalibrated version."""

from collections.abc import Iterator

from cdrisk.contracts.manifest import Manifest
from cdrisk.training.cards import blocks, plots
from cdrisk.training.cards.page import Block, Bullets, Heading, Text, page
from cdrisk.training.evaluation.site.evaluation import Evaluation


def site_report(evaluation: Evaluation, recalibrated: Manifest | None = None) -> bytes:
    manifest = evaluation.manifest
    return page(f"{manifest.name} on {evaluation.title}", manifest.description, _blocks(evaluation, recalibrated))


def _blocks(evaluation: Evaluation, recalibrated: Manifest | None) -> Iterator[Block]:
    manifest, performance, cohort = evaluation.manifest, evaluation.performance, evaluation.cohort
    use = f"The card of version {manifest.version} gives the use, the training cohort and the limits."
    if recalibrated:
        use = f"{recalibrated.provenance['recalibrated']}. Every patient keeps the same rank and label. {use}"
    yield from blocks.opening(recalibrated or manifest, use)
    yield Heading(f"Version {manifest.version} on {evaluation.title}")
    if evaluation.is_synthetic:
        yield Text("These patients are made up, so the figures are not performance.", warning=True)
    counts = ", ".join(f"{n} {name}" for name, n in zip(performance.classes, performance.counts, strict=True))
    yield Bullets([f"Tested on {counts}.", *(f"Left out: {n} with {why}." for why, n in evaluation.left_out.items())])
    yield plots.curves(performance, is_consecutive=evaluation.is_consecutive)
    yield blocks.figures(performance, manifest)
    if cohort and cohort.classes == performance.classes:
        yield from blocks.subgroups(cohort, performance)
