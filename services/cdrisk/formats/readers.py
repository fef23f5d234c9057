"""Which reader takes which bytes. Formats are told by content, so one topic can mix them."""

import re
from collections.abc import Iterable, Iterator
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
    """A module that reads a family of formats. `read` may raise Refused to give up on the rest."""

    def recognises(self, source: Source) -> bool: ...
    def read(self, source: Source, context: Context) -> Items: ...


# Asked in this order, and imported only when reached: JSON and HL7 never pay for the others' libraries.
READERS = ("hl7v2.reader", "spectra.reader", "profiles.reader", "tables.reader")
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
    if path.stat().st_size > limits.FILE_BYTES:
        message = f"the file is over {limits.FILE_BYTES:,} bytes: split it"
        return iter([Refusal(reason=Reason.TOO_LARGE, message=message)])
    return read(Source(path.read_bytes(), path.name, path, given), context)


def read_document(document: Any, where: str, source: Source, context: Context) -> Iterable[Item]:
    """One parsed JSON document."""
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
    source.encoding = context.site.encoding
    if not source.data.removeprefix(BOM).strip() and not (source.path and source.path.is_dir()):
        raise Refused(Reason.EMPTY, "there is nothing to read")
    for reader in _readers():
        if reader.recognises(source):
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


def _readers() -> Iterator[Reader]:
    return (_module(name) for name in READERS)


@cache
def _module(name: str) -> Any:
    return import_module(f"cdrisk.formats.{name}")
