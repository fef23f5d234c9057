"""This module reads every spectrum in a file, a folder or a zip as arrays."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

import orjson

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats.budget import allowance_for
from cdrisk.formats.source import PassedOver, Source
from cdrisk.formats.spectra.bruker import read_bruker
from cdrisk.formats.spectra.bundles import Bundle, Folder, Parts, Zip
from cdrisk.formats.spectra.columns import read_columns
from cdrisk.formats.spectra.raw import Raw, above_spot, names_of_file, names_of_folder
from cdrisk.formats.spectra.sniff import HEAD_BYTES, kind_of
from cdrisk.formats.spectra.xml_spectra import read_xml
from cdrisk.formats.tables.packing import GZIP, ZIP, gunzipped

FID, ACQU = "fid", ("acqu", "acqus")
_BRUKER_EXTRAS = {"sptype", "info", "runInfo.json", "statusInfo.json", "acqu.org", "acqus.org", *ACQU}
_EXPECTED = (".zip", ".mzml", ".mzxml")
ALWAYS_READ_POINTS = 10_000_000
_NOT_A_SPECTRUM = PassedOver("other files", "files beside the spectra: give each one by its own name")

Item = Raw | Refusal | PassedOver
Spectra = Iterator[Item]


def open_bundle(source: Source) -> Bundle | None:
    if source.data.startswith(ZIP):
        return Zip(source)
    return Folder(source.path) if source.path and not source.data and source.path.is_dir() else None


def holds_spectra(bundle: Bundle) -> bool:
    files = bundle.files()
    # Workbooks and QIIME 2 artifacts are zips too.
    if isinstance(bundle, Zip) and any(path[-1] in ("[Content_Types].xml", "metadata.yaml") for path in files):
        return False
    if any(path[-1] in (FID, *ACQU) or path[-1].lower().endswith(_EXPECTED) for path in files):
        return True
    return any(kind_of(bundle.read(path, HEAD_BYTES) or b"") for path in files)


def spectra_in(source: Source) -> Spectra:
    """It raises Refused when nothing more can be read."""
    if source.name in (FID, *ACQU):
        if source.path is None:
            raise Refused(Reason.MALFORMED, "a fid and its acqu need each other: send a zip of their folder")
        folder = Folder(source.path.parent)
        yield _acquisition(folder, folder.root, partial(_sample_names, folder))
        return
    bundle, path, counts = open_bundle(source), source.path, _folder_counts_of_given(source.given)
    if path and isinstance(bundle, Folder):
        yield from _bundle(bundle, f"{path.as_posix()}/", counts)
    else:
        for item in _limited(_bundle(bundle, "", Counter()) if bundle else _file(source), len(source.data)):
            if bundle and isinstance(item, Raw):
                item = item._replace(archive=path.as_posix() if path else source.name)
            yield _apart(item, path.absolute().parts, path.as_posix(), counts) if path else item


def _folder_counts(files: Iterable[Parts]) -> Counter[str]:
    """Count the folders in which each sample's name is found."""
    return Counter(sample for _, sample in {(path[:-1], _sample_of(path)) for path in files})


def _sample_of(path: Parts) -> str:
    return names_of_file(path[-1])[0]


@lru_cache(maxsize=1)
def _folder_counts_of_given(given: frozenset[Path]) -> Counter[str]:
    paths = [path for path in given if path.exists()] if len(given) > 1 else []
    return _folder_counts(
        file for path in paths for file in (Folder(path).files() if path.is_dir() else [Folder(path).root])
    )


def _apart(item: Item, path: Parts, where: str, counts: Counter[str]) -> Item:
    """`A/1.txt` and `B/1.txt` are not replicates of a sample called 1."""
    own = _sample_of(path)
    if isinstance(item, Raw) and counts[own] > 1 and (item.is_named_by_file or item.names[:1] == (own,)):
        return item._replace(names=(where.removesuffix(path[-1]) + item.names[0], *item.names, *path[-2:-1]))
    return item


def _limited(found: Spectra, packed: int) -> Spectra:
    """A point takes 64 bytes once it is read. In a real file it takes more than one, however well packed."""
    most, points = max(ALWAYS_READ_POINTS, packed), 0
    for item in found:
        points += len(item.mz) if isinstance(item, Raw) else 0
        if points > most:
            raise Refused(Reason.TOO_LARGE, f"the file unpacks to over {most:,} points: split it")
        yield item


def _bundle(bundle: Bundle, given_as: str, given_counts: Counter[str]) -> Spectra:
    """If a file outside the bundle has the same name, a file goes by its whole path, which starts with `given_as`."""
    sample_names, acquired = cache(partial(_sample_names, bundle)), set()
    files = bundle.files()
    counts = _folder_counts(files)
    for path in files:
        folder, name, where = path[:-1], path[-1], "/".join(path[len(bundle.root) :])
        if name in (FID, *ACQU) and folder not in acquired:
            acquired.add(folder)
            yield _attempt(partial(_acquisition, bundle, folder, sample_names), where.removesuffix(name) + FID)
        elif not (name == FID or name in _BRUKER_EXTRAS or "pdata" in folder[-2:]):
            own = _sample_of(path)
            shown, among = (given_as + where, given_counts) if given_counts[own] > counts[own] else (where, counts)
            try:
                for item in (_apart(one, path, shown, among) for one in _member(bundle, path)):
                    if isinstance(item, Raw) and item.archive:
                        item = item._replace(archive=given_as + where)
                    yield item if isinstance(item, PassedOver) else _placed(item, where)
            except Refused as refused:
                yield _placed(refused.refusal, where)


def _member(bundle: Bundle, path: Parts) -> Spectra:
    head, name = bundle.read(path, HEAD_BYTES) or b"", path[-1]
    if not (kind_of(head) or name.lower().endswith(_EXPECTED)):
        return iter([_NOT_A_SPECTRUM])
    if isinstance(bundle, Zip) and head.startswith((ZIP, GZIP)):
        raise Refused(Reason.TOO_DEEP, "a zip or gzip within a zip is not opened: unpack it first")
    return spectra_in(Source(bundle.read(path) or b"", name))


def _file(source: Source) -> Spectra:
    kind, names = kind_of(source.data[:HEAD_BYTES]), names_of_file(source.name)
    if kind is None:
        raise Refused(Reason.UNKNOWN_FORMAT, "this is not a Bruker fid, mzML, mzXML or two columns of text")
    allowance, source = allowance_for(source), gunzipped(source)
    if kind == "text":
        yield _named(read_columns(source.text), names)
        return
    number = 0
    for number, read in enumerate(read_xml(source.data, allowance), 1):
        item = _attempt(read, f"spectrum {number}")
        yield _named(item, names) if isinstance(item, Raw) and not item.names else item
    if not number:
        raise Refused(Reason.EMPTY, "the file holds no spectrum")


def _named(raw: Raw, names: tuple[str, ...]) -> Raw:
    return raw._replace(names=names, is_named_by_file=bool(names))


def _acquisition(bundle: Bundle, folder: Parts, sample_names: Callable[[Parts], dict[str, str]]) -> Raw:
    fid = bundle.read((*folder, FID))
    acqu = bundle.read((*folder, ACQU[0])) or bundle.read((*folder, ACQU[1]))
    if fid is None or acqu is None:
        raise Refused(Reason.MALFORMED, "a fid and its acqu need each other: copy the whole folder")
    above = tuple(above_spot(folder))
    names = names_of_folder(above)
    # A Biotyper run names its folders by UUID, and lists the samples' own names beside them.
    if names and names[0].count("-") == 4 and (analyte := sample_names(above[:-1]).get(above[-1])):
        names = (analyte, *names)
    return read_bruker(fid, acqu)._replace(names=names)


def _sample_names(bundle: Bundle, run: Parts) -> dict[str, str]:
    if (listing := bundle.read((*run, "runInfo.json"))) is None:
        return {}
    try:
        sample_names = orjson.loads(listing.decode("utf-8-sig"))["Analytes"]
        return {analyte["AnalyteUid"]: str(analyte["AnalyteId"] or "") for analyte in sample_names}
    except (ValueError, KeyError, TypeError):
        raise Refused(Reason.MALFORMED, "runInfo.json does not list the run's samples: copy it again") from None


def _attempt(read: Callable[[], Raw], where: str) -> Raw | Refusal:
    try:
        return _placed(read(), where)
    except Refused as refused:
        return _placed(refused.refusal, where)


def _placed(item: Raw | Refusal, outer: str) -> Raw | Refusal:
    where = ", ".join(filter(None, (outer, item.where)))
    return item._replace(where=where) if isinstance(item, Raw) else item.model_copy(update={"where": where})
