"""Chooses the reader for some bytes. Formats are told by their content, so one topic can mix them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from pydantic import ValidationError

from cdrisk.contracts import limits
from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.formats import native
from cdrisk.formats.json_text import BOM, json_documents
from cdrisk.formats.source import Context, Item, Items, Source


class Reader(Protocol):
    """A reader is a module that reads a family of formats. `read` may raise Refused to give up on the rest."""

    def recognises(self, source: Source) -> bool: ...
    def read(self, source: Source, context: Context) -> Items: ...


# Each reader is imported only when its turn comes, so JSON and HL7 never wait for the others' libraries.
READERS = ("hl7v2.reader", "spectra.reader", "profiles.reader", "tables.reader")
_WHOLE_FILE_BYTES, _START_BYTES = 64 * limits.MIB, limits.MIB
_STARTS_AS_JSON = re.compile(rb"(?:%b)?\s{0,255}[{[]" % BOM).match
# Schema Registry puts the id of a schema, or its GUID, before each record.
_FRAME = re.compile(rb"\x00.{4}|\x01.{16}", re.DOTALL).match
_JSON_OBJECT = re.compile(rb'\s{0,255}\[?\s{0,255}\{\s{0,255}"').match


def read(source: Source, context: Context) -> Items:
    try:
        yield from _read(source, context)
    except Refused as refused:
        yield refused.refusal
    except ValidationError as error:
        yield native.refusal_of(error)


def read_path(path: Path, context: Context, given: frozenset[Path] = frozenset()) -> Items:
    if path.is_dir():
        return read(Source(b"", path.name, path, given), context)
    if (size := path.stat().st_size) > limits.FILE_BYTES:
        message = f"the file is over {limits.FILE_BYTES:,} bytes: split it"
        return iter([Refusal(reason=Reason.TOO_LARGE, message=message)])
    start = _start_of_results(path, context) if size > _WHOLE_FILE_BYTES else None
    return read(start or Source(path.read_bytes(), path.name, path, given), context)


def _start_of_results(path: Path, context: Context) -> Source | None:
    """A text table of results is the one format that can be read without holding its whole file."""
    from cdrisk.formats.tables.blocks import FileStart
    from cdrisk.formats.tables.grid import grids_if_any

    with path.open("rb") as file:
        data = file.read(_START_BYTES).rpartition(b"\n")[0]
    start = Source(data, path.name, path, encoding=context.site.encoding)
    # Where the start is refused, the whole file is read, and gives its own refusal if it has one.
    with suppress(Refused):
        if not _STARTS_AS_JSON(data) and _reader_of(start) is _module("tables.reader"):
            start = FileStart(data, path.name, path, encoding=context.site.encoding)
            return start if grids_if_any(start) else None
    return None


def read_document(document: Any, where: str, source: Source, context: Context) -> Iterable[Item]:
    """Reads one parsed JSON document."""
    size = len(source.data)
    if isinstance(document, dict):
        if "resourceType" in document:
            return cast(Items, _module("fhir.reader").read_resource(document, where, context))
        if "matrix_type" in document:
            return cast(Items, _module("profiles.reader").read(source, context))
        if isinstance(events := document.get("events"), list):
            return (item for n, event in enumerate(events) for item in native.read_event(event, f"events[{n}]", size))
    return native.read_event(document, where, size)


def _read(source: Source, context: Context) -> Items:
    # A Bruker fid is bare integers, so it can start with any byte.
    if _STARTS_AS_JSON(source.data) and source.name != "fid":
        return _read_json(source, context)
    frame = _FRAME(source.data)
    if frame and _JSON_OBJECT(source.data, frame.end()):
        return _read_json(Source(source.data[frame.end() :]), context)
    source.use_encoding(context.site)
    if not source.data.removeprefix(BOM).strip() and not (source.path and source.path.is_dir()):
        raise Refused(Reason.EMPTY, "there is nothing to read")
    if reader := _reader_of(source):
        return reader.read(source, context)
    if b'\n{"' in source.data:
        return _read_json(source, context)
    if frame:
        message = "this looks like Avro or Protobuf in a Schema Registry frame, which is not read: send JSON or HL7 v2"
        raise Refused(Reason.UNKNOWN_FORMAT, message)
    source.text  # noqa: B018  Bytes that are not even text get the more exact refusal.
    message = "this is not JSON, HL7 v2, FHIR, a table of results, a microbiome profile or a spectrum"
    raise Refused(Reason.UNKNOWN_FORMAT, message)


def _read_json(source: Source, context: Context) -> Items:
    for item in json_documents(source):
        yield from read_document(item[1], item[0], source, context) if isinstance(item, tuple) else (item,)


def _reader_of(source: Source) -> Reader | None:
    return next((reader for reader in map(_module, READERS) if reader.recognises(source)), None)


@cache
def _module(name: str) -> Any:
    return import_module(f"cdrisk.formats.{name}")
