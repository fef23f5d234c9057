"""A registry is a folder of models. `<name>/<version>/` never changes, and `<name>/active.json` says which serves."""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ValidationError

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.manifest import FORMAT_VERSION, Manifest
from cdrisk.models.model import DamagedModel, Model

GRAPH, MANIFEST, CARD, DIGESTS, POINTER = (
    "model.onnx",
    "manifest.json",
    "card.html",
    "SHA256SUMS",
    "active.json",
)

_PACKAGE = Path(__file__).parents[1]
_PACKED = _PACKAGE / "model_registry"
SHIPPED = _PACKED if _PACKED.is_dir() else _PACKAGE.parents[1] / "model_registry"


class Pointer(BaseModel):
    format_version: Literal[1] = 1
    promoted: list[str] = []
    """The oldest comes first, and the last one is active."""


class Registry:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or SHIPPED

    def exists(self) -> bool:
        """A registry exists if its folder holds a model. A numbered subfolder alone is not enough."""
        return any(path.with_name(DIGESTS).is_file() for path in self.root.glob(f"*/*/{MANIFEST}"))

    def names(self) -> list[str]:
        if not self.root.is_dir():
            raise CdriskError(f"There is no registry at {self.root}. Make one with `cdrisk models init`.")
        names = sorted(path.name for path in self.root.iterdir())
        return [name for name in names if self.versions(name) or self.has_pointer(name)]

    def versions(self, name: str) -> list[str]:
        folder = self.root / name
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name) or not folder.is_dir():
            return []
        return sorted((path.name for path in folder.iterdir() if path.name.isdecimal()), key=int)

    def active(self, name: str) -> str | None:
        promoted = self._pointer(name).promoted
        return promoted[-1] if promoted else None

    def serving(self) -> list[Model]:
        return [self.load_to_serve(*active) for active in self.active_versions().items()]

    def active_versions(self) -> dict[str, str]:
        return {name: version for name in self.names() if (version := self.active(name))}

    def resolve(self, reference: str) -> tuple[str, str]:
        """A reference is `NAME@VERSION` or `NAME`. A bare name means its active version, or else its newest."""
        name, _, version = reference.partition("@")
        versions = self.versions(name)
        if not versions:
            raise CdriskError(f"There is no such model. The registry has: {', '.join(self.names()) or 'none'}.")
        if version and version not in versions:
            raise CdriskError(f"{name} has no such version. It has: {', '.join(versions)}.")
        return name, version or self.active(name) or versions[-1]

    def check_ranks(self, ranks: Mapping[str, int]) -> None:
        if unknown := sorted(name for name in ranks if not self.versions(name)):
            raise CdriskError(f"The setting ranks names {', '.join(unknown)}, which the registry lacks.")

    def check_questions(self, questions: Collection[str]) -> None:
        """A misspelt question would go on paging."""
        known = (
            {self.load(name, self.versions(name)[-1]).manifest.question for name in self.names()} if questions else ()
        )
        if unknown := sorted(set(questions).difference(known)):
            raise CdriskError(f"The setting quiet_questions names {', '.join(unknown)}, which no model answers.")

    def load(self, name: str, version: str) -> Model:
        """This checks the digests. The model checks its golden rows before its first answer."""
        files = self.files(name, version)
        try:
            written = orjson.loads(files[MANIFEST])
            if written["format_version"] > FORMAT_VERSION:
                raise DamagedModel(name, version, "a newer release of cdrisk wrote it")
            manifest = Manifest.model_validate(written)
        except (ValueError, KeyError, TypeError):
            raise DamagedModel(name, version, f"its {MANIFEST} is not valid") from None
        if (manifest.name, manifest.version, manifest.sha256) != (name, version, _digest(files[GRAPH])):
            raise DamagedModel(name, version, f"its {MANIFEST} describes another model")
        return Model(manifest, files[GRAPH])

    def files(self, name: str, version: str) -> dict[str, bytes]:
        """Read every file of a version, and check it against its digest."""
        folder = self.root / name / version
        try:
            lines = (folder / DIGESTS).read_text(encoding="utf-8", errors="replace").splitlines()
            digests = {line[66:]: line[:64] for line in lines}
            files = {file: (folder / Path(file).name).read_bytes() for file in {GRAPH, MANIFEST, *digests}}
        except OSError as error:
            raise DamagedModel(name, version, f"{Path(error.filename).name} cannot be read") from None
        for file, content in files.items():
            if _digest(content) != digests.get(file):
                raise DamagedModel(name, version, f"{file} does not match its digest")
        return files

    def publish(self, manifest: Manifest, graph: bytes, extras: Mapping[str, bytes] = {}) -> Manifest:
        """Add the next version, whole or not at all. It does not serve until it is promoted."""
        stamps = {"format_version": FORMAT_VERSION, "sha256": _digest(graph)}
        while True:
            version = _after(self.versions(manifest.name))
            manifest = manifest.model_copy(update=stamps | {"version": version})
            Model(manifest, graph).verify()
            files = {**extras, GRAPH: graph, MANIFEST: manifest.model_dump_json(indent=1).encode() + b"\n"}
            if self._add(manifest.name, version, files):
                return manifest

    def adopt(self, source: "Registry", name: str, version: str) -> str | None:
        """Copy another registry's version and return its number here, or None if a copy is here already."""
        files = source.files(name, version)
        written = orjson.loads(files[MANIFEST])
        while True:
            versions = self.versions(name)
            if any(self._is_copy(name, own, written) for own in versions):
                return None
            # A version would serve at once under a number that the pointer still names.
            taken = [*versions, *self._pointer(name).promoted]
            number = _after(taken) if version in taken else version
            renumbered = orjson.dumps(written | {"version": number}, option=orjson.OPT_INDENT_2) + b"\n"
            if self._add(name, number, files if number == version else files | {MANIFEST: renumbered}):
                return number

    def _is_copy(self, name: str, version: str, manifest: dict[str, object]) -> bool:
        """A manifest holds its graph's digest, so two that differ only in their number describe one model."""
        try:
            return bool(orjson.loads(self.files(name, version)[MANIFEST]) == manifest | {"version": version})
        except (DamagedModel, ValueError):
            return False

    def _add(self, name: str, version: str, files: Mapping[str, bytes]) -> bool:
        """Write a version, whole or not at all. Return False if another run took the number first."""
        folder = self.writable() / name
        digests = "".join(f"{_digest(files[file])}  {file}\n" for file in sorted(files)).encode()
        draft = folder / f".draft-{secrets.token_hex(4)}"
        draft.mkdir(parents=True)
        if not self.versions(name):
            self.note_inactive(name)
        try:
            for file, content in {**files, DIGESTS: digests}.items():
                _write(draft / file, content)
            draft.rename(folder / version)
        except OSError:
            shutil.rmtree(draft)
            if not (folder / version).exists():
                raise
            return False
        return True

    def note_inactive(self, name: str) -> None:
        """Give a model an empty pointer if it has none, so that a missing one can only have been lost."""
        if not self.has_pointer(name):
            self._point(name, [])

    def has_pointer(self, name: str) -> bool:
        return (self.root / name / POINTER).is_file()

    def load_to_serve(self, name: str, version: str) -> Model:
        model = self.load(name, version)
        if model.manifest.evidence == "synthetic":
            raise CdriskError(f"{name} was trained on synthetic data, so it cannot be promoted.")
        return model

    def promote(self, name: str, version: str) -> None:
        self._check_fit_to_serve(name, version)
        if self.active(name) != version:
            self._point(name, [*self._pointer(name).promoted, version])

    def rollback(self, name: str) -> str | None:
        """Undo the last promotion, and return the version that is active now, if there is one."""
        promoted = self._pointer(name).promoted
        if not promoted and self.has_pointer(name):
            raise CdriskError(f"{name} is not active, so there is nothing to roll back.")
        if len(promoted) > 1:
            self._check_fit_to_serve(name, promoted[-2])
        self._point(name, promoted[:-1])
        return self.active(name)

    def _check_fit_to_serve(self, name: str, version: str) -> None:
        candidate = self.load_to_serve(name, version)
        candidate.verify()
        question, applies = candidate.manifest.question, candidate.manifest.applies
        for other in set(self.names()) - {name}:
            with suppress(DamagedModel):  # One damaged model must not keep another from being put right.
                peer = self.load(other, active).manifest if (active := self.active(other)) else None
                if peer and peer.question == question and peer.applies != applies:
                    raise CdriskError(f"{name} and {other} disagree on when {question} applies. Name another question.")

    def _pointer(self, name: str) -> Pointer:
        path = self.root / name / POINTER
        try:
            return Pointer.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return Pointer()
        except ValidationError:
            raise CdriskError(f"Model {name} is refused: delete the damaged {path} and promote again.") from None

    def _point(self, name: str, promoted: list[str]) -> None:
        draft = self.writable() / name / f".draft-{secrets.token_hex(4)}"
        _write(draft, Pointer(promoted=promoted).model_dump_json().encode() + b"\n")
        draft.replace(draft.with_name(POINTER))

    def writable(self) -> Path:
        if self.root == _PACKED:
            raise CdriskError(
                "The shipped registry is part of the installed package, and an upgrade would replace it. "
                "Copy it with `cdrisk models init DIR`, then pass --registry DIR or set CDRISK_REGISTRY."
            )
        return self.root


def _after(versions: Iterable[str]) -> str:
    return str(max((int(one) for one in versions if one.isdecimal()), default=0) + 1)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
