"""This module keeps the samples of different zips apart. Every plate may have a `1.txt`, and those are unrelated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Refused
from cdrisk.contracts.events import LabEvent
from cdrisk.formats.source import UNMAPPED, Source
from cdrisk.formats.spectra.bundles import Folder
from cdrisk.formats.spectra.files import spectra_in
from cdrisk.formats.spectra.raw import Raw
from cdrisk.formats.tables.packing import ZIP

# An entry lasts as long as its command's set of paths, so a later command sees the files as they then are.
_SHARED: WeakKeyDictionary[frozenset[Path], frozenset[str]] = WeakKeyDictionary()


def own_names(raw: Raw, shared: frozenset[str]) -> list[str]:
    """List the names that no other sample has. The first is the sample's main name."""
    return [name for name in _names(raw) if not raw.archive or name not in shared or name == _full_name(raw)]


def _names(raw: Raw) -> tuple[str, ...]:
    if not (raw.archive and raw.names):
        return raw.names
    first, *others = raw.names
    return first, f"{PurePosixPath(raw.archive).name}/{first}", _full_name(raw), *others


def _full_name(raw: Raw) -> str:
    return f"{raw.archive}/{raw.names[0]}"


def shared_names(sources: Iterable[Source]) -> frozenset[str]:
    """Find the names that mean some spectra in one zip and others outside it. A copy of a zip adds none."""
    spectra: dict[str, dict[tuple[int, str] | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for number, source in enumerate(sources):
        # What cannot be read is refused when the file is read for its events.
        with suppress(Refused):
            for raw in (item for item in spectra_in(source) if isinstance(item, Raw)):
                archive, event_id = (number, raw.archive) if raw.archive else None, raw.event_id()
                for name in _names(raw):
                    spectra[name][archive].add(event_id)
    return frozenset(name for name, by_archive in spectra.items() if len(set(map(frozenset, by_archive.values()))) > 1)


def shared_names_beside(source: Source) -> frozenset[str]:
    """Find the `shared_names` of a local file and those given with it. They are read only if one is a zip."""
    if source.path is None:
        return frozenset()
    given = source.given or frozenset([source.path])
    if given not in _SHARED:
        is_alone = len(given) == 1 and not source.path.is_dir()
        _SHARED[given] = frozenset() if is_alone or not any(map(_has_zip, given)) else shared_names(_sources(given))
    return _SHARED[given]


def _has_zip(path: Path) -> bool:
    if path.is_dir():
        return any(file[-1].lower().endswith(".zip") for file in Folder(path).files())
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(ZIP)) == ZIP


def _sources(given: frozenset[Path]) -> Iterator[Source]:
    for path in given:
        if path.is_dir():
            yield Source(b"", path.name, path, given)
        elif path.is_file() and path.stat().st_size <= limits.FILE_BYTES:
            yield Source(path.read_bytes(), path.name, path, given)


def kept_apart(events: Sequence[LabEvent]) -> list[LabEvent]:
    """Make the specimen ids of these events unique, as files that are sent later may use the same sample names.

    An isolate that no sheet maps gets a digest of its spectra in its specimen id, so sending it again changes nothing.
    """
    isolates: dict[str, set[str]] = defaultdict(set)
    for event in filter(_is_only_named, events):
        isolates[event.patient_id].add(event.event_id)
    specimens = {name: _marked(name, event_ids) for name, event_ids in isolates.items()}
    return [
        event.model_copy(update={"specimen_id": specimens[event.patient_id]}) if _is_only_named(event) else event
        for event in events
    ]


def _is_only_named(event: LabEvent) -> bool:
    is_unmapped = event.spectrum is not None and event.authority == UNMAPPED
    return is_unmapped and event.specimen_id == event.patient_id != event.event_id


def _marked(name: str, event_ids: set[str]) -> str:
    mark = "@" + blake2b(" ".join([name, *sorted(event_ids)]).encode(), digest_size=6).hexdigest()
    return name[: limits.ID_CHARACTERS - len(mark)] + mark
