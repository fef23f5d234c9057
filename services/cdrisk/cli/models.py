import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

import click
import orjson

from cdrisk.cli.options import FOLDER, json_option, registry_option, settings_with
from cdrisk.cli.output import printable, say, write_lines, write_table
from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.inputs import ContextInput, LabInput, ProfileInput
from cdrisk.contracts.manifest import AnyInput
from cdrisk.inputs.description import FACTS, scale_of
from cdrisk.models.registry import CARD, SHIPPED, Registry

reference_argument = click.argument("reference", metavar="NAME[@VERSION]")


@click.group()
def models() -> None:
    """List, verify, promote and roll back models."""


@models.command("list")
@registry_option
@json_option
def list_models(registry: Path | None, as_json: bool) -> None:
    """Show every version of every model."""
    store, damaged = _registry(registry), False
    rows: list[dict[str, Any]] = []
    ranks = settings_with().ranks
    for name in store.names():
        for version in store.versions(name):
            try:
                manifest = store.load(name, version).manifest
                row = manifest.model_dump(include={"name", "version", "question", "evidence", "sha256", "metrics"})
                rows.append(row | {"rank": ranks.get(name, manifest.rank), "active": store.active(name) == version})
            except CdriskError as error:
                say(str(error))
                damaged = True
    rows.sort(key=lambda row: (row["question"], row["rank"]))
    if as_json:
        write_lines(map(orjson.dumps, rows))
    else:
        write_table(
            ("QUESTION", "RANK", "MODEL", "ACTIVE", "EVIDENCE"),
            [
                (
                    r["question"],
                    str(r["rank"]),
                    f"{r['name']}@{r['version']}",
                    "yes" if r["active"] else "",
                    r["evidence"],
                )
                for r in rows
            ],
        )
    sys.exit(damaged)


@models.command()
@reference_argument
@registry_option
@json_option
def show(reference: str, registry: Path | None, as_json: bool) -> None:
    """Summarise a model's card. --json gives its whole manifest."""
    store = _registry(registry)
    name, version = store.resolve(reference)
    manifest = store.load(name, version).manifest
    if as_json:
        write_lines([manifest.model_dump_json().encode()])
        return
    card = store.root / name / version / CARD
    facts = {
        "model": f"{name}@{version}" + (" (active)" if store.active(name) == version else " (not active)"),
        "purpose": manifest.description,
        "question": manifest.question,
        "evidence": manifest.evidence,
        "inputs": [_describe_input(spec) for spec in manifest.inputs],
        "labels": ", ".join(manifest.labels),
        "threshold": manifest.threshold,
        "formula": manifest.formula,
        **manifest.metrics,
        **{key: value for key, value in manifest.provenance.items() if isinstance(value, str | int)},
        "caveats": manifest.caveats,
        "card": str(card) if card.is_file() else None,
    }
    width = max(map(len, facts)) + 2
    for key, value in facts.items():
        for number, line in enumerate(_lines(value)):
            click.echo(printable(f"{'' if number else key:<{width}}{line}"))


@models.command()
@click.argument("references", nargs=-1, metavar="[NAME[@VERSION]]...")
@registry_option
def verify(references: tuple[str, ...], registry: Path | None) -> None:
    """Check digests and golden rows: of these models, or of every version."""
    store, damaged = _registry(registry), False
    everything = {(name, version) for name in store.names() for version in store.versions(name)}
    chosen = map(store.resolve, references) if references else sorted(everything | store.active_versions().items())
    for name, version in chosen:
        try:
            store.load(name, version).verify()
            click.echo(f"{name}@{version} is sound")
        except CdriskError as error:
            say(str(error))
            damaged = True
    sys.exit(damaged)


@models.command()
@reference_argument
@click.argument("version", required=False)
@registry_option
def promote(reference: str, version: str | None, registry: Path | None) -> None:
    """Make a version, by default the newest, the one that serves. Running services follow in a second."""
    store = _registry(registry)
    name, resolved = store.resolve(f"{reference}@{version}" if version else reference)
    version = resolved if version or "@" in reference else store.versions(name)[-1]
    store.promote(name, version)
    say(f"{name}@{version} is active.")


@models.command()
@click.argument("name")
@registry_option
def rollback(name: str, registry: Path | None) -> None:
    """Undo a model's last promotion. Undoing its first leaves it inactive."""
    store = _registry(registry)
    version = store.rollback(store.resolve(name)[0])
    say(f"{name}@{version} is active." if version else f"{name} is no longer active.")


@models.command()
@click.argument("folder", type=FOLDER)
def init(folder: Path) -> None:
    """Start a site's own registry in FOLDER, or add to it the shipped versions that it lacks.

    In a registry that exists nothing is promoted or changed. The commands that would promote are printed.
    """
    if Registry(folder).exists():
        _add_shipped(Registry(folder))
    elif folder.exists() and any(folder.iterdir()):
        raise CdriskError(f"{folder} is not empty, and is not a model registry. Name a registry or a new folder.")
    else:
        shutil.copytree(SHIPPED, folder, dirs_exist_ok=True)
        say(f"Copied the shipped models. Use them with CDRISK_REGISTRY={folder}")


def _add_shipped(site: Registry) -> None:
    shipped, has_added = Registry(), False
    for name in shipped.names():
        if site.versions(name) and not shipped.active(name):
            site.note_inactive(name)
        for version in shipped.versions(name):
            if not (number := site.adopt(shipped, name, version)):
                continue
            has_added = True
            renumbered = "" if number == version else f", which ships as version {version}: that number was taken here"
            say(f"Added {name}@{number}{renumbered}.")
            # Each command is printed at once, as a later failure would lose it and the next run adds nothing.
            if version == shipped.active(name):
                click.echo(
                    shlex.join(["cdrisk", "models", "promote", f"{name}@{number}", "--registry", str(site.root)])
                )
    if has_added:
        say("Nothing was promoted. A version serves only once you run its promote command.")
    else:
        say(f"{site.root} already has every shipped version.")


def _registry(folder: Path | None) -> Registry:
    return Registry(settings_with(registry=folder).registry)


def _describe_input(spec: AnyInput) -> str:
    window = f"from {spec.hours_before:g} h before to {spec.hours_after:g} h after"
    if isinstance(spec, LabInput):
        name = "" if spec.features == [spec.analyte] else f"{spec.features[0]}: "
        return f"{name}{spec.pick} {spec.analyte} {scale_of(spec)}, {window}"
    if isinstance(spec, ContextInput):
        return f"{spec.fact}: {FACTS[spec.fact]}" + f", {window}" * (spec.fact == "toxin_positive")
    if isinstance(spec, ProfileInput):
        return f"stool profile ({', '.join(spec.methods) or 'any method'}): {len(spec.taxa)} taxa at {spec.level} level"
    return "MALDI-TOF spectrum"


def _lines(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {', '.join(_lines(item))}" for key, item in value.items()]
    if isinstance(value, list):
        return [line for item in value for line in _lines(item)]
    return [] if value is None else [f"{value:.3g}" if isinstance(value, float) else str(value)]
